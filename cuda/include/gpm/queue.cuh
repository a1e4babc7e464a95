// A queue: kernels append messages, and a process, which needs no GPU, reads and acknowledges them.
#pragma once

#include "gpm/queue_reader.cuh"
#include "gpm/queue_view.cuh"

namespace gpm {

/// A queue's one writer. It goes on after the last message whose append was committed.
class Queue : public QueueFile {
 public:
  /// With room for `capacity` messages that are not acknowledged, of up to `message_size` bytes.
  static Queue create(const Pool& pool, const std::string& name, u64 capacity, u64 message_size) {
    const Geometry geometry{capacity, message_size};
    if (!geometry.possible()) {
      throw Error(Errc::invalid_argument,
                  "A queue's capacity is 1 to 2^24, and its message size 1 byte to 1 GiB");
    }
    const u64 size = geometry.payload_size();
    Region region =
        detail::Access::draft(pool, name, {detail::Kind::queue, size, {capacity, message_size}, {}},
                              size, detail::Replaces::no);
    region.commit(1);
    detail::Access::publish(region);
    return Queue(std::move(region));
  }

  static Queue open(const Pool& pool, const std::string& name) {
    return Queue(detail::Access::open(pool, name, detail::Kind::queue));
  }

  QueueView view() {
    QueueView view(region_.mark_view());
    view.geometry_ = geometry_;
    view.base_ = base_;
    view.payload_ = region_.device_data();
    view.state_ = state_.get();
    view.refusals_ = refusals_.get();
    return view;
  }

  /// Waits for `stream`. If an append has been refused since the last call, this then throws
  /// `Errc::queue_full`, or `Errc::invalid_argument` for a wrong size or number.
  void wait(StreamHandle stream = {}) {
    detail::backend::wait(stream);
    const bool full = std::exchange(refusals_[detail::kQueueFull], 0);
    const bool too_large = std::exchange(refusals_[detail::kTooLarge], 0);
    const bool out_of_turn = std::exchange(refusals_[detail::kOutOfTurn], 0);
    const auto refuse = [&](Errc code, const std::string& why) {
      throw Error(code, "The queue " + path().string() + " refused a message: " + why);
    };
    if (too_large) {
      refuse(Errc::invalid_argument, "it had over " + std::to_string(message_size()) + " bytes");
    }
    if (full) refuse(Errc::queue_full, "it was full of messages that were not acknowledged");
    if (out_of_turn) refuse(Errc::invalid_argument, "its number was not the next");
  }

 private:
  explicit Queue(Region region)
      : QueueFile(std::move(region)),
        base_(appended()),
        state_(detail::device_array<detail::QueueState>(1)),
        refusals_(detail::pinned_array<u32>(detail::kRefusals)) {
    region_.device_data();  // a pool that cannot be pinned fails now, not at the first launch
    if (committed() < base_) region_.commit(base_ + 1);
  }

  u64 base_;
  detail::DeviceArray<detail::QueueState> state_;
  detail::PinnedArray<u32> refusals_;
};

}  // namespace gpm
