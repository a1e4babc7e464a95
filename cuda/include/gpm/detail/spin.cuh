// Waiting inside a kernel, always with a deadline. It needs compute capability 7.0.
#pragma once

#include <chrono>

#include "gpm/detail/common.cuh"

namespace gpm::detail {

__device__ inline u64 load_now(const u64* word) { return *static_cast<const volatile u64*>(word); }

#ifdef GPM_EMULATED

inline u64 nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}
inline void nap(u32 length) { __nanosleep(length); }
inline u64 load_acquiring(const u64* word) { return load_now(word); }
inline u64 decrement_acquiring(u64* word) { return atomicAdd(word, ~0ull); }
inline void store_releasing(u64* word, u64 value) { *static_cast<volatile u64*>(word) = value; }

#else

__device__ inline u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// A short sleep may take several times its length, so it is left out.
__device__ inline void nap(u32 length) {
  if (length >= 256) asm volatile("nanosleep.u32 %0;" : : "r"(length));
}

/// What follows sees all that the word's writer, a kernel or the host, did before it wrote.
__device__ inline u64 load_acquiring(const u64* word) {
  u64 value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  return value;
}

/// These two are for GPU memory alone. This one returns the old value.
__device__ inline u64 decrement_acquiring(u64* word) {
  u64 old;
  asm volatile("atom.acquire.gpu.add.u64 %0, [%1], -1;" : "=l"(old) : "l"(word) : "memory");
  return old;
}

__device__ inline void store_releasing(u64* word, u64 value) {
  asm volatile("st.release.gpu.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
}

#endif

/// Asks `ready` at least once, and again until it is true or `timeout` seconds have passed.
/// It sleeps a small share of what it has waited, or many waiters would crowd out the workers.
template <class Ready>
__device__ bool spin(double timeout, Ready ready) {
  constexpr u64 kShare = 32, kLongestNap = 20'000;
  for (u64 began = 0; !ready();) {
    const u64 now = nanoseconds();
    began = began == 0 || now < began ? now : began;  // the driver may set the clock back
    if (!(now - began < 1e9 * timeout)) return false;
    nap(min((now - began) / kShare, kLongestNap));
  }
  return true;
}

/// For what another running thread is about to do. If it never does, the kernel fails.
template <class Ready>
__device__ void spin_or_trap(Ready ready) {
  constexpr double kPatience = 30;
  if (!spin(kPatience, ready)) __trap();
}

}  // namespace gpm::detail
