// A `libgpm.Checkpoint` as a framework uses it: each array has a stream of its own, the host's may
// be pinned and change its size, a copy may fail, and the GPU may be full.
#pragma once

#include "common.cuh"
#include "saves.cuh"

class Framework {
 public:
  static constexpr int kPinned = 2, kUnnamedStream = 4, kFails = 5, kFull = 7, kSteps = 8;

  explicit Framework(const gpm::Pool& pool) : pool_(pool) { cudaMallocHost(&pinned_, kSize); }

  void run() {
    std::optional<Saves> saves;
    for (int step = 1; step <= kSteps; ++step) {
      if (step == kFull) emulator::set_memory_limit(0);
      if (step == 1 || step == kFull) saves.emplace(pool_, "state", 4 * kSize);
      if (step == kFails) {
        compute(-1);
        saves->begin(step, arrays(step), streams_, snapshot_);
        emulator::fail_next_copy();
        require(!saves->finish(step), "a failed copy went unnoticed");
      }
      compute(step);
      const bool later = step % 2 == 0 && step < kFull;
      saves->begin(step, arrays(step), streams_, later ? snapshot_ : nullptr);
      if (step == kUnnamedStream) {
        saves->wait(streams_[0]);
        streams_ = {side_stream(), side_stream()};
      }
      if (later) compute(-1);
      if (later) cudaStreamSynchronize(streams_[1]);
      require(saves->finish(step), gpmc_last_error());
      promise("saved", step);
    }
    check(*saves, kSteps);
    fail_to_restore(*saves);
  }

  void recover() {
    if (!pool_.contains("state")) return require(!acknowledged, "the file is gone");
    Saves saves(pool_, "state", 0);
    const int step = saves.newest();
    require(step >= promised["saved"], "an acknowledged save is gone");
    if (step != 0) check(saves, step);
  }

 private:
  static constexpr u64 kSize = kCells * sizeof(int);

  /// Where it shrinks, the slot still holds cells in what is now padding.
  static int on_host_count(int step) { return step % 4 < 2 ? kCells : kCells - 3; }
  int* on_host(int step) { return step == kPinned ? pinned_ : pageable_; }

  Saves::Arrays arrays(int step) {
    const auto bytes = [](int* cells) { return reinterpret_cast<std::byte*>(cells); };
    return {
        {{bytes(first_), 0, kSize}, gpm::Memory::gpu},
        {{bytes(second_), kSize, kSize}, gpm::Memory::gpu},
        {{bytes(on_host(step)), 2 * kSize, on_host_count(step) * sizeof(int)}, gpm::Memory::host}};
  }

  void compute(int step) {
    set_cells<<<kBlocks, kThreads, 0, streams_[0]>>>(first_, step);
    set_cells<<<kBlocks, kThreads, 0, streams_[1]>>>(second_, step);
    if (step == kPinned) set_cells<<<kBlocks, kThreads, 0, side_stream()>>>(pinned_, step);
    for (int i = 0; i < kCells; ++i) pageable_[i] = 100 * step + i;
  }

  void check(Saves& saves, int step) {
    require(saves.newest() == step, "the last save is not the newest");
    for (const bool from_slot : {true, false}) {
      compute(-1);
      saves.restore(arrays(step), streams_, from_slot);
      require_cells(first_, step);
      require_cells(second_, step);
      require_cells(on_host(step), step, on_host_count(step));
      int copied[kCells] = {};
      saves.copy(copied, first_, kSize, streams_);
      require_cells(copied, step);
    }
  }

  /// No copy of a restore that has failed may land afterwards.
  void fail_to_restore(Saves& saves) {
    emulator::fail_next_copy();
    try {
      saves.restore(arrays(kSteps), streams_);
      require(false, "a failed copy went unnoticed");
    } catch (const std::runtime_error&) {
    }
    compute(-1);
    cudaDeviceSynchronize();
    require_cells(first_, -1);
  }

  const gpm::Pool& pool_;
  int *first_ = new_cells(), *second_ = new_cells(), *pinned_, pageable_[kCells];
  gpm::detail::DeviceArray<std::byte> room_ = gpm::detail::try_allocate(2 * kSize);
  void* snapshot_ = room_.get();
  Saves::Streams streams_{side_stream(), side_stream()};
};

inline void framework_streams() {
  const gpm::Pool pool(getenv("GPM_POOL"));
  Framework framework(pool);
  recovering ? framework.recover() : framework.run();
}
