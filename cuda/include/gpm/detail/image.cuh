// A checkpoint's image: its buffers one after another, each padded to a whole chunk.
#pragma once

#include <vector>

#include "gpm/detail/header.hpp"
#include "gpm/detail/sweep.cuh"

namespace gpm {

enum class Memory : u64 { gpu = 0, host = 1 };

/// A range of memory, with any alignment.
struct Buffer {
  void* address;
  u64 size;
  Memory memory = Memory::gpu;
};

namespace detail {

inline std::vector<u64> sizes_of(const std::vector<Buffer>& buffers) {
  std::vector<u64> sizes;
  for (const Buffer& buffer : buffers) sizes.push_back(buffer.size);
  return sizes;
}

/// Where each buffer starts, and then where the image ends.
inline std::vector<u64> offsets_of(const std::vector<u64>& sizes) {
  std::vector<u64> offsets{0};
  for (const u64 size : sizes) {
    if (std::max(offsets.back(), size) > Header::kMaxSize) {
      throw Error(Errc::invalid_argument, "A checkpoint must be under 64 TiB");
    }
    offsets.push_back(round_up(offsets.back() + size, sizeof(Chunk)));
  }
  return offsets;
}

/// The buffers that are in one kind of memory and not empty.
inline std::vector<Segment> segments_in(Memory memory, const std::vector<Buffer>& buffers) {
  const std::vector<u64> offsets = offsets_of(sizes_of(buffers));
  std::vector<Segment> segments;
  for (u64 i = 0; i < buffers.size(); ++i) {
    if (buffers[i].memory != memory || buffers[i].size == 0) continue;
    segments.push_back({static_cast<std::byte*>(buffers[i].address), offsets[i], buffers[i].size});
  }
  return segments;
}

/// Shares the segments among the CPU's threads, in parts that stay in a core's cache, and returns
/// the sum of `work(part)`.
template <class Work>
u64 sum_over_parts(const std::vector<Segment>& segments, Work work) {
  constexpr u64 kPart = 256 << 10;
  std::vector<Segment> parts;
  u64 total = 0;
  for (const Segment& segment : segments) {
    for (u64 at = 0; at < segment.size; at += kPart) {
      parts.push_back(
          {segment.address + at, segment.offset + at, std::min(kPart, segment.size - at)});
    }
    total += segment.size;
  }
  std::atomic<u64> sum = 0;
  in_parallel(parts.size(), threads_for(total), [&](u64 index) { sum += work(parts[index]); });
  return sum;
}

/// The segments' share of an image's checksum.
inline u64 sum_on_host(std::vector<Segment> segments, const std::byte* image) {
  for (Segment& segment : segments)
    segment.address = const_cast<std::byte*>(image) + segment.offset;
  return sum_over_parts(segments, [&](const Segment& part) {
    return checksum(part.address, part.size, part.offset / 8);
  });
}

/// Sums the copy and not the buffer, which another thread may be changing. Does not persist.
inline u64 pack_on_host(const std::vector<Segment>& segments, std::byte* image) {
  const u64 sum = sum_over_parts(segments, [&](const Segment& part) {
    std::memcpy(image + part.offset, part.address, part.size);
    return checksum(image + part.offset, part.size, part.offset / 8);
  });
  for (const Segment& segment : segments) {
    backend::saw_host_store(image + segment.offset, segment.size);
  }
  return sum;
}

inline void unpack_on_host(const std::vector<Segment>& segments, const std::byte* image) {
  sum_over_parts(segments, [&](const Segment& part) {
    std::memcpy(part.address, image + part.offset, part.size);
    return u64{0};
  });
}

}  // namespace detail
}  // namespace gpm
