// Verifying a save, and then filling a program's arrays from it.
#pragma once

#include <optional>
#include <thread>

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
    if (verifying_.valid()) verifying_.wait();
    const backend::Scope scope(link_.context());
    memory_.clear();
  }

  /// The GPU wants the first `for_gpu` bytes. If it has room to stage those, and for the caller to
  /// create as much again, a thread starts to verify. Otherwise that is left for `is_whole`, and
  /// staging takes what the caller has left.
  void start(u64 for_gpu) {
    for_gpu_ = link_.has_room_for(1) ? std::min(for_gpu, size_) : 0;
    if (for_gpu_ < kSpare || backend::kEmulated) return;
    const backend::Scope scope(link_.context());
    const u64 free = free_memory();
    has_plenty_ = free > 4 * for_gpu_;
    if (free > 2 * for_gpu_ + 4 * kSpare) {
      verifying_ = std::async(std::launch::async, [this] { return verify(for_gpu_); });
    }
  }

  /// Waits. Call it once.
  bool is_whole() {
    if (verifying_.valid()) {  // a thread that slept would wake some tenths of a millisecond late
      while (verifying_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
        std::this_thread::yield();
      }
      return verifying_.get();
    }
    if (for_gpu_ < kSpare) return verify(for_gpu_);
    const backend::Scope scope(link_.context());
    return verify(std::min(for_gpu_, std::max(free_memory(), kSpare) - kSpare));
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
    unpack_on_host(on_host, image_);
    if (!on_gpu.empty()) backend::wait(stream);
    pieces_.clear();
    if (has_plenty_) link_.release_soon(std::exchange(memory_, {}));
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

  bool verify(u64 to_stage) {
    u64 sum = 0;
    if (to_stage != 0) {
      const backend::Scope scope(link_.context());
      const backend::BesideCaptures relaxed;
      try {
        sum = link_.draining_on_failure([&] { return stage(to_stage); });
      } catch (const Error& error) {
        if (error.code() != Errc::out_of_device_memory) throw;
        pieces_.clear();
      }
    }
    return sum + sum_on_host({{nullptr, staged(), size_ - staged()}}, image_) == sum_;
  }

  /// Returns the sum of what it staged. The link is never idle: room for a piece is allocated while
  /// the one before it crosses, and most is summed while the last of it does.
  u64 stage(u64 end) {
    end -= end % sizeof(Chunk);
    const SegmentTable whole{};
    const StreamHandle side = link_.side();
    Summer& summer = link_.summer();
    summer.take();
    const bool is_large = end > backend::threshold(2 * SlotPages::kPiece);
    const u64 eighth = is_large ? end / 8 / kPage * kPage : 0;
    if (eighth != 0 && crossing_->is_direct(end, SlotPages::Need::pin) && add_piece(eighth)) {
      crossing_->queue_from_slot({pieces_[0].address, 0, eighth}, side);
      summer.start<Pass::sum_image>(whole, pieces_[0], side);
    }
    const u64 begin = staged();
    while (begin < end && !add_piece(end)) {
      end = begin + (end - begin > SlotPages::kPiece ? (end - begin) / 4 * 3 / kPage * kPage : 0);
    }
    const u64 split = std::max(begin, end - std::min(end, eighth / 4));
    for (const auto& [from, to] : {std::pair{begin, split}, std::pair{split, end}}) {
      if (from == to) continue;
      std::byte* const room = pieces_.back().address + (from - begin);
      crossing_->from_slot({{room, from, to - from}});
      backend::wait(side);
      summer.start<Pass::sum_image>(whole, {room, from, to}, side);
    }
    backend::wait(side);
    return summer.take();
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
  std::future<bool> verifying_;
  std::vector<DeviceArray<std::byte>> memory_;
  std::vector<Piece> pieces_;
};

}  // namespace gpm::detail
