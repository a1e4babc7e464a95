// The calls of `Checkpoint.save(wait=False)`, each on the thread that makes it, while the program
// goes on. For ThreadSanitizer.
#include <thread>

#include "programs/saves.cuh"

constexpr int kCells = 3000, kSteps = 12;

__global__ void set_cells(int* cells, int step) {
  for (int i = threadIdx.x; i < kCells; i += blockDim.x) cells[i] = step + i;
}

/// With a second argument it begins a save before the last one's thread has ended, which is a race.
int main(int count, char** argv) {
  const gpm::Pool pool(argv[1]);
  int *cells, *snapshot, on_host[100], restored[kCells];
  cudaMalloc(&cells, sizeof restored);
  cudaMalloc(&snapshot, sizeof restored);
  const Saves::Arrays arrays{
      {{reinterpret_cast<std::byte*>(cells), 0, sizeof restored}, gpm::Memory::gpu},
      {{reinterpret_cast<std::byte*>(on_host), sizeof restored, sizeof on_host},
       gpm::Memory::host}};
  const Saves::Streams streams(1);
  for (const bool only_changes : {false, true}) {
    Saves saves(pool, only_changes ? "incremental" : "whole", 2 * sizeof restored);
    for (int step = 1; step <= kSteps; ++step) {
      gpm::launch(set_cells, 1, 32, {}, cells, step);
      std::fill_n(on_host, 100, step);
      saves.begin(step, arrays, streams, snapshot, only_changes);
      std::thread thread([&] { saves.finish(step); });
      std::fill_n(on_host, 100, -1);
      gpm::launch(set_cells, 1, 32, {}, cells, -1);
      if (count > 2) saves.begin(step + 1, arrays, streams, snapshot, only_changes);
      thread.join();
    }
    if (saves.newest() != kSteps) return 3;
    saves.restore(arrays, streams);
    cudaMemcpy(restored, cells, sizeof restored, cudaMemcpyDefault);
    if (restored[kCells - 1] != kSteps + kCells - 1 || on_host[99] != kSteps) return 4;
  }
}
