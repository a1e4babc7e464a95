// Looking at thousands of a framework's tensors in one call, through DLPack's table of C functions.
#pragma once

#include <map>
#include <vector>

#include "binding/guard.cuh"

namespace tensors {

/// DLPack's `DLTensor`.
struct Tensor {
  u64 data;
  std::int32_t device_type, device_id, axes;
  std::uint8_t code, bits;
  std::uint16_t lanes;
  const std::int64_t *shape, *strides;
  u64 byte_offset;
};

/// DLPack's `DLPackExchangeAPI`, in its major version 1.
struct Exchange {
  std::uint32_t major, minor;
  const void* unused[4];
  int (*describe)(void* object, Tensor* tensor);  ///< may be null; if it fails, Python raises
};

extern "C" {

/// Gives each tensor its address, and the index of the first that differs in nothing else. `done`
/// stays 0 if the table cannot tell. The caller holds Python's lock.
int gpmc_tensors_compare(const Exchange* exchange, void* const* objects, u64 count, u64* addresses,
                         u64* firsts, u64* done) {
  return guard([&] {
    if (exchange->major != 1 || exchange->describe == nullptr) return;
    std::map<std::vector<std::int64_t>, u64> first_with;
    std::vector<std::int64_t> facts;
    for (u64 i = 0; i < count; ++i) {
      Tensor it;
      if (exchange->describe(objects[i], &it) != 0) return;
      facts = {it.device_type, it.device_id, it.code, it.bits, it.lanes, it.axes};
      facts.insert(facts.end(), it.shape, it.shape + it.axes);
      if (it.strides != nullptr) facts.insert(facts.end(), it.strides, it.strides + it.axes);
      const bool is_ambiguous = it.code <= 1 && it.bits == 8;  // so are PyTorch's integers of fewer
      addresses[i] = it.data + it.byte_offset;
      firsts[i] = is_ambiguous ? i : first_with.try_emplace(facts, i).first->second;
    }
    *done = 1;
  });
}

}  // extern "C"
}  // namespace tensors
