// Where things lie in a queue's file. docs/libgpm/queue.md describes it.
#pragma once

#include "gpm/detail/checksum.cuh"

namespace gpm::detail {

struct alignas(16) MessageHead {
  u64 size, sum;

  /// The sum covers the message's number, so that an earlier one in its slot does not pass for it.
  __host__ __device__ static constexpr MessageHead of(u64 number, u64 size, u64 data_sum) {
    return {size, checksum_term(number, 0) + checksum_term(size, 1) + data_sum};
  }
  /// The position in that sum of the data's first word.
  static constexpr u64 kFirstWord = 2;
};

struct QueueGeometry {
  static constexpr u64 kMaxCapacity = 1 << 24, kMaxMessageSize = 1 << 30;
  /// The reader makes the first durable before it sets the second, which is all that kernels read.
  static constexpr u64 kAcknowledgedOffset = 0, kReleasedOffset = 128;
  static constexpr u64 kHeadsOffset = 256;

  u64 capacity, message_size;

  __host__ __device__ u64 slot_of(u64 number) const { return (number - 1) % capacity; }
  __host__ __device__ u64 head_offset(u64 slot) const {
    return kHeadsOffset + slot * sizeof(MessageHead);
  }
  __host__ __device__ u64 data_offset(u64 slot) const {
    return round_up(head_offset(capacity), 256) + slot * round_up(message_size, 16);
  }
  u64 payload_size() const { return data_offset(capacity); }
  bool possible() const {
    return capacity >= 1 && capacity <= kMaxCapacity && message_size >= 1 &&
           message_size <= kMaxMessageSize;
  }
};

}  // namespace gpm::detail
