// Policies for kernels that overwrite committed elements. Each is the kernel's first argument.
// `position` numbers a transaction's writes from 0 without gaps, and no element is written twice.
#pragma once

#include "common/kernel.cuh"
#include "gpm/undo.cuh"

constexpr u32 kLineBytes = 64;

/// One lane's part in `write_lines`.
template <class T>
struct Write {
  bool wanted;
  bool alone;  // no other write of the transaction falls in its line
  u64 position, index;
  T old;
};

/// The kernel logs the old value and stores the new one to the pool: mode gpm.
template <class T>
struct Logged {
  gpm::UndoView<T> pool;
  u64* rewritten;  // counts the unchanged elements that were stored to fill lines

  __device__ void write(u64, u64 index, const T& old, const T& value) const {
    (void)pool.write(index, old, value);  // a full log fails the host's commit
  }

  /// A whole warp calls this once its new values are in `mirror`. The host must read a line before
  /// it can change part of it, so where a write is alone, lanes join to store all of its line.
  __device__ void write_lines(const Write<T>& own, const T* mirror) const {
    constexpr u32 kPerLine = kLineBytes / sizeof(T);
    const u32 lane = threadIdx.x % kWarp;
    const u32 logged = __ballot_sync(kAllLanes, own.wanted && pool.log(own.index, own.old));
    const u32 alone = __ballot_sync(kAllLanes, own.alone) & logged;
    __syncwarp();  // every old value is durable, and every new one is in the mirror
    for (u32 owner = lane / kPerLine; owner < kWarp; owner += kWarp / kPerLine) {
      const u64 changed = __shfl_sync(kAllLanes, own.index, owner);
      const u64 index = changed - changed % kPerLine + lane % kPerLine;
      if ((index == changed ? logged : alone) >> owner & 1) pool.put(index, mirror[index]);
    }
    if (lane == 0) atomicAdd(rewritten, u64{kPerLine - 1} * __popc(alone));
  }

  __device__ void finish() const { gpm::persist(); }
};

/// The kernel packs its changes in GPU memory, for one DMA: mode cap-tuned.
template <class T>
struct Packed {
  gpm::Change<T>* staging;

  __device__ void write(u64 position, u64 index, const T&, const T& value) const {
    staging[position] = gpm::Change<T>::of(index * sizeof(T), value);
  }
  __device__ void write_lines(const Write<T>& own, const T* mirror) const {
    if (own.wanted) write(own.position, own.index, own.old, mirror[own.index]);
  }
  __device__ void finish() const {}
};

/// The host copies the whole array afterwards: modes cap-fs and cap-mm.
template <class T>
struct Untracked {
  u64 unused;

  __device__ void write(u64, u64, const T&, const T&) const {}
  __device__ void write_lines(const Write<T>&, const T*) const {}
  __device__ void finish() const {}
};

#define EXPORT_OVERWRITING(function, T)                 \
  GPM_EXPORT_AS(function##_direct, function<Logged<T>>) \
  GPM_EXPORT_AS(function##_packed, function<Packed<T>>) \
  GPM_EXPORT_AS(function##_volatile, function<Untracked<T>>)
