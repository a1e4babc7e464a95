// Policies for kernels that overwrite committed elements. Each is the kernel's first argument.
// `position` numbers a transaction's writes from 0 without gaps, and no element is written twice.
#pragma once

#include "common/kernel.cuh"
#include "gpm/undo.cuh"

/// The kernel logs the old value and stores the new one to the pool: mode gpm.
template <class T>
struct Logged {
  gpm::UndoView<T> pool;

  __device__ void write(u64, u64 index, const T& old, const T& value) const {
    (void)pool.write(index, old, value);  // a full log fails the host's commit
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
  __device__ void finish() const {}
};

/// The host copies the whole array afterwards: modes cap-fs and cap-mm.
template <class T>
struct Untracked {
  u64 unused;

  __device__ void write(u64, u64, const T&, const T&) const {}
  __device__ void finish() const {}
};

#define EXPORT_OVERWRITING(function, T)                 \
  GPM_EXPORT_AS(function##_direct, function<Logged<T>>) \
  GPM_EXPORT_AS(function##_packed, function<Packed<T>>) \
  GPM_EXPORT_AS(function##_volatile, function<Untracked<T>>)
