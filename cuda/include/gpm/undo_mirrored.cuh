// Rolling back when the GPU holds a copy of the region, as most programs do after a restart.
#pragma once

#include "gpm/undo.cuh"

namespace gpm {
namespace detail {

struct UndoTally {
  u64 changes, misfits;
};

template <class T>
__global__ void undo_in_mirror_kernel(std::byte* mirror, u64 size, LogView log, UndoTally* tally) {
  const u64 partition = thread_index();
  u64 end = log.bytes_used(partition), changes = 0;
  for (Change<T> change; end >= sizeof change; end -= sizeof change, ++changes) {
    if (!log.read(change, partition, end - sizeof change)) break;
    if (!Change<T>::fits(change.offset, size)) break;
    *reinterpret_cast<T*>(mirror + change.offset) = change.value();
  }
  if (changes != 0) atomicAdd(&tally->changes, changes);
  if (end != 0) atomicAdd(&tally->misfits, u64{1});
}

struct alignas(16) QuarterLine {
  u64 words[2];
};

/// Four threads take a partition. The mirror is final, so a line may be stored more than once.
template <class T>
__global__ void store_lines_kernel(std::byte* data, const std::byte* mirror, u64 size,
                                   LogView log) {
  constexpr u64 kLine = 4 * sizeof(QuarterLine);
  const u64 partition = thread_index() / 4, quarter = thread_index() % 4;
  u64 offset;
  for (u64 at = 0; log.read(offset, partition, at); at += sizeof(Change<T>)) {
    const u64 line = offset - offset % kLine, own = line + quarter * sizeof(QuarterLine);
    if (line + kLine <= size) {
      store(reinterpret_cast<QuarterLine*>(data + own),
            *reinterpret_cast<const QuarterLine*>(mirror + own));
    } else if (quarter == 0) {
      store(reinterpret_cast<T*>(data + offset), *reinterpret_cast<const T*>(mirror + offset));
    }
  }
  persist();
}

}  // namespace detail

/// As `roll_back`, for the region and its copy together. `mirror` is GPU memory, aligned to 16
/// bytes, that holds the first `count` elements as they now are in the region.
///
/// It undoes the copy and then stores whole lines from it, which is faster: the host must read a
/// line before it can change part of it. If this throws, the region is as it was, the copy is not.
template <class T>
u64 roll_back(Region& region, Log& log, T* mirror, u64 count, StreamHandle stream = {}) {
  static_assert(sizeof(T) == alignof(T) && sizeof(T) <= 64, "an element must not straddle lines");
  constexpr u32 kThreads = 256;
  if (count > region.size() / sizeof(T) || reinterpret_cast<u64>(mirror) % 16 != 0) {
    throw Error(Errc::invalid_argument, "The mirror is larger than the region, or misaligned");
  }
  auto* const copy = reinterpret_cast<std::byte*>(mirror);
  const u64 size = count * sizeof(T), blocks = detail::ceil_div(log.partitions(), kThreads);
  const auto counted = detail::device_array<detail::UndoTally>(1);
  detail::UndoTally tally;
  detail::backend::launch(detail::undo_in_mirror_kernel<T>, blocks, kThreads, stream, copy, size,
                          log.view(), counted.get());
  detail::backend::copy(&tally, counted.get(), sizeof tally, stream);
  detail::backend::wait(stream);
  if (tally.misfits != 0) {
    throw Error(Errc::mismatch,
                log.path().string() + " does not hold changes to " + region.path().string());
  }
  detail::backend::launch(detail::store_lines_kernel<T>, 4 * blocks, kThreads, stream,
                          region.device_data(), copy, size, log.view());
  log.clear(stream);
  return tally.changes;
}

}  // namespace gpm
