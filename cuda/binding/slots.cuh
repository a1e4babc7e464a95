#pragma once

#include "binding/guard.cuh"
#include "gpm/detail/slots.cuh"

/// `rows` has room for five numbers for each slot.
inline void export_slots(const std::vector<gpm::SlotInfo>& found, u64* rows, u64* count) {
  for (const gpm::SlotInfo& info : found) {
    const u64 row[] = {info.slot, info.generation, info.step, info.checksum, info.damaged};
    rows = std::copy(std::begin(row), std::end(row), rows);
  }
  *count = found.size();
}
