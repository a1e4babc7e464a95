// The ways in which the part of an image that comes from GPU memory crosses the link.
#pragma once

#include "gpm/detail/image.cuh"

namespace gpm::detail {

/// An `image` argument is the address of the whole image in a slot. Calls that return a number
/// wait, and return the segments' share of the checksum.
class GpuImage {
 public:
  /// GPU memory that holds a fetched image until it is known to be whole.
  struct Staging {
    std::vector<Piece> pieces;
    std::vector<DeviceArray<std::byte>> memory;
    u64 sum = 0;
  };

  explicit GpuImage(std::vector<Segment> segments)
      : segments_(std::move(segments)),
        begin_(segments_.front().offset),
        end_(end_of(segments_.back())),
        sweeper_(segments_),
        side_(backend::create_stream()),
        scratch_(try_allocate(std::min(size(), small_))) {}

  /// False if the segments differ in more than their addresses.
  bool move_to(const std::vector<Segment>& segments, StreamHandle stream) {
    const auto same_place = [](const Segment& a, const Segment& b) { return a.offset == b.offset; };
    if (!std::equal(segments.begin(), segments.end(), segments_.begin(), segments_.end(),
                    same_place)) {
      return false;
    }
    sweeper_.retarget(segments_ = segments, stream);
    return true;
  }

  u64 size() const { return end_ - begin_; }
  const std::vector<Segment>& segments() const { return segments_; }
  const Segment* segments_on_gpu() const { return sweeper_.segments(); }

  /// By a kernel's stores. `image` is as kernels see it.
  void start_storing(std::byte* image, StreamHandle stream) {
    sweeper_.start<Pass::pack_to_pool>({image + begin_, begin_, end_}, stream);
  }
  u64 finish_storing(StreamHandle stream) { return sweeper_.finish_storing(stream); }

  /// By DMA. Returns the bytes that it will write.
  u64 start_copying(std::byte* image, StreamHandle stream) {
    if (size() < small_ && scratch_) {
      sweeper_.start<Pass::pack>({scratch_.get(), begin_, end_}, stream);
      for (const Piece& run : runs_in(scratch_.get())) {
        backend::copy(image + run.begin, run.address, run.end - run.begin, stream);
      }
      return padded_size();
    }
    u64 written = 0;
    backend::order(stream, side_.get());
    for (const Segment& segment : segments_) {
      backend::copy(image + segment.offset, segment.address, segment.size, side_.get());
      written += segment.size;
    }
    sweeper_.start<Pass::sum_buffers>({image + begin_, begin_, end_}, stream);
    return written;
  }
  u64 finish_copying(StreamHandle stream) {
    const u64 sum = sweeper_.finish(stream);
    backend::wait(side_.get());
    return sum;
  }

  /// The bytes of the segments' whole chunks.
  u64 padded_size() const {
    u64 total = 0;
    for (const Segment& segment : segments_) total += end_of(segment) - segment.offset;
    return total;
  }

  /// The snapshot's memory is kept from then on. False if there is no room for it.
  bool reserve_snapshot() {
    if (!snapshot_) snapshot_ = try_allocate(size());
    return snapshot_ != nullptr;
  }

  /// Later work on `stream` may change the buffers.
  void start_snapshot(StreamHandle stream) {
    sweeper_.start<Pass::pack>({snapshot_.get(), begin_, end_}, stream);
    backend::order(stream, side_.get());
  }

  Piece snapshot() const { return {snapshot_.get(), begin_, end_}; }
  /// Work on it comes after the last snapshot.
  StreamHandle side_stream() const { return side_.get(); }

  /// One short copy at a time, so that the program's own copies never queue behind a long one.
  u64 copy_snapshot(std::byte* image) {
    backend::wait_idly(side_.get());
    for (const Piece& run : runs_in(snapshot_.get())) {
      for (u64 at = run.begin; at < run.end; at += short_copy_) {
        backend::copy(image + at, run.address + (at - run.begin),
                      std::min(short_copy_, run.end - at), side_.get());
        backend::wait(side_.get());
      }
    }
    return sweeper_.finish(side_.get());
  }

  /// Brings the image into GPU memory and sums it. What finds no room is summed where it lies,
  /// at `mapped`, and so is read twice.
  ///
  /// The link is never idle: room for a piece is allocated while the one before it crosses, and
  /// the last piece is short, so that little is left to sum when it has come.
  Staging fetch(const std::byte* image, std::byte* mapped, StreamHandle stream) {
    Staging staging;
    const auto add = [&](u64 begin, u64 end, std::byte* room) {
      if (room != nullptr) backend::copy(room, image + begin, end - begin, side_.get());
      if (!staging.pieces.empty()) staging.sum += sweeper_.finish(stream);
      staging.pieces.push_back({room ? room : mapped + begin, begin, end});
      backend::order(side_.get(), stream);
      sweeper_.start<Pass::sum_image>(staging.pieces.back(), stream);
    };
    for (u64 at = begin_, most = small_; at < end_; at += most, most *= 8) {
      const u64 end = std::min(at + most, end_);
      std::byte* room = snapshot_ ? snapshot_.get() + (at - begin_) : scratch_.get();
      if (!snapshot_ && at != begin_)
        room = staging.memory.emplace_back(try_allocate(end - at)).get();
      const u64 split =
          end == end_ && end - at > small_ ? end - (end - at) / 16 / kPage * kPage : end;
      add(at, split, room);
      if (split != end) add(split, end, room ? room + (split - at) : nullptr);
    }
    staging.sum += sweeper_.finish(stream);
    return staging;
  }

  /// Does not wait.
  void start_unpacking(const Staging& staging, StreamHandle stream) {
    for (const Piece& piece : staging.pieces) sweeper_.start<Pass::unpack>(piece, stream);
  }

 private:
  static u64 end_of(const Segment& segment) {
    return round_up(segment.offset + segment.size, sizeof(Chunk));
  }

  /// The stretches of a packed copy that lie between the host's buffers.
  std::vector<Piece> runs_in(std::byte* packed) const {
    std::vector<Piece> runs;
    for (const Segment& segment : segments_) {
      if (runs.empty() || runs.back().end != segment.offset) {
        runs.push_back({packed + (segment.offset - begin_), segment.offset, 0});
      }
      runs.back().end = end_of(segment);
    }
    return runs;
  }

  /// Below this, one DMA costs less than several that overlap other work.
  u64 small_ = backend::threshold(16 << 20);
  u64 short_copy_ = backend::threshold(8 << 20);
  std::vector<Segment> segments_;
  u64 begin_, end_;
  Sweeper sweeper_;
  SideStream side_;
  DeviceArray<std::byte> scratch_;  // small_ bytes at most; null if there was no room
  DeviceArray<std::byte> snapshot_;
};

}  // namespace gpm::detail
