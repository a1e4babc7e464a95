// Transactions that overwrite a region in place, under an undo log.
#pragma once

#include "gpm/change.cuh"
#include "gpm/log.cuh"

namespace gpm {

/// A region as an array of T that kernels may overwrite. Valid for one transaction.
template <class T>
class UndoView {
 public:
  UndoView(Region& region, Log& log) : data_(region.device_data()), log_(log.view()) {}

  /// Makes `old` durable in the log, after which the element may change. Partitions are undone in
  /// no order, so within a transaction an element is logged through one partition only.
  /// False if the log is full: the element must not change, and the commit will fail.
  [[nodiscard]] __device__ bool log(u64 index, const T& old) const {
    return log_.append(Change<T>::of(index * sizeof(T), old));
  }

  /// Stores to an element that has been logged, or that holds `value` already.
  /// Call `persist()` before the thread ends.
  __device__ void put(u64 index, const T& value) const {
    store(reinterpret_cast<T*>(data_) + index, value);
  }

  /// `log`, then `put`.
  [[nodiscard]] __device__ bool write(u64 index, const T& old, const T& value) const {
    // The old value must be durable before the element changes, or a crash could not be undone.
    if (!log(index, old)) return false;
    put(index, value);
    return true;
  }

  __device__ void abort() const { log_.abort(); }

 private:
  std::byte* data_;
  LogView log_;
};

namespace detail {

/// Newest first, and the records stay: a crash in here is repaired by running it again.
template <class T>
__global__ void undo_kernel(std::byte* data, LogView log) {
  const u64 partition = thread_index();
  Change<T> change;
  for (u64 end = log.bytes_used(partition); end != 0; end -= sizeof change) {
    if (log.read(change, partition, end - sizeof change)) {
      store(reinterpret_cast<T*>(data + change.offset), change.value());
    }
  }
  persist();
}

struct Tally {
  u64 changes, misfits;
};

/// Reads only the offsets, which start the records.
template <class T>
__global__ void tally_kernel(u64 size, LogView log, Tally* tally) {
  const u64 partition = thread_index(), used = log.bytes_used(partition);
  bool fits = used % sizeof(Change<T>) == 0;
  for (u64 at = 0, offset = 0; log.read(offset, partition, at); at += sizeof(Change<T>)) {
    fits &= Change<T>::fits(offset, size);
  }
  u64 changes = used / sizeof(Change<T>);
  for (u32 step = kWarp / 2; step > 0; step /= 2) changes += __shfl_down_sync(~0u, changes, step);
  if (threadIdx.x % kWarp == 0 && changes != 0) atomicAdd(&tally->changes, changes);
  if (!fits) atomicAdd(&tally->misfits, u64{1});
}

constexpr u32 kUndoThreads = 256;

inline u32 undo_blocks(const Log& log) { return ceil_div(log.partitions(), kUndoThreads); }

/// Waits, and returns the number of records. Throws unless each is a change to the first `size`
/// bytes of the region.
template <class T>
u64 count_changes(const Region& region, u64 size, Log& log, StreamHandle stream) {
  const DeviceArray<Tally> counted = device_array<Tally>(1);
  Tally tally;
  backend::launch(tally_kernel<T>, undo_blocks(log), kUndoThreads, stream, size, log.view(),
                  counted.get());
  backend::copy(&tally, counted.get(), sizeof tally, stream);
  backend::wait(stream);
  if (tally.misfits != 0) {
    throw Error(Errc::mismatch,
                log.path().string() + " does not hold changes to " + region.path().string());
  }
  return tally.changes;
}

}  // namespace detail

/// Brings the region back to the last commit and empties the log. Waits.
/// Call it after opening both. Returns the number of writes undone.
template <class T>
u64 roll_back(Region& region, Log& log, StreamHandle stream = {}) {
  const u64 count = detail::count_changes<T>(region, region.size(), log, stream);
  if (count != 0) {
    detail::backend::launch(detail::undo_kernel<T>, detail::undo_blocks(log), detail::kUndoThreads,
                            stream, region.device_data(), log.view());
  }
  log.clear(stream);
  return count;
}

/// Commits as `Log::commit` does, but rolls an aborted transaction back before it throws.
template <class T>
void commit(Region& region, Log& log, u64 tag, StreamHandle stream = {}) {
  try {
    log.commit(tag, stream);
  } catch (const Error& error) {
    if (error.code() == Errc::log_full || error.code() == Errc::aborted) {
      roll_back<T>(region, log, stream);
    }
    throw;
  }
}

}  // namespace gpm
