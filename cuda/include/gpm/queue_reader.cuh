#pragma once

#include <chrono>
#include <optional>
#include <thread>

#include "gpm/queue_file.cuh"

namespace gpm {

/// Its bytes are in the pool, and stay there until it is acknowledged or its reader is closed.
struct Message {
  u64 number;
  const std::byte* data;
  u64 size;
};

/// Whether a message's checksum is compared, which one core does far slower than a GPU writes.
enum class Verify : bool { no, yes };

/// A queue's one reader, which needs no GPU. It starts after the last acknowledged message.
class QueueReader : public QueueFile {
 public:
  /// Throws `Errc::busy` while another reader has the queue open.
  QueueReader(const Pool& pool, const std::string& name)
      : QueueFile(detail::Access::open_beside_writer(pool, name, detail::Kind::queue)),
        known_(counts()),
        read_(known_.acknowledged) {
    release();  // the last reader may have been killed before it did
  }

  /// The next message, or none if `timeout` seconds pass first. It spins at first, then sleeps.
  /// A damaged one is `Errc::damaged_queue`, again and again until it is acknowledged.
  std::optional<Message> read(double timeout = 0, Verify verify = Verify::yes) {
    if (!await(read_ + 1, timeout)) return std::nullopt;
    const u64 number = read_ + 1;
    const detail::MessageHead head = head_of(number);
    if (verify == Verify::yes ? !is_whole(number, head) : head.size > message_size()) {
      fail_message(number);
    }
    read_ = number;
    return Message{number, data_of(number), head.size};
  }

  /// Durably gives up the messages up to `number`, whether or not they were read.
  void acknowledge(u64 number) {
    if (number <= known_.acknowledged) return;
    if (!has(number)) {
      throw Error(Errc::invalid_argument,
                  path().string() + " has no message " + std::to_string(number) + " yet");
    }
    detail::Access::seal(region_, word_at(Geometry::kAcknowledgedOffset), number);
    known_.acknowledged = number;
    read_ = std::max(read_, number);
    release();
  }

 private:
  /// Lets kernels reuse the slots. Had they seen an acknowledgement that a power cut then lost,
  /// they would have overwritten a message that is still to be read.
  void release() {
    detail::Access::seal(region_, word_at(Geometry::kReleasedOffset), known_.acknowledged);
  }

  bool has(u64 number) {
    if (number <= known_.appended) return true;
    if (committed() >= number) known_.appended = appended();
    return number <= known_.appended;
  }

  bool await(u64 number, double timeout) {
    using Clock = std::chrono::steady_clock;
    using Seconds = std::chrono::duration<double>;
    constexpr Seconds kSpin{200e-6}, kLongestSleep{1e-3};
    if (has(number)) return true;
    for (const Clock::time_point began = Clock::now();;) {
      const bool ran = detail::backend::interleaving() && detail::backend::run_device_briefly();
      if (has(number)) return true;
      const Seconds waited = Clock::now() - began;
      if (!(waited.count() < timeout)) return false;
      if (waited > kSpin && !ran) std::this_thread::sleep_for(std::min(waited / 8, kLongestSleep));
    }
  }

  Counts known_;
  u64 read_;  // the last message that `read` gave
};

}  // namespace gpm
