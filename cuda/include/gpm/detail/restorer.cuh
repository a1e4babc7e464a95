// Verifying a save, and then filling a program's arrays from it.
#pragma once

#include <optional>

#include "gpm/detail/crossing.cuh"

namespace gpm::detail {

/// An image in host memory. The start of it may also be staged in GPU memory, which is held until
/// this is destroyed: what is staged crosses the link once, and the rest is read twice.
class Restorer {
 public:
  /// An image that has been verified already.
  Restorer(Link& link, const std::byte* image, u64 size)
      : link_(link), image_(image), size_(size) {}

  /// One that is in a slot, and must be verified.
  Restorer(Link& link, const SaveFile& file, SlotPages& pages, const SaveInfo& info)
      : link_(link),
        image_(file.data(info.slot)),
        size_(info.record.image_size),
        crossing_(std::in_place, link, file, pages, info.slot, false),
        sum_(info.record.image_sum) {}

  ~Restorer() {
    if (staging_.valid()) staging_.wait();
    const backend::Scope scope(link_.context());
    if (memory_.empty()) return;
    const backend::BesideCaptures relaxed;
    try {
      link_.drain();
    } catch (const Error&) {  // the next call meets it again
    }
    memory_.clear();
  }

  /// The GPU wants the first `for_gpu` bytes. If it has room to stage those, and for the caller to
  /// create as much again, they start to cross the link. Otherwise that is left for `is_whole`, and
  /// staging takes what the caller has left.
  void start(u64 for_gpu) {
    for_gpu_ = link_.has_room_for(1) ? std::min(for_gpu, size_) : 0;
    if (for_gpu_ < backend::threshold(kSpare)) return;
    const backend::Scope scope(link_.context());
    const u64 free = free_memory();
    has_plenty_ = !backend::kEmulated && free > 4 * for_gpu_;
    has_started_ = free > 2 * for_gpu_ + 4 * kSpare;
    if (!has_started_) return;
    if (backend::kEmulated || crossing_->is_direct(for_gpu_, SlotPages::Need::pin))
      return stage(for_gpu_);
    staging_ = std::async(std::launch::async, [this] { stage(for_gpu_); });
  }

  /// Waits. Call it once.
  bool is_whole() {
    const backend::Scope scope(link_.context());
    if (staging_.valid()) staging_.get();
    if (!has_started_ && for_gpu_ != 0) {
      stage(for_gpu_ < kSpare ? for_gpu_
                              : std::min(for_gpu_, std::max(free_memory(), kSpare) - kSpare));
    }
    const u64 sum = sum_on_host({{nullptr, staged(), size_ - staged()}}, image_);
    if (pieces_.empty()) return sum == sum_;
    backend::wait(link_.side());
    return sum + link_.summer().take() == sum_;
  }

  /// Fills arrays, which are in order of offset, once their streams have ended. Waits.
  void fill(const std::vector<PlacedBuffer>& targets, const std::vector<StreamHandle>& streams) {
    for (const PlacedBuffer& target : targets) {
      if (target.segment.offset > size_ || target.segment.size > size_ - target.segment.offset) {
        throw Error(Errc::invalid_argument, "An array lies outside the saved image");
      }
    }
    const std::vector<Segment> on_gpu = segments_in(Memory::gpu, targets);
    const std::vector<Segment> on_host = segments_in(Memory::host, targets);
    link_.adopt(on_gpu);
    const backend::Scope scope(link_.context());
    const StreamHandle stream = on_gpu.empty() ? StreamHandle{} : Link::join(streams);
    Link::await_copies(on_host);
    if (!on_gpu.empty()) link_.draining_on_failure([&] { start_filling(on_gpu, stream); });
    pieces_.clear();
    if (has_plenty_) link_.release_soon(std::exchange(memory_, {}), stream);
    unpack_on_host(on_host, image_);
    if (!on_gpu.empty()) backend::wait(stream);
  }

 private:
  /// Of the GPU's memory, this much is left to the driver.
  static constexpr u64 kSpare = 64 << 20;

  static u64 free_memory() {
    try {
      return backend::free_memory();
    } catch (const Error& error) {
      if (error.code() != Errc::out_of_device_memory) throw;
      return 0;
    }
  }

  /// The sums of what it has staged are there once the link's side stream has ended.
  void stage(u64 end) {
    const backend::Scope scope(link_.context());
    const backend::BesideCaptures relaxed;
    try {
      link_.draining_on_failure([&] { bring_pieces(end - end % sizeof(Chunk)); });
    } catch (const Error& error) {
      if (error.code() != Errc::out_of_device_memory) throw;
      pieces_.clear();
    }
  }

  /// The link is never idle: room for a piece is allocated while the one before it crosses, and
  /// most is summed while the last of it does.
  void bring_pieces(u64 end) {
    if (end == 0) return;
    const bool is_pinned = crossing_->is_direct(end, SlotPages::Need::pin);
    const auto bring = [&](Piece piece) {
      const Segment to{piece.address, piece.begin, piece.end - piece.begin};
      if (to.size == 0) return;
      is_pinned ? crossing_->queue_from_slot(to, link_.lane(0)) : crossing_->from_slot({to});
      backend::order(link_.lane(0), link_.side());
      link_.summer().start<Pass::sum_image>({}, piece, link_.side());
    };
    link_.summer().reset();
    const bool is_large = end > backend::threshold(2 * SlotPages::kPiece);
    const u64 eighth = is_large ? end / 8 / kPage * kPage : 0;
    if (eighth != 0 && is_pinned && add_piece(eighth)) bring(pieces_[0]);
    const u64 begin = staged();
    while (begin < end && !add_piece(end)) {
      end = begin + (end - begin > SlotPages::kPiece ? (end - begin) / 4 * 3 / kPage * kPage : 0);
    }
    if (begin == end) return;
    const u64 split = std::max(begin, end - std::min(end, eighth / 4));
    bring({pieces_.back().address, begin, split});
    bring({pieces_.back().address + (split - begin), split, end});
  }

  u64 staged() const { return pieces_.empty() ? 0 : pieces_.back().end; }

  /// From the last one to `end`. False if the GPU has no room for it.
  bool add_piece(u64 end) {
    DeviceArray<std::byte> memory = try_allocate(end - staged());
    if (!memory) return false;
    pieces_.push_back({memory.get(), staged(), end});
    memory_.push_back(std::move(memory));
    return true;
  }

  /// A kernel unpacks what is staged. Copies bring the rest, and serve a second array that wants
  /// the same bytes.
  void start_filling(const std::vector<Segment>& targets, StreamHandle stream) {
    std::vector<Segment> unpacked, copied;
    const bool has_room = link_.has_room_for(targets.size());
    for (const Segment& target : targets) {
      const bool second = !unpacked.empty() && unpacked.back().offset == target.offset;
      const bool by_kernel = has_room && !second && target.offset + target.size <= staged();
      (by_kernel ? unpacked : copied).push_back(target);
    }
    for (u64 i = 0; i < pieces_.size() && !unpacked.empty(); ++i) {
      const u64 begin = std::max(pieces_[i].begin, unpacked.front().offset);
      const u64 end = std::min(pieces_[i].end, unpacked.back().offset + unpacked.back().size);
      if (begin >= end) continue;
      const Piece piece{pieces_[i].address + (begin - pieces_[i].begin), begin, end};
      link_.summer().start<Pass::unpack>(link_.upload(unpacked), piece, stream);
    }
    if (crossing_ && !copied.empty()) {
      backend::wait(stream);
      return crossing_->from_slot(copied);
    }
    for (const Segment& target : copied) {
      backend::copy(target.address, image_ + target.offset, target.size, stream);
    }
  }

  Link& link_;
  const std::byte* image_;
  u64 size_;
  std::optional<Crossing> crossing_;
  u64 sum_ = 0, for_gpu_ = 0;
  bool has_plenty_ = false;  // so the program will not miss the staging memory for a while
  bool has_started_ = false;
  std::future<void> staging_;
  std::vector<DeviceArray<std::byte>> memory_;
  std::vector<Piece> pieces_;
};

}  // namespace gpm::detail
