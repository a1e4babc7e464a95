#pragma once

#include "binding/export.cuh"
#include "binding/guard.cuh"
#include "emulator/record.hpp"

extern "C" {

int gpmc_emulator_launch(const gpm::detail::Exported* kernel, u64 blocks, u64 threads,
                         const void* arguments, u64 size) {
  return guard([&] {
    if (size != kernel->arguments_size) {
      throw gpm::Error(gpm::Errc::invalid_argument,
                       "The kernel takes " + std::to_string(kernel->arguments_size) +
                           " bytes of arguments, not " + std::to_string(size));
    }
    emulator::run_grid(blocks, threads, [&] { kernel->run(arguments); });
  });
}

int gpmc_emulator_schedule(u64 seed) {
  return guard([&] { emulator::set_schedule(seed); });
}

int gpmc_emulator_limit_memory(u64 bytes) {
  return guard([&] { emulator::set_memory_limit(bytes); });
}

int gpmc_emulator_fail_next_copy() { return guard(emulator::fail_next_copy); }

int gpmc_record_start() { return guard(emulator::record::start); }

int gpmc_record_now(u64* now) {
  return guard([&] { *now = emulator::record::now; });
}

int gpmc_record_stop(u64* stores, u64* store_count, u64* bytes, u64* byte_count, u64* file_count) {
  namespace record = emulator::record;
  return guard([&] {
    record::stop();
    *stores = address_of(record::stores.data());
    *store_count = record::stores.size();
    *bytes = address_of(record::bytes.data());
    *byte_count = record::bytes.size();
    *file_count = record::files.size();
  });
}

int gpmc_record_file(u64 index, u64* name, u64* size, u64* named) {
  return guard([&] {
    const emulator::record::File& file = emulator::record::files.at(index);
    *name = address_of(file.name.c_str());
    *size = file.size;
    *named = file.named;
  });
}

}  // extern "C"
