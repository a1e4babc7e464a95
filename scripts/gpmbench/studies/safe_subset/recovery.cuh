// Makes generated kernels a whole program for `libgpm check`. Running and recovering are the same.
#include <cstdio>
#include <cstring>
#include <vector>

#include "libgpm.cuh"

template <void (*function)(Streams, int)>
__global__ void as_kernel(Streams streams, int step) {
  function(streams, step);
}

struct Passes {
  void (*kernel)(Streams, int);
  unsigned count, tiles, threads, size;
};

template <class T>
T* on_gpu(const T* from, size_t count) {
  T* copy;
  cudaMalloc(&copy, count * sizeof(T));
  cudaMemcpy(copy, from, count * sizeof(T), cudaMemcpyHostToDevice);
  return copy;
}

/// Finishes what the pool holds, and compares that with a run from the start.
inline bool resumes(const char* name, std::vector<int> inputs, std::vector<Passes> program) {
  Streams first{};
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<float> values(inputs[i]);
    for (size_t j = 0; j < values.size(); ++j) values[j] = (1 + (37 * j + 11 * i) % 101) / 101.f;
    first.in[i] = on_gpu(values.data(), values.size());
  }
  const size_t size = (program[0].size + 3) / 4 * 4, tiles = program[0].tiles;
  size_t bytes = 4 * (2 * size + tiles);
  float* const saved = static_cast<float*>(gpm_map_file(name, bytes, true));
  unsigned* const marks = reinterpret_cast<unsigned*>(saved + 2 * size);
  float* const buffers = on_gpu(saved, 2 * size);
  const unsigned* const done = on_gpu(marks, tiles);

  size_t last = 0;
  for (const bool is_durable : {true, false}) {
    Streams streams = first;
    int step = 0;
    for (const Passes& passes : program) {
      for (unsigned i = 0; i < passes.count; ++i, ++step) {
        if (step > 0) streams.in[0] = streams.out;
        last = step % 2 * size;
        streams.out = buffers + last;
        if (is_durable) streams.saved = saved + last, streams.marks = marks, streams.done = done;
        gpm::launch(passes.kernel, passes.tiles, passes.threads, {}, streams, step);
      }
    }
  }
  std::vector<float> expected(program.back().size);
  cudaMemcpy(expected.data(), buffers + last, 4 * expected.size(), cudaMemcpyDeviceToHost);
  if (std::memcmp(expected.data(), saved + last, 4 * expected.size()) == 0) return true;
  std::fprintf(stderr, "the output of %s is wrong\n", name);
  return false;
}
