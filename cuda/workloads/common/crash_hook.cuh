// Stops a process from inside a kernel, just before a chosen store to the pool. Only the builds for
// kill tests are given this file, with -include; all others have no trace of it.
#pragma once

#include <csignal>
#include <thread>

#include "gpm/detail/spin.cuh"
#include "gpm/device.cuh"
#include "gpm/export.cuh"

namespace crash {

struct Fuse {
  gpm::u64 stores_left;
  volatile gpm::u64* blown;  // in host memory
};

#ifdef GPM_EMULATED
inline Fuse fuse{1ull << 62, nullptr};  // one for all the process's libraries
#else
__device__ Fuse fuse{1ull << 62, nullptr};  // one for each module
#endif

/// The thread sleeps until its process is killed, and so does each that comes to a later store.
/// It must not trap. That is a fault of the GPU, and hundreds may leave the card unusable.
__device__ inline void before_store() {
  if (static_cast<long long>(atomicAdd(&fuse.stores_left, ~0ull)) > 0) return;
  *fuse.blown = 1;
  __threadfence_system();
  for (;;) gpm::detail::nap(20'000);
}

/// Lets `stores` more through, and leaves in `unused` what was left of the last allowance.
__device__ inline void set_fuse(gpm::u64 stores, gpm::u64* blown, gpm::u64* unused) {
  *unused = fuse.stores_left;
  fuse = {stores, blown};
}

template <class... Arguments>
__global__ void set_fuse_kernel(Arguments... arguments) {
  set_fuse(arguments...);
}

}  // namespace crash

#define GPM_BEFORE_STORE crash::before_store

/// For the library's own kernels. Weak, because the emulator is several translation units.
extern "C" __attribute__((weak)) int gpmc_set_fuse(gpm::u64 stores, gpm::u64* blown,
                                                   gpm::u64* unused) {
  using gpm::u64;
  gpm::detail::backend::launch(crash::set_fuse_kernel<u64, u64*, u64*>, 1, 1, {}, stores, blown,
                               unused);
  return 0;
}

/// Starts a thread that waits for a fuse to blow, and then sets `noted` and kills the process.
/// Python's threads would not do: a launch may wait for the stopped kernel, and hold Python's lock.
extern "C" __attribute__((weak)) int gpmc_kill_when_blown(const volatile gpm::u64* blown,
                                                          volatile gpm::u64* noted) {
  std::thread([=] {
    while (!*blown) std::this_thread::sleep_for(std::chrono::microseconds(100));
    *noted = 1;
    std::raise(SIGKILL);
  }).detach();
  return 0;
}

#ifndef GPM_EMULATED
GPM_EXPORT_AS(set_fuse, crash::set_fuse)
#endif
