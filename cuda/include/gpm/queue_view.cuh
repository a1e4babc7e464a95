// A queue as kernels see it. They write a message, fence, and raise the file's mark over it.
//
// Messages that are written at the same time form a *group*. Its last writer to finish raises the
// mark over all of them, so the queue never has a gap, and thousands of appends share one commit.
#pragma once

#include "gpm/detail/bytes.cuh"
#include "gpm/detail/queue_format.cuh"
#include "gpm/detail/spin.cuh"

namespace gpm {
namespace detail {

/// A message's place, once it has room.
struct Ticket {
  u64 number, slot;
  bool starts_group;
};

/// What the writers of a queue share, in GPU memory. It starts as zeros. Words that many threads
/// poll have a line of their own.
struct QueueState {
  static constexpr u64 kWriterBits = 25, kWriters = (1ull << kWriterBits) - 1;
  static_assert(kWriters >= QueueGeometry::kMaxCapacity);

  alignas(128) u64 claimed;    // messages that found room since the queue was opened
  alignas(128) u64 group;      // how many of those have a number, above the group's writers
  alignas(128) u64 published;  // how many of those the mark covers, durably
  alignas(128) u64 released;   // the highest that was seen of the pool's word

  // The message that the blocks of `append_grid` are sharing.
  alignas(128) u64 untaken;  // pieces; below zero once more were asked for
  alignas(128) u64 opened;   // its number
  u64 unfinished, sum;
  Ticket ticket;
  const std::byte* data;
  u64 size, piece_size;
};

enum Refusal : u32 { kQueueFull, kTooLarge, kOutOfTurn, kRefusals };

/// The block's first thread calls `get`, between two barriers, and all get its result.
template <class Get>
__device__ u64 from_first_thread(Get get) {
  __shared__ u64 result;
  __syncthreads();
  if (threadIdx.x == 0) result = get();
  __syncthreads();
  return result;
}

/// For the block's first thread, which also comes after all that the others have stored.
__device__ inline u64 block_total(u64 value) {
  __shared__ u64 of_warps[kWarp];
  const u32 warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  const u32 lanes = min(blockDim.x - warp * kWarp, u32{kWarp});
  for (u32 step = kWarp / 2; step > 0; step /= 2) {
    const u64 other = __shfl_down_sync(~0u >> (kWarp - lanes), value, step);
    if (lane + step < lanes) value += other;
  }
  if (lane == 0) of_warps[warp] = value;
  __syncthreads();
  for (u32 i = 1; threadIdx.x == 0 && i * kWarp < blockDim.x; ++i) value += of_warps[i];
  return value;
}

}  // namespace detail

/// Valid until its queue is closed. Messages are numbered from 1, and launches are one-dimensional.
///
/// An append returns its message's number once that is durable, with all earlier ones. It returns 0
/// and stores nothing if the message is too large, or the queue stays full for `timeout` seconds.
class QueueView {
 public:
  /// One thread appends one message. Any number of threads may do so at once.
  [[nodiscard]] __device__ u64 append(const void* data, u64 size, double timeout = 0) const {
    const detail::Ticket ticket = reserve(size, timeout);
    if (ticket.number == 0) return 0;
    finish(ticket, size, write(ticket.slot, data, 0, size, 16));
    return ticket.number;
  }

  /// A block appends one message: all its threads call this with the same arguments.
  [[nodiscard]] __device__ u64 append_block(const void* data, u64 size, double timeout = 0) const {
    detail::Ticket ticket{};
    const u64 slot_plus_one = detail::from_first_thread([&] {
      ticket = reserve(size, timeout);
      return ticket.number == 0 ? 0 : ticket.slot + 1;
    });
    if (slot_plus_one == 0) return 0;
    const u64 sum = write_by_block(slot_plus_one - 1, data, 0, size);
    return detail::from_first_thread([&] { return finish(ticket, size, sum), ticket.number; });
  }

  /// Blocks share one message: all their threads call this with the same arguments. `number` must
  /// be the next, and no other append may run meanwhile. A message that the queue has had already
  /// is passed over, so a block may come late, and a launch may be repeated after a crash.
  [[nodiscard]] __device__ u64 append_grid(u64 number, const void* data, u64 size,
                                           double timeout = 0) const {
    if (!detail::from_first_thread([&] { return open_shared(number, data, size, timeout); })) {
      return 0;
    }
    // A late block may get a piece of the next message, so it goes by what the state says.
    while (const u64 piece = detail::from_first_thread([&] { return take_piece(number); })) {
      const detail::Ticket ticket = state_->ticket;
      const u64 whole = state_->size, end = piece * state_->piece_size;
      const u64 sum =
          write_by_block(ticket.slot, state_->data, end - state_->piece_size, min(end, whole));
      if (threadIdx.x != 0) continue;
      atomicAdd(&state_->sum, sum);
      __threadfence();  // the fence of the block that ends last then covers this piece
      if (detail::decrement_acquiring(&state_->unfinished) == 1) {
        finish(ticket, whole, atomicExch(&state_->sum, 0ull));
      }
    }
    return number;
  }

  /// The number of the last durable message.
  __device__ u64 appended() const { return base_ + detail::load_acquiring(&state_->published); }

  /// The number up to which the reader has acknowledged. This reads the pool.
  __device__ u64 acknowledged() const {
    const std::byte* const address = payload_ + detail::QueueGeometry::kReleasedOffset;
    const detail::Sealed word{detail::load_acquiring(reinterpret_cast<const u64*>(address))};
    if (!word.whole()) return 0;
    atomicMax(&state_->released, word.value());
    return word.value();
  }

  /// False if the reader has not acknowledged message `number` within `timeout` seconds.
  [[nodiscard]] __device__ bool await_acknowledgement(u64 number, double timeout) const {
    return detail::spin(timeout, [&] { return acknowledged() >= number; });
  }

 private:
  friend class Queue;
  using State = detail::QueueState;

  explicit QueueView(MarkView mark) : mark_(mark) {}

  __device__ u64 refuse(detail::Refusal cause) const {
    refusals_[cause] = 1;
    return 0;
  }

  /// It reads the pool only if `released`, which is what was known, does not settle the matter.
  __device__ bool has_room(u64 number, u64& released) const {
    if (number > released + geometry_.capacity) released = acknowledged();
    return number <= released + geometry_.capacity && number < detail::Sealed::kMax;
  }

  /// Looking first keeps threads that wait for room from hiding it from each other.
  __device__ bool claim() const {
    u64 released = detail::load_now(&state_->released);
    if (!has_room(base_ + detail::load_now(&state_->claimed) + 1, released)) return false;
    if (has_room(base_ + atomicAdd(&state_->claimed, 1ull) + 1, released)) return true;
    atomicAdd(&state_->claimed, ~0ull);
    return false;
  }

  __device__ detail::Ticket reserve(u64 size, double timeout) const {
    if (size > geometry_.message_size) return {refuse(detail::kTooLarge)};
    u64 committed;  // loaded beside the claim's own words, it adds no latency
    const bool claimed = detail::spin(timeout, [&] {
      committed = base_ + detail::load_now(&state_->published);
      return claim();
    });
    return claimed ? join_group(committed) : detail::Ticket{refuse(detail::kQueueFull)};
  }

  /// The last number that was given out. `group` has only its low bits, and it is `near` or above.
  __device__ u64 last_in(u64 group, u64 near) const {
    return near + (((group >> State::kWriterBits) + base_ - near) & ~0ull >> State::kWriterBits);
  }

  /// `committed` is what `appended` was a moment ago.
  __device__ detail::Ticket join_group(u64 committed) const {
    const u64 group = atomicAdd(&state_->group, (1ull << State::kWriterBits) + 1);
    const u64 last = last_in(group, committed);
    const bool starts_group = (group & State::kWriters) == 0;
    // This holds the group open until the previous one is committed, so the mark never goes back.
    if (starts_group && committed < last) await_commit(last);
    return {last + 1, geometry_.slot_of(last + 1), starts_group};
  }

  __device__ void await_commit(u64 number) const {
    detail::spin_or_trap([&] { return appended() >= number; });
  }

  /// Stores 16 bytes in every `stride`, from `begin` to `end`. Returns their part of the checksum.
  __device__ u64 write(u64 slot, const void* data, u64 begin, u64 end, u64 stride) const {
    struct alignas(16) Pair {
      u64 low, high;
    };
    std::byte* const to = payload_ + geometry_.data_offset(slot);
    u64 sum = 0;
    detail::forget_types();
    for (u64 at = begin; at < end; at += stride) {
      const std::byte* const from = static_cast<const std::byte*>(data) + at;
      const u64 left = end - at, position = detail::MessageHead::kFirstWord + at / 8;
      Pair pair{};
      if (detail::holds<Pair>(from, left)) {
        pair = *reinterpret_cast<const Pair*>(from);
      } else {
        pair.low = detail::load_bytes(from, min(left, 8ull));
        if (left > 8) pair.high = detail::load_bytes(from + 8, min(left - 8, 8ull));
      }
      store(reinterpret_cast<Pair*>(to + at), pair);
      sum += detail::checksum_term(pair.low, position);
      if (left > 8) sum += detail::checksum_term(pair.high, position + 1);
    }
    detail::forget_types();
    return sum;
  }

  __device__ u64 write_by_block(u64 slot, const void* data, u64 begin, u64 end) const {
    return detail::block_total(write(slot, data, begin + 16 * threadIdx.x, end, 16 * blockDim.x));
  }

  /// Returns once the message is committed. A writer that is alone in its group pays two fences.
  __device__ void finish(detail::Ticket ticket, u64 size, u64 data_sum) const {
    store(reinterpret_cast<detail::MessageHead*>(payload_ + geometry_.head_offset(ticket.slot)),
          detail::MessageHead::of(ticket.number, size, data_sum));
    if (ticket.starts_group) {
      persist();  // the message is durable before the mark covers it
    } else {
      __threadfence();  // or is covered by the fence of the group's last writer
    }
    const u64 group = atomicAdd(&state_->group, ~0ull);
    if ((group & State::kWriters) != 1) return await_commit(ticket.number);
    const u64 last = last_in(group, ticket.number);
    if (!ticket.starts_group || last != ticket.number) persist();
    mark_.commit(last + 1);
    *static_cast<volatile u64*>(&state_->published) = last - base_;
  }

  /// The first block to find room gives the message its place, and lays out its pieces.
  __device__ bool open_shared(u64 number, const void* data, u64 size, double timeout) const {
    u64 released = detail::load_now(&state_->released);
    const u64 next = appended() + 1;
    if (number == 0 || number > next) return refuse(detail::kOutOfTurn);
    if (number < next) return true;
    if (size > geometry_.message_size) return refuse(detail::kTooLarge);
    if (!detail::spin(timeout, [&] { return has_room(number, released); })) {
      return refuse(detail::kQueueFull);
    }
    if (atomicMax(&state_->opened, number) >= number) return true;
    atomicAdd(&state_->claimed, 1ull);
    const detail::Ticket ticket = join_group(number - 1);
    if (ticket.number != number) __trap();  // another append has taken it, and the room
    const u64 some = max(size, 1ull);
    const u64 piece_size = detail::round_up(detail::ceil_div(some, gridDim.x), 16 * blockDim.x);
    const u64 pieces = detail::ceil_div(some, piece_size);
    state_->ticket = ticket;
    state_->data = static_cast<const std::byte*>(data);
    state_->size = size;
    state_->piece_size = piece_size;
    state_->unfinished = pieces;
    detail::store_releasing(&state_->untaken, pieces);
    return true;
  }

  /// A piece's number from 1, or 0 once the message is committed. Blocks wait only for pieces that
  /// running blocks have taken, so they need not all be on the GPU at once.
  __device__ u64 take_piece(u64 number) const {
    long long piece = 0;
    detail::spin_or_trap([&] {
      const auto untaken = static_cast<long long>(detail::load_now(&state_->untaken));
      if (appended() >= number) return true;
      if (untaken > 0) piece = detail::decrement_acquiring(&state_->untaken);
      return piece > 0;
    });
    return max(piece, 0ll);
  }

  detail::QueueGeometry geometry_;
  u64 base_;            // the messages that had been appended when the queue was opened
  std::byte* payload_;  // in the pool
  MarkView mark_;       // the next message's number
  State* state_;
  u32* refusals_;  // in pinned host memory
};

}  // namespace gpm
