// Policies for kernels that write where no commit points yet, and then move the commit mark.
#pragma once

#include "common/kernel.cuh"
#include "gpm/persist.cuh"

/// The kernel persists: mode gpm.
struct Direct {
  template <class T>
  __device__ static void store(T* pool, u64 index, const T& value) {
    gpm::store(pool + index, value);
  }
  __device__ static void persist() { gpm::persist(); }
  __device__ static bool finish_grid(u32* arrived) { return gpm::persist_grid(arrived); }
  __device__ static void commit(gpm::MarkView mark, u64 value) { mark.commit(value); }
};

/// The kernel only computes, and the host persists afterwards: the CAP modes.
struct Volatile {
  template <class T>
  __device__ static void store(T*, u64, const T&) {}
  __device__ static void persist() {}
  __device__ static bool finish_grid(u32* arrived) {
    __syncthreads();
    if (threadIdx.x != 0) return false;
    __threadfence();
    return gpm::detail::arrive_last(arrived);
  }
  __device__ static void commit(gpm::MarkView, u64) {}
};

#define EXPORT_APPENDING(function)                   \
  GPM_EXPORT_AS(function##_direct, function<Direct>) \
  GPM_EXPORT_AS(function##_volatile, function<Volatile>)
