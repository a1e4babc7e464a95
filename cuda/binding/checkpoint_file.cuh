#pragma once

#include "binding/guard.cuh"
#include "binding/slots.cuh"
#include "gpm/checkpoint_file.cuh"

extern "C" {

int gpmc_file_open(gpm::Pool* pool, const char* name, gpm::CheckpointFile** file) {
  return guard([&] { *file = new gpm::CheckpointFile(*pool, name); });
}

int gpmc_file_close(gpm::CheckpointFile* file) {
  return guard([&] { delete file; });
}

int gpmc_file_facts(gpm::CheckpointFile* file, u64* label, u64* label_size, u64* sizes, u64* count,
                    u64* slots) {
  return guard([&] {
    *label = address_of(file->label().data());
    *label_size = file->label().size();
    *sizes = address_of(file->sizes().data());
    *count = file->sizes().size();
    *slots = file->slots();
  });
}

int gpmc_file_list(gpm::CheckpointFile* file, u64* rows, u64* count) {
  return guard([&] { export_slots(file->checkpoints(), rows, count); });
}

int gpmc_file_saved(gpm::CheckpointFile* file, u64 slot, u64 buffer, u64* address) {
  return guard([&] { *address = address_of(file->saved(slot, buffer)); });
}

int gpmc_file_is_whole(gpm::CheckpointFile* file, u64 slot, u64 checksum, u64* whole) {
  return guard([&] { *whole = file->is_whole({slot, 0, 0, 0, checksum, false}); });
}

/// Takes the writer's lock on a group's file, for as long as `slots` lives.
int gpmc_slots_lock(gpm::Pool* pool, const char* name, gpm::detail::Slots** slots,
                    u64* descriptor) {
  using namespace gpm::detail;
  return guard([&] {
    *slots = new Slots(Access::open(*pool, name, Kind::checkpoint));
    *descriptor = Access::keep_from_children((*slots)->region());
  });
}

int gpmc_slots_unlock(gpm::detail::Slots* slots) {
  return guard([&] { delete slots; });
}

/// Withdraws a slot, and gives its memory back to the pool.
int gpmc_slots_release(gpm::detail::Slots* slots, u64 slot) {
  return guard([&] {
    slots->withdraw(slot);
    gpm::detail::Access::release(slots->region(), slots->data(slot), slots->capacity());
  });
}

}  // extern "C"
