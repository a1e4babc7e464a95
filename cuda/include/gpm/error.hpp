#pragma once

#include <stdexcept>
#include <string>

namespace gpm {

/// The numbers cross the C ABI, so they never change.
enum class Errc : int {
  invalid_argument = 1,
  not_found = 2,
  exists = 3,
  busy = 4,  ///< another writer has the file open
  no_space = 5,
  io = 6,
  durability = 7,  ///< the pool survives less than the caller needs
  cannot_pin = 8,
  out_of_device_memory = 9,
  device = 10,
  empty_file = 11,
  truncated = 12,
  foreign = 13,
  newer_version = 14,
  wrong_kind = 15,  ///< a log opened as a checkpoint, say
  damaged_header = 16,
  damaged_log = 17,
  damaged_checkpoint = 18,
  mismatch = 19,  ///< the buffers differ from the saved ones
  nothing_saved = 20,
  log_full = 21,
  aborted = 22,
  damaged_table = 23,  ///< a device's table of regions
  ddio = 24,           ///< it cannot be switched on this machine
  damaged_heap = 25,
  table_full = 26,
  queue_full = 27,
  damaged_queue = 28,
};

/// What every host call throws. The library never prints and never exits.
class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Errc code() const { return code_; }

 private:
  Errc code_;
};

}  // namespace gpm
