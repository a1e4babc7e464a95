#pragma once

#include "gpm/detail/queue_format.cuh"
#include "gpm/region.cuh"

namespace gpm {

/// A queue's file, looked at with no GPU and no lock. Its writer and its reader may be at work.
class QueueFile {
 public:
  /// Checks the header and the counts.
  QueueFile(const Pool& pool, const std::string& name)
      : QueueFile(detail::Access::open_to_read(pool, name, detail::Kind::queue)) {}

  const std::filesystem::path& path() const { return region_.path(); }
  const Region& region() const { return region_; }
  u64 capacity() const { return geometry_.capacity; }
  u64 message_size() const { return geometry_.message_size; }

  /// The number of the last message, and of the last that was acknowledged. Both start at 0.
  u64 appended() const { return counts().appended; }
  u64 acknowledged() const { return counts().acknowledged; }

  /// Checks every message that is not acknowledged.
  void verify() const {
    const Counts now = counts();
    for (u64 number = now.acknowledged + 1; number <= now.appended; ++number) {
      // One that was acknowledged meanwhile may have given up its slot.
      if (!is_whole(number, head_of(number)) && number > acknowledged()) fail_message(number);
    }
  }

 protected:
  using Geometry = detail::QueueGeometry;
  struct Counts {
    u64 appended, acknowledged;
  };

  explicit QueueFile(Region region) : region_(std::move(region)) {
    const auto& shape = detail::Access::description(region_).shape;
    if (shape.size() == 2) geometry_ = {shape[0], shape[1]};
    if (!geometry_.possible() || geometry_.payload_size() != region_.size()) {
      throw Error(Errc::damaged_header, path().string() + " describes an impossible queue");
    }
    counts();
  }

  detail::Sealed* word_at(u64 offset) const {
    return reinterpret_cast<detail::Sealed*>(region_.data() + offset);
  }

  /// The mark is never 0, so that a word of zeros does not pass for an empty queue.
  u64 committed() const {
    const std::byte* const mark = detail::Access::file_start(region_) + detail::Header::kMarkOffset;
    const u64 next = value_of(reinterpret_cast<const detail::Sealed*>(mark));
    if (next == 0) fail_counts();
    return next - 1;
  }

  /// Each word only rises, so this order of loads judges them rightly while they change.
  Counts counts() const {
    const u64 released = value_of(word_at(Geometry::kReleasedOffset));
    const u64 acknowledged = value_of(word_at(Geometry::kAcknowledgedOffset));
    const u64 last = committed();
    if (released > acknowledged || acknowledged > last + capacity() ||
        acknowledged == detail::Sealed::kMax ||
        last > value_of(word_at(Geometry::kAcknowledgedOffset)) + capacity()) {
      fail_counts();
    }
    // The reader may see a mark that is not yet durable, so a power cut can leave it ahead.
    return {std::max(last, acknowledged), acknowledged};
  }

  detail::MessageHead head_of(u64 number) const {
    const std::byte* const head = region_.data() + geometry_.head_offset(geometry_.slot_of(number));
    return *reinterpret_cast<const detail::MessageHead*>(head);
  }

  const std::byte* data_of(u64 number) const {
    return region_.data() + geometry_.data_offset(geometry_.slot_of(number));
  }

  bool is_whole(u64 number, detail::MessageHead head) const {
    if (head.size > message_size()) return false;
    const u64 sum = detail::checksum(data_of(number), head.size, detail::MessageHead::kFirstWord);
    return head.sum == detail::MessageHead::of(number, head.size, sum).sum;
  }

  [[noreturn]] void fail_message(u64 number) const {
    throw Error(Errc::damaged_queue, "Message " + std::to_string(number) + " of " +
                                         path().string() + " is damaged. Acknowledge it to go on");
  }

  Region region_;
  Geometry geometry_{};

 private:
  u64 value_of(const detail::Sealed* address) const {
    const detail::Sealed word{__atomic_load_n(&address->word, __ATOMIC_ACQUIRE)};
    if (!word.whole()) fail_counts();
    return word.value();
  }

  [[noreturn]] void fail_counts() const {
    throw Error(Errc::damaged_queue, path().string() + " has a damaged count of its messages");
  }
};

}  // namespace gpm
