// One pass over a set of buffers: it moves them to or from their packed image, and sums them.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <vector>

#include "gpm/persist.cuh"

namespace gpm::detail {

/// A buffer, and where it lies in the image. Offsets are multiples of a chunk.
struct Segment {
  std::byte* address;
  u64 offset;
  u64 size;
};

struct alignas(16) Chunk {
  u64 low, high;
};

enum class Pass { sum_buffers, sum_image, pack, pack_to_pool, unpack };

/// `size` is what is left of the buffer; a short chunk is padded with zeros.
__device__ inline Chunk load_chunk(const std::byte* from, u64 size) {
  if (size >= sizeof(Chunk) && reinterpret_cast<u64>(from) % sizeof(Chunk) == 0) {
    return *reinterpret_cast<const Chunk*>(from);
  }
  Chunk chunk{};
  for (u32 i = 0; i < sizeof(Chunk) && i < size; ++i) {
    (i < 8 ? chunk.low : chunk.high) |= static_cast<u64>(from[i]) << (i % 8 * 8);
  }
  return chunk;
}

__device__ inline void put_chunk(std::byte* to, u64 size, Chunk chunk) {
  if (size >= sizeof(Chunk) && reinterpret_cast<u64>(to) % sizeof(Chunk) == 0) {
    *reinterpret_cast<Chunk*>(to) = chunk;
    return;
  }
  for (u32 i = 0; i < sizeof(Chunk) && i < size; ++i) {
    to[i] = static_cast<std::byte>((i < 8 ? chunk.low : chunk.high) >> (i % 8 * 8));
  }
}

/// The last of `count` segments that starts at or before `offset`.
__device__ inline Segment segment_at(const Segment* segments, u32 count, u64 offset) {
  u32 low = 0;
  for (u32 high = count; high - low > 1;) {
    const u32 middle = (low + high) / 2;
    (segments[middle].offset <= offset ? low : high) = middle;
  }
  return segments[low];
}

constexpr u32 kSweepThreads = 256;
/// A few blocks fill the link, and leave the rest of the GPU to others.
constexpr u32 kLinkBlocks = 32;

/// Bytes `begin` to `end` of the image, which lie at `address`.
struct Piece {
  std::byte* address;
  u64 begin, end;
};

/// What a block tells the host.
struct Report {
  u64 sum;
  volatile u64 persisted;  // the number of the last launch whose stores it has made durable
};

/// Moves and sums `count` chunks of a segment, `stride` bytes apart, from offset `at` of the image.
/// Their loads are all under way at once. `left` is what remains of the segment from the last one.
template <Pass pass, u32 count>
__device__ inline u64 sweep_chunks(Segment segment, Piece piece, u64 at, u64 stride, u64 left) {
  constexpr bool kFromImage = pass == Pass::sum_image || pass == Pass::unpack;
  std::byte* const in_buffer = segment.address + (at - segment.offset);
  std::byte* const in_image = piece.address + (at - piece.begin);
  Chunk chunks[count];
  for (u32 i = 0; i < count; ++i) {
    const std::byte* const from = (kFromImage ? in_image : in_buffer) + i * stride;
    chunks[i] = count == 1 ? load_chunk(from, left) : *reinterpret_cast<const Chunk*>(from);
  }
  u64 sum = 0;
  for (u32 i = 0; i < count; ++i) {
    Chunk* const packed = reinterpret_cast<Chunk*>(in_image + i * stride);
    if (pass == Pass::pack) *packed = chunks[i];
    if (pass == Pass::pack_to_pool) store(packed, chunks[i]);
    if (pass == Pass::unpack) put_chunk(in_buffer + i * stride, left, chunks[i]);
    sum += checksum_term(chunks[i].low, (at + i * stride) / 8);
    if (left > 8) sum += checksum_term(chunks[i].high, (at + i * stride) / 8 + 1);
  }
  return sum;
}

/// It leaves out what lies between the segments. With a `count` of 0 the piece is the one segment.
///
/// Stores to the pool are quickest in order of address, so there the blocks move on side by side.
/// Otherwise each takes a stretch of its own, and so seldom has to search for the next segment.
template <Pass pass>
__global__ void sweep_kernel(const Segment* segments, u32 count, Piece piece, Report* reports,
                             u64 launch) {
  constexpr bool kSideBySide = pass == Pass::pack_to_pool;
  constexpr u32 kAtOnce = 4;
  constexpr u64 kRow = kSweepThreads * sizeof(Chunk);
  const u64 share =
      kSideBySide ? kRow : round_up(ceil_div(piece.end - piece.begin, gridDim.x), kRow);
  const u64 stride = kSideBySide ? gridDim.x * kRow : kRow;
  const u64 begin = piece.begin + blockIdx.x * share;
  const u64 end = kSideBySide ? piece.end : min(begin + share, piece.end);
  u64 sum = 0;
  Segment segment{piece.address, piece.begin, count == 0 ? piece.end - piece.begin : 0};
  for (u64 at = begin + threadIdx.x * sizeof(Chunk); at < end; at += stride) {
    if (at >= segment.offset + segment.size) segment = segment_at(segments, count, at);
    if (at >= segment.offset + segment.size) continue;
    const u64 left = min(segment.offset + segment.size, end) - at;
    const bool aligned = reinterpret_cast<u64>(segment.address) % sizeof(Chunk) == 0;
    if (!kSideBySide && aligned && left >= (kAtOnce - 1) * kRow + sizeof(Chunk)) {
      sum += sweep_chunks<pass, kAtOnce>(segment, piece, at, kRow, sizeof(Chunk));
      at += (kAtOnce - 1) * kRow;
    } else {
      sum += sweep_chunks<pass, 1>(segment, piece, at, 0, left);
    }
  }

  __shared__ u64 warp_sums[kSweepThreads / kWarp];
  for (u32 step = kWarp / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % kWarp == 0) warp_sums[threadIdx.x / kWarp] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (u32 warp = 1; warp < kSweepThreads / kWarp; ++warp) sum += warp_sums[warp];
  reports[blockIdx.x].sum = sum;
  if (pass == Pass::pack_to_pool) persist();  // after the barrier, so for the whole block
  if (pass == Pass::pack_to_pool) reports[blockIdx.x].persisted = launch;
}

/// Launches passes over a fixed set of buffers, one at a time.
class Sweeper {
 public:
  explicit Sweeper(const std::vector<Segment>& segments)
      : count_(segments.size()),
        multiprocessors_(backend::multiprocessors()),
        segments_(device_array<Segment>(count_)),
        reports_(pinned_array<Report>(kBlocksPerMultiprocessor * multiprocessors_)) {
    retarget(segments, {});
  }

  /// There are as many as before. Waits.
  void retarget(const std::vector<Segment>& segments, StreamHandle stream) {
    backend::copy(segments_.get(), segments.data(), count_ * sizeof(Segment), stream);
    backend::wait(stream);
  }

  const Segment* segments() const { return segments_.get(); }

  /// Does not wait.
  template <Pass pass>
  void start(Piece piece, StreamHandle stream) {
    const u64 size = piece.end - piece.begin;
    const u64 most = pass == Pass::pack_to_pool ? std::min(kLinkBlocks, multiprocessors_)
                                                : kBlocksPerMultiprocessor * multiprocessors_;
    blocks_ = std::clamp<u64>(ceil_div(size, 4 * kSweepThreads * sizeof(Chunk)), 1, most);
    backend::launch(sweep_kernel<pass>, blocks_, kSweepThreads, stream, segments_.get(), count_,
                    piece, reports_.get(), ++launches_);
  }

  /// Waits, and returns the checksum of what the last pass read.
  u64 finish(StreamHandle stream) {
    backend::wait(stream);
    return sum();
  }

  /// The same after `pack_to_pool`, but only until the stores are durable. The blocks say so some
  /// microseconds before the driver does. Only the driver knows of a fault, so it is asked in the
  /// end.
  u64 finish_storing(StreamHandle stream) {
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
    for (u32 block = 0; block < blocks_;) {
      if (reports_[block].persisted == launches_) {
        ++block;
      } else if (!backend::run_device_briefly() && std::chrono::steady_clock::now() > patience) {
        return finish(stream);
      }
    }
    std::atomic_thread_fence(std::memory_order_acquire);
    return sum();
  }

 private:
  u64 sum() const {
    u64 total = 0;
    for (u32 block = 0; block < blocks_; ++block) total += reports_[block].sum;
    return total;
  }

  static constexpr u32 kBlocksPerMultiprocessor = 8;

  u32 count_, multiprocessors_, blocks_ = 0;
  DeviceArray<Segment> segments_;
  PinnedArray<Report> reports_;
  u64 launches_ = 0;
};

}  // namespace gpm::detail
