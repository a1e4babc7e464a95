// Happens-before among a kernel's threads: which stores a system fence makes durable.
// Each call speaks of the running thread, and does nothing while nothing is being recorded.
#pragma once

#include <cstddef>

namespace emulator::ordering {

void reset();
void stored(std::size_t store);
void barrier(const unsigned* threads, unsigned count);
void warp_barrier(const unsigned* threads, unsigned count);
void device_fence();
void system_fence();
void atomic(const void* address);
void block_end();
void kernel_end();

}  // namespace emulator::ordering
