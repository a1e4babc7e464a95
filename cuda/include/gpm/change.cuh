#pragma once

#include "gpm/log_view.cuh"

namespace gpm {

/// The record of the undo and redo logs: a value, and its offset in bytes in a region.
template <class T>
struct Change {
  u64 offset;
  u64 words[detail::kWordsOf<T>];  // not a T, whose alignment could pad the record

  __host__ __device__ static Change of(u64 offset, const T& value) {
    Change change{offset, {}};
    memcpy(change.words, &value, sizeof value);
    return change;
  }

  __host__ __device__ T value() const {
    T value;
    memcpy(&value, words, sizeof value);
    return value;
  }

  /// Whether a T can lie at `offset` in a region of `size` bytes.
  __host__ __device__ static bool fits(u64 offset, u64 size) {
    return offset % alignof(T) == 0 && offset <= size && sizeof(T) <= size - offset;
  }
};

}  // namespace gpm
