// Rolling back when the GPU holds a copy of the region, as most programs do after a restart.
#pragma once

#include "gpm/undo.cuh"

namespace gpm {
namespace detail {

struct alignas(16) QuarterLine {
  u64 low, high;

  __device__ static QuarterLine load(const std::byte* address) {
    const auto* words = reinterpret_cast<const volatile u64*>(address);
    return {words[0], words[1]};
  }
};

/// A warp takes a record from each of its partitions, undoes those in the mirror, and then stores
/// their lines from it, four lanes to a line. Reading the log overlaps storing to the region.
template <class T>
__global__ void undo_mirrored_kernel(std::byte* data, std::byte* mirror, u64 size, LogView log) {
  constexpr u32 kQuarters = 4;
  constexpr u64 kLine = kQuarters * sizeof(QuarterLine), kNowhere = ~0ull;
  const u64 partition = thread_index();
  const u32 lane = threadIdx.x % kWarp;
  for (u64 end = log.bytes_used(partition); __ballot_sync(~0u, end != 0) != 0;) {
    u64 line = kNowhere;
    if (Change<T> change; end != 0 && log.read(change, partition, end -= sizeof change)) {
      *reinterpret_cast<T*>(mirror + change.offset) = change.value();
      line = change.offset - change.offset % kLine;
      if (line + kLine > size) {  // the mirror ends inside it
        store(reinterpret_cast<T*>(data + change.offset), change.value());
        line = kNowhere;
      }
    }
    __threadfence();
    __syncwarp();

    u64 places[kQuarters];
    QuarterLine stored[kQuarters];
    for (u32 i = 0; i < kQuarters; ++i) {
      places[i] = __shfl_sync(~0u, line, i * (kWarp / kQuarters) + lane / kQuarters);
      if (places[i] == kNowhere) continue;
      places[i] += lane % kQuarters * sizeof(QuarterLine);
      stored[i] = QuarterLine::load(mirror + places[i]);
      store(reinterpret_cast<QuarterLine*>(data + places[i]), stored[i]);
    }
    persist();

    // Another warp may have undone a neighbour since the load, and stored it before we stored the
    // older line. It changes the mirror first, so if the mirror is still what we stored, it has
    // not.
    for (u32 i = 0; i < kQuarters; ++i) {
      while (places[i] != kNowhere) {
        const QuarterLine now = QuarterLine::load(mirror + places[i]);
        if (now.low == stored[i].low && now.high == stored[i].high) break;
        store(reinterpret_cast<QuarterLine*>(data + places[i]), stored[i] = now);
        persist();
      }
    }
  }
}

}  // namespace detail

/// As `roll_back`, for the region and its copy together. `mirror` is GPU memory that holds the
/// first `count` elements as they now are in the region.
///
/// It stores whole lines, which is faster: the host must read a line before it can change part of
/// it.
template <class T>
u64 roll_back(Region& region, Log& log, T* mirror, u64 count, StreamHandle stream = {}) {
  static_assert(sizeof(T) == alignof(T) && sizeof(T) <= 64, "an element must not straddle lines");
  if (count > region.size() / sizeof(T) ||
      reinterpret_cast<u64>(mirror) % std::max<u64>(alignof(T), 8) != 0) {
    throw Error(Errc::invalid_argument, "The mirror is larger than the region, or misaligned");
  }
  const u64 size = count * sizeof(T), changes = detail::count_changes<T>(region, size, log, stream);
  if (changes != 0) {
    detail::backend::launch(detail::undo_mirrored_kernel<T>, detail::undo_blocks(log),
                            detail::kUndoThreads, stream, region.device_data(),
                            reinterpret_cast<std::byte*>(mirror), size, log.view());
  }
  log.clear(stream);
  return changes;
}

}  // namespace gpm
