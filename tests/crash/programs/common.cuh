// Each program here is wrong, and right with -DMENDED. Comments mark the lines that the checker
// must name. With the argument `recover` a program checks its pool, and else it writes it.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>

#ifdef MENDED
constexpr bool kMended = true;
#else
constexpr bool kMended = false;
#endif

constexpr int kCount = 96;

struct Data {
  int values[kCount];
  alignas(64) int done;
};

__host__ __device__ inline int value_of(int i) { return 7 * i + 1; }

inline int verify(const Data* data) {
  for (int i = 0; data->done && i < kCount; ++i) {
    if (data->values[i] != value_of(i)) return fprintf(stderr, "value %d is wrong\n", i), 1;
  }
  return 0;
}

#ifndef OWN_MAPPING
#include "libgpm.cuh"

void* map_bytes(const char* name, size_t size);  // in mapping.cpp

template <class T>
T* map(const char* name = "data") {
  return static_cast<T*>(map_bytes(name, sizeof(T)));
}
#endif
