// Copying between arrays on the GPU and a slot, by DMA.
#pragma once

#include "gpm/detail/link.cuh"
#include "gpm/detail/save_copy.cuh"
#include "gpm/detail/slot_pages.cuh"

namespace gpm::detail {

/// A slot that is not pinned yet is shared among threads, each of which pins a piece and copies it.
/// Given the cores, one that is only read goes through a `Relay` and stays unpinned.
/// Where pinning fails the copies still work, more slowly.
///
/// Segments are in order of offset. Copies come after the work that is on the link's lanes.
class Crossing {
 public:
  using Need = SlotPages::Need;

  /// One that is `idle` sleeps while it waits, and leaves its core to the program.
  Crossing(Link& link, const SaveFile& file, SlotPages& pages, u64 slot, bool idle)
      : link_(link), file_(file), pages_(pages), slot_(slot), idle_(idle) {}

  /// Whether the first `size` bytes are pinned. A small slot is pinned now.
  bool is_direct(u64 size, Need need) const {
    return size <= backend::threshold(SlotPages::kPiece) ? pages_.prepare(slot_, 0, size, need)
                                                         : pages_.is_pinned(slot_, 0, size);
  }

  /// Waits until the segments' bytes are durable in the slot.
  void to_slot(const std::vector<Segment>& from) {
    if (from.empty()) return;
    const auto copy = [&](const Segment& part, StreamHandle stream) {
      backend::copy(image() + part.offset, part.address, part.size, stream);
    };
    if (is_direct(end_of(from), Need::room_and_pin)) return in_lanes(from, copy);
    if (!in_threads(from, Need::room_and_pin, usable_cores(), copy)) {
      file_.region().persist(image() + from[0].offset, end_of(from) - from[0].offset);
    }
  }

  /// Does not wait. False if the slot cannot be pinned, and then it has done nothing.
  bool queue_to_slot(const Segment& from, StreamHandle stream) {
    const u64 end = from.offset + from.size;
    if (!pages_.prepare(slot_, from.offset, end, Need::room_and_pin)) return false;
    SlotPages::in_stretches(from.offset, end, batch(), [&](u64 at, u64 size) {
      backend::copy(image() + at, from.address + (at - from.offset), size, stream);
    });
    return true;
  }

  /// Does not wait. The slot must be pinned.
  void queue_from_slot(const Segment& to, StreamHandle stream) {
    SlotPages::in_stretches(
        to.offset, to.offset + to.size, SlotPages::kPiece, [&](u64 at, u64 size) {
          backend::copy(to.address + (at - to.offset), image() + at, size, stream);
        });
  }

  /// Waits.
  void from_slot(const std::vector<Segment>& to) {
    if (to.empty()) return;
    const auto copy = [&](const Segment& part, StreamHandle stream) {
      backend::copy(part.address, image() + part.offset, part.size, stream);
    };
    if (is_direct(end_of(to), Need::pin)) return in_lanes(to, copy);
    if (!Relay::has_cores()) return void(in_threads(to, Need::pin, kPinners, copy));
    link_.relay().send(link_.context(), image(), to[0].offset, end_of(to),
                       [&](u64 at, u64 size, const std::byte* buffer, StreamHandle stream) {
                         for_parts(to, at, size, [&](const Segment& part) {
                           backend::copy(part.address, buffer + (part.offset - at), part.size,
                                         stream);
                         });
                       });
  }

 private:
  /// The driver pins under a lock, so more threads than this only wait for each other.
  static constexpr u64 kPinners = 2;

  /// Long enough to hide the cost of a wait. Short enough that the program's own copies, which
  /// share the GPU's copy engine with ours, never queue for long.
  static u64 batch() { return backend::threshold(16 << 20); }

  static u64 end_of(const std::vector<Segment>& segments) {
    return segments.back().offset + segments.back().size;
  }
  std::byte* image() const { return file_.data(slot_); }

  /// Calls `use` with what each segment has of `size` bytes from `at`.
  template <class Use>
  static void for_parts(const std::vector<Segment>& segments, u64 at, u64 size, Use use) {
    for_segments_in(segments, at, size, [&](const Segment& segment) {
      const u64 begin = std::max(at, segment.offset);
      const u64 end = std::min(at + size, segment.offset + segment.size);
      use(Segment{segment.address + (begin - segment.offset), begin, end - begin});
    });
  }

  void wait_for(StreamHandle stream) const {
    idle_ ? backend::wait_idly(stream) : backend::wait(stream);
  }

  template <class Copy>
  void in_lanes(const std::vector<Segment>& segments, Copy copy) {
    u64 turn = 0;
    SlotPages::in_stretches(segments[0].offset, end_of(segments), batch(), [&](u64 at, u64 size) {
      const StreamHandle lane = link_.lane(turn++ % Link::kLanes);
      if (turn > Link::kLanes) wait_for(lane);
      for_parts(segments, at, size, [&](const Segment& part) { copy(part, lane); });
    });
    for (u64 i = 0; i < std::min(turn, Link::kLanes); ++i) wait_for(link_.lane(i));
  }

  /// Returns whether all could be pinned.
  template <class Copy>
  bool in_threads(const std::vector<Segment>& segments, Need need, u64 threads, Copy copy) {
    for (u64 i = 0; i < Link::kLanes; ++i) link_.lane(i);  // the threads must find them made
    const u64 first = segments[0].offset / SlotPages::kPiece, end = end_of(segments);
    std::atomic<bool> pinned = true;
    in_parallel(ceil_div(end, SlotPages::kPiece) - first, threads, [&](u64 index) {
      const backend::Scope scope(link_.context());
      const backend::BesideCaptures relaxed;
      const u64 at = (first + index) * SlotPages::kPiece;
      const u64 size = std::min(SlotPages::kPiece, end - at);
      if (!pages_.prepare(slot_, at, at + size, need)) pinned = false;
      const StreamHandle lane = link_.lane(index % Link::kLanes);
      for_parts(segments, at, size, [&](const Segment& part) { copy(part, lane); });
    });
    for (u64 i = 0; i < Link::kLanes; ++i) wait_for(link_.lane(i));
    return pinned;
  }

  Link& link_;
  const SaveFile& file_;
  SlotPages& pages_;
  u64 slot_;
  bool idle_;
};

}  // namespace gpm::detail
