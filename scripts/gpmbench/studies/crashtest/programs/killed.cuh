// A writer is killed between a store and its flush, another builds on what it finds, and then the
// power fails. What the second one found must last.
#pragma once

#include "binding/saves.cuh"
#include "common.cuh"
#include "gpm/checkpoint.cuh"
#include "gpm/checkpoint_set.cuh"

/// Kills `write(n)` at its `n`th flush and calls `go_on(n)`, for each `n` until one survives.
template <class Write, class GoOn>
void kill_at_each_flush(Write write, GoOn go_on) {
  for (int n = 1, survived = false; !survived; ++n) {
    emulator::kill_at_flush(n);
    try {
      write(n);
      survived = true;
    } catch (const emulator::Killed&) {
    }
    emulator::kill_at_flush(0);
    go_on(n);
  }
}

inline std::string numbered(const char* word, int n) { return word + std::to_string(n); }

/// A promise is a region's mark plus 1.
inline void killed_creating(const gpm::Pool& pool) {
  const auto found = [&](const std::string& name) {
    return pool.contains(name) ? 1 + int(gpm::Region::open(pool, name).mark()) : 0;
  };
  if (recovering) {
    for (const auto& [name, mark] : promised) {
      if (name.find("region") == 0) require(found(name) >= mark, "a region or its mark is gone");
    }
    return;
  }
  kill_at_each_flush([&](int n) { gpm::Region::create(pool, numbered("region", n), 8).commit(1); },
                     [&](int n) { promise(numbered("region", n), found(numbered("region", n))); });
}

/// As `libgpm.Checkpoint` does when it claims a disk's directory.
inline void killed_naming(const gpm::Pool& pool) {
  if (recovering) {
    return require(!promised["named"] || pool.contains("named"), "a synced name is gone");
  }
  kill_at_each_flush(
      [&](int) {
        if (!pool.contains("named")) gpm::Region::create(pool, "named", 8);
      },
      [&](int) {
        require(saves::gpmc_sync_directory(pool.path().c_str()) == 0, gpmc_last_error());
        promise("named", pool.contains("named"));
      });
}

/// With so many groups, the places of buffers lie beyond what opening any region flushes.
inline void killed_placing(const gpm::Pool& pool) {
  constexpr int kGroups = 600, kSize = kCells * sizeof(int);
  int* const cells = new_cells();
  if (recovering) {
    if (!promised["placed"]) return;
    auto set = gpm::CheckpointSet::open(pool, "set");
    set.add(0, new_cells(), kSize);  // it takes the first place that is free
    set.add(promised["placed"], cells, kSize);
    set.restore(promised["placed"]);
    return require_cells(cells, promised["placed"]);
  }
  gpm::CheckpointSet::create(pool, "set", {kGroups, 1, 16 * kSize});
  kill_at_each_flush([&](int n) { gpm::CheckpointSet::open(pool, "set").add(n, cells, kSize); },
                     [&](int n) {
                       auto set = gpm::CheckpointSet::open(pool, "set");
                       set.add(n, cells, kSize);
                       set_cells<<<kBlocks, kThreads>>>(cells, n);
                       set.save(n);
                       promise("placed", n);
                     });
}

/// The group outlives its disk's writer, since opening it would sync the directory that both are
/// in.
inline void killed_copying(const gpm::Pool& pool) {
  if (recovering) {
    if (promised["cleared"]) return require(!pool.contains("disk"), "a cleared copy is back");
    if (!promised["copied"] || promised["clearing"]) return;
    const int step = gpm::CheckpointFile(pool, "disk").checkpoints().at(0).step;
    return require(step >= promised["copied"], "an acknowledged copy is gone");
  }
  int word = 0;
  auto group = gpm::CheckpointGroup::create(pool, "group", {{&word, 4, gpm::Memory::host}});
  const auto reopen_disk = [&] { group.keep_on_disk(pool.path() / "disk"); };
  reopen_disk();
  group.save(1);
  kill_at_each_flush([&](int) { group.wait_for_disk(); },
                     [&](int n) {
                       reopen_disk();
                       require(int(group.restore()) == n, "the pool's checkpoint is gone");
                       group.wait_for_disk();
                       promise("copied", n);
                       group.save(n + 1);
                     });
  promise("clearing", 1);
  kill_at_each_flush([&](int) { group.clear(); },
                     [&](int) {
                       reopen_disk();
                       group.clear();
                       promise("cleared", 1);
                     });
}

inline void killed_writers() {
  const gpm::Pool pool(getenv("GPM_POOL"));
  killed_creating(pool);
  killed_naming(pool);
  killed_copying(pool);
  killed_placing(pool);
}

inline void killed_on_device() {
  const std::filesystem::path path = std::filesystem::path(getenv("GPM_POOL")) / "device";
  if (recovering && !acknowledged) return;
  if (!recovering) make_device(path);
  killed_creating(gpm::Pool(path));
}
