// With DDIO on, no fence makes a store durable, and the CPU flushes what the GPU has written.
#pragma once

#include "binding/log.cuh"
#include "binding/region.cuh"
#include "common.cuh"
#include "gpm/checkpoint.cuh"

inline void flushed_saves(const gpm::Pool& pool) {
  int* const cells = new_cells();
  const std::vector<gpm::Buffer> buffers{{cells, kCells * sizeof *cells}};
  if (recovering) {
    if (!promised["saved"]) return;
    const int step = gpm::CheckpointGroup::open(pool, "group", buffers).restore();
    require(step >= promised["saved"], "an acknowledged checkpoint is gone");
    return require_cells(cells, step);
  }
  auto group = gpm::CheckpointGroup::create(pool, "group", buffers);
  for (int step = 1; step <= 3; ++step) {
    if (step == 3) group.save_only_changes();
    set_cells<<<kBlocks, kThreads>>>(cells, step);
    const gpm::Transfer transfer = step == 2 ? gpm::Transfer::dma : gpm::Transfer::kernel_stores;
    group.save(step, transfer, {}, gpm::Flush::by_cpu);
    promise("saved", step);
  }
}

/// Between a transaction's start and its flush nothing is promised: the log may be lost.
inline void flushed_transactions(const gpm::Pool& pool) {
  if (recovering) {
    if (!promised["flushed"] || promised["begun"] > promised["flushed"]) return;
    const auto region = gpm::Region::open(pool, "counters");
    const auto log = gpm::Log::open(pool, "undo");
    int logged = 0;
    for (u64 i = 0; i < log.partitions(); ++i) logged += log.words_used(i) != 0;
    require(logged == kAll || int(log.tag()) == promised["flushed"], "a flushed record is gone");
    const auto* const counters = reinterpret_cast<const int*>(region.data());
    require(int(log.tag()) >= promised["committed"], "an acknowledged transaction is gone");
    return require(std::count(counters, counters + kAll, promised["flushed"]) == kAll,
                   "a flushed change is gone");
  }
  auto region = gpm::Region::create(pool, "counters", kAll * sizeof(int));
  auto log = gpm::Log::create_hierarchical(pool, "undo", kBlocks, kThreads, 16);
  for (int step = 1; step <= 2; ++step) {
    promise("begun", step);
    count_up<<<kBlocks, kThreads>>>(gpm::UndoView<int>(region, log), step);
    require(gpmc_undo_flush(&region, &log, sizeof(int)) == 0, gpmc_last_error());
    promise("flushed", step);
    log.commit(step);
    promise("committed", step);
  }
}

/// Each byte has a cache line of its own.
inline void flushed_bytes(const gpm::Pool& pool) {
  const std::byte one{1};
  if (recovering) {
    if (!promised["bytes"]) return;
    const gpm::Region region = gpm::Region::open(pool, "bytes");
    return require(region.data()[0] == one && (promised["bytes"] < 2 || region.data()[64] == one),
                   "a durable store is gone");
  }
  gpm::Region region = gpm::Region::create(pool, "bytes", 128);
  region.write(region.data(), &one, 1);
  require(gpmc_region_flush(&region, 0, 1) == 0, gpmc_last_error());
  promise("bytes", 1);
  require(gpmc_region_pwrite(&region, 64, &one, 1) == 0 && gpmc_region_fsync(&region) == 0,
          gpmc_last_error());
  promise("bytes", 2);
}

inline void cpu_flushes() {
  const gpm::Pool pool(getenv("GPM_POOL"));
  emulator::set_ddio(!recovering);
  flushed_saves(pool);
  flushed_transactions(pool);
  flushed_bytes(pool);
}
