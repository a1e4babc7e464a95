#pragma once

#include "binding/guard.cuh"
#include "binding/slots.cuh"
#include "gpm/checkpoint.cuh"

extern "C" {

int gpmc_group_create(gpm::Pool* pool, const char* name, const gpm::Buffer* buffers, u64 count,
                      const char* label, u64 slots, gpm::CheckpointGroup** group) {
  return guard([&] {
    *group = new gpm::CheckpointGroup(
        gpm::CheckpointGroup::create(*pool, name, {buffers, buffers + count}, slots, label));
  });
}

int gpmc_group_open(gpm::Pool* pool, const char* name, const gpm::Buffer* buffers, u64 count,
                    const char* label, gpm::CheckpointGroup** group) {
  return guard([&] {
    *group = new gpm::CheckpointGroup(
        gpm::CheckpointGroup::open(*pool, name, {buffers, buffers + count}, label));
  });
}

int gpmc_group_close(gpm::CheckpointGroup* group) {
  return guard([&] { delete group; });
}

int gpmc_group_keep_on_disk(gpm::CheckpointGroup* group, const char* file) {
  return guard([&] { group->keep_on_disk(file); });
}

int gpmc_group_save_only_changes(gpm::CheckpointGroup* group) {
  return guard([&] { group->save_only_changes(); });
}

int gpmc_group_save(gpm::CheckpointGroup* group, u64 step, u64 transfer, u64 flush,
                    gpm::StreamHandle stream, u64* written) {
  return guard([&] {
    *written = group->save(step, static_cast<gpm::Transfer>(transfer), stream,
                           static_cast<gpm::Flush>(flush));
  });
}

int gpmc_group_start_save(gpm::CheckpointGroup* group, u64 step, gpm::StreamHandle stream,
                          u64* started) {
  return guard([&] { *started = group->start_save(step, stream); });
}

int gpmc_group_wait(gpm::CheckpointGroup* group, u64 for_disk) {
  return guard([&] { for_disk ? group->wait_for_disk() : group->wait(); });
}

int gpmc_group_restore(gpm::CheckpointGroup* group, u64 on_damage, gpm::StreamHandle stream,
                       u64* step) {
  return guard([&] { *step = group->restore(static_cast<gpm::OnDamage>(on_damage), stream); });
}

int gpmc_group_clear(gpm::CheckpointGroup* group) {
  return guard([&] { group->clear(); });
}

int gpmc_group_slots(gpm::CheckpointGroup* group, u64* slots) {
  return guard([&] { *slots = group->slots(); });
}

int gpmc_group_list(gpm::CheckpointGroup* group, u64* rows, u64* count) {
  return guard([&] { export_slots(group->checkpoints(), rows, count); });
}

int gpmc_group_saved(gpm::CheckpointGroup* group, u64 slot, u64 buffer, u64* address) {
  return guard([&] { *address = address_of(group->saved(slot, buffer)); });
}

}  // extern "C"
