// Filling a slot of a save file from a program's arrays.
#pragma once

#include <optional>

#include "gpm/detail/crossing.cuh"
#include "gpm/detail/increments.cuh"

namespace gpm::detail {

/// How the GPU's arrays are read. They come first in the image, with no gaps but their padding.
struct SaveMethod {
  /// If not null, GPU memory for the image from `snapshot_begin` to the end of the GPU's arrays.
  /// Those arrays may be changed once `begin` has returned. The rest are read where they lie.
  std::byte* snapshot;
  u64 snapshot_begin;
  u64 in_background;  ///< the program runs meanwhile, so check that it leaves those others alone
  u64 only_changes;
};

/// A save is `begin`, on the thread that owns the arrays, and then `finish`, on any thread.
class Saver {
 public:
  /// All three must outlive it.
  Saver(SaveFile& file, SlotPages& pages, Link& link) : file_(file), pages_(pages), link_(link) {}

  ~Saver() {
    const backend::Scope scope(link_.context());
    increments_.reset();
    summers_.reset();
  }

  /// From now on these are the arrays, in order of offset.
  void bind(const std::vector<PlacedBuffer>& buffers) {
    const std::vector<Segment> on_gpu = segments_in(Memory::gpu, buffers);
    link_.adopt(on_gpu);
    const auto same_place = [](const Segment& a, const Segment& b) {
      return a.offset == b.offset && a.size == b.size;
    };
    if (!std::equal(on_gpu.begin(), on_gpu.end(), on_gpu_.begin(), on_gpu_.end(), same_place)) {
      const backend::Scope scope(link_.context());
      increments_.reset();
    }
    on_gpu_ = on_gpu;
    on_host_ = segments_in(Memory::host, buffers);
    gpu_end_ = on_gpu_.empty() ? 0 : end_of(on_gpu_.back());
    image_size_ = std::max(gpu_end_, on_host_.empty() ? 0 : end_of(on_host_.back()));
  }

  /// Withdraws the slot, queues the snapshot, and copies the host's arrays and the text.
  void begin(u64 slot, const std::byte* text, u64 text_size,
             const std::vector<StreamHandle>& streams, SaveMethod method) {
    record_ = {0, 0, 0, image_size_, 0, text_size, 0, {}, 0};
    if (!file_.fits(record_)) throw Error(Errc::invalid_argument, "The save outgrows its slot");
    slot_ = slot;
    method_ = method;
    steady_end_ = method.snapshot ? method.snapshot_begin : gpu_end_;
    snapshot_queued_ = false;
    written_ = SaveFile::kCommitBytes;
    const backend::Scope scope(link_.context());
    const StreamHandle stream = on_gpu_.empty() ? StreamHandle{} : Link::join(streams);
    Link::await_copies(on_host_);
    has_table_ = link_.has_room_for(on_gpu_.size());
    if (method.only_changes && !on_gpu_.empty()) {  // its kernels store to the slot
      method_.only_changes = has_table_ && pages_.prepare(slot, 0, gpu_end_, Need::room_and_pin);
    }
    withdraw();
    link_.draining_on_failure([&] {
      if (!on_gpu_.empty()) start_reading(stream);
      for (u64 i = 1; i < streams.size() && !on_gpu_.empty(); ++i) {
        backend::order(stream, streams[i]);
      }
      save_host_part(text);
    });
  }

  /// Queues the snapshot's whole copy now, if it can. Its memory is then free once the returned
  /// stream has ended.
  std::optional<StreamHandle> queue_snapshot() {
    const backend::Scope scope(link_.context());
    link_.draining_on_failure([&] {
      if (method_.only_changes) start_changes();
      snapshot_queued_ = method_.only_changes || crossing().queue_to_slot(snapshot(), link_.side());
    });
    return snapshot_queued_ ? std::optional(link_.side()) : std::nullopt;
  }

  /// Waits until the slot holds everything durably. False if an array that was read where it lies
  /// has changed since `begin`: the slot must then stay withdrawn.
  bool finish() {
    if (on_gpu_.empty()) return true;
    const backend::Scope scope(link_.context());
    const backend::BesideCaptures relaxed;
    return link_.draining_on_failure(
        [&] { return method_.only_changes ? finish_changes() : finish_copies(); });
  }

  /// After `finish`. `names` gives the generation, the step, the tag, and the id or 0.
  SaveRecord publish(const SaveRecord& names) {
    SaveRecord record = names;
    record.image_size = record_.image_size;
    record.image_sum = record_.image_sum;
    record.text_size = record_.text_size;
    record.text_sum = record_.text_sum;
    record = file_.publish(slot_, record);
    if (method_.only_changes) increments_->remember(record.sum);
    return record;
  }

  /// Starts to reserve and pin every slot, the next one first, for saves as large as the last.
  void prepare_slots() {
    std::vector<u64> slots;
    for (u64 i = 1; i <= file_.count(); ++i) slots.push_back((slot_ + i) % file_.count());
    pages_.start(slots, record_.size(), on_gpu_.empty() ? Need::room : Need::room_and_pin,
                 ceil_div(usable_cores(), 4));
  }

  /// The bytes that the last save wrote to the pool.
  u64 written() const { return written_; }

  /// The slot was found damaged, so none of it may be skipped.
  void distrust(u64 slot) {
    if (increments_) increments_->forget(slot);
  }

 private:
  using Need = SlotPages::Need;

  /// A copy costs microseconds, so in a blocking save a kernel stores the arrays at the end that
  /// are smaller than this, and all of a state whose arrays are only a few times larger.
  static constexpr u64 kWorthACopy = 256 << 10;

  struct Summers {
    Summer steady, snapshot;
  };

  static u64 end_of(const Segment& segment) {
    return round_up(segment.offset + segment.size, sizeof(Chunk));
  }
  std::byte* image() const { return file_.data(slot_); }
  Segment snapshot() const { return {method_.snapshot, steady_end_, gpu_end_ - steady_end_}; }
  Crossing crossing() const { return {link_, file_, pages_, slot_, method_.in_background != 0}; }

  void withdraw() {
    if (method_.only_changes) {
      if (!increments_) increments_.emplace(file_.region(), file_.count(), on_gpu_);
      u64 held = 0;
      for (const SaveInfo& info : file_.published()) {
        if (info.slot == slot_) held = info.record.sum;
      }
      increments_->begin(slot_, image(), held);
    }
    file_.withdraw(slot_);
  }

  /// What it queues on `stream` comes before the program's next work there.
  void start_reading(StreamHandle stream) {
    copies_end_ = steady_end_;
    const auto order_ours = [&] {
      for (u64 i = 0; i <= Link::kLanes; ++i) backend::order(stream, link_.lane(i));
    };
    if (!has_table_) return order_ours();
    table_ = link_.upload(on_gpu_);
    if (!summers_) summers_.emplace();
    summers_->steady.reset();
    summers_->snapshot.reset();
    const Piece steady{image(), 0, steady_end_};
    if (method_.in_background) {
      if (steady_end_ != 0) summers_->steady.start<Pass::sum_buffers>(table_, steady, stream);
      if (steady_end_ != gpu_end_) {
        const Piece packed{method_.snapshot, steady_end_, gpu_end_};
        summers_->snapshot.start<Pass::pack>(table_, packed, stream);
      }
      return order_ours();
    }
    order_ours();
    if (method_.only_changes) return;
    if (const u64 begin = begin_of_stores(); begin != gpu_end_) {
      if (crossing().is_direct(gpu_end_, Need::room_and_pin)) copies_end_ = begin;
    }
    Summer& summer = summers_->steady;
    if (copies_end_ != gpu_end_) {
      const Piece stored{image() + copies_end_, copies_end_, gpu_end_};
      summer.start<Pass::pack_to_pool>(table_, stored, link_.side());
    }
    if (copies_end_ != 0) {
      summer.start<Pass::sum_buffers>(table_, {image(), 0, copies_end_}, link_.side());
    }
  }

  u64 begin_of_stores() const {
    if (gpu_end_ < backend::threshold(8 * std::max<u64>(on_gpu_.size(), 8) * kWorthACopy)) return 0;
    const auto last_large = std::find_if(on_gpu_.rbegin(), on_gpu_.rend(), [](const Segment& it) {
      return it.size >= backend::threshold(kWorthACopy);
    });
    return last_large == on_gpu_.rend() ? 0 : end_of(*last_large);
  }

  bool finish_copies() {
    const auto is_copied = [&](const Segment& segment) { return segment.offset < copies_end_; };
    const std::vector<Segment> steady(
        on_gpu_.begin(), std::partition_point(on_gpu_.begin(), on_gpu_.end(), is_copied));
    crossing().to_slot(steady);
    zero_padding(steady);
    // The arrays were summed before they were read. If they still have that sum, so has the copy.
    const bool checks = method_.in_background && !steady.empty();
    if (checks) {
      link_.summer().reset();
      link_.summer().start<Pass::sum_buffers>(table_, {image(), 0, steady_end_}, link_.side());
    }
    if (steady_end_ != gpu_end_ && !snapshot_queued_) crossing().to_slot({snapshot()});
    wait_for_side();
    written_ += gpu_end_;
    if (!has_table_) {
      record_.image_sum += sum_on_host({{nullptr, 0, gpu_end_}}, image());
      return true;
    }
    const u64 steady_sum = summers_->steady.take();
    record_.image_sum += steady_sum + summers_->snapshot.take() + sum_of_padding(on_gpu_);
    return !checks || link_.summer().take() == steady_sum;
  }

  void start_changes() {
    increments_->start_on_gpu(table_.segments, {method_.snapshot, 0, gpu_end_}, image(),
                              link_.side());
  }

  bool finish_changes() {
    if (!snapshot_queued_) start_changes();
    wait_for_side();
    const Share share = increments_->gpu_share();
    record_.image_sum += share.sum + sum_of_padding(on_gpu_);
    written_ += share.written;
    return true;
  }

  void wait_for_side() {
    method_.in_background ? backend::wait_idly(link_.side()) : backend::wait(link_.side());
  }

  void save_host_part(const std::byte* text) {
    pages_.prepare(slot_, gpu_end_, record_.size(), Need::room);
    if (method_.only_changes) {
      const Share share = increments_->save_on_host(on_host_);
      const Segment of_text{const_cast<std::byte*>(text), image_size_, record_.text_size};
      record_.image_sum += share.sum;
      written_ += share.written + increments_->save_on_host({of_text}).written;
    } else {
      record_.image_sum += pack_on_host(on_host_, image());
      file_.region().write(image() + image_size_, text, record_.text_size);
      file_.region().persist(image() + gpu_end_, record_.size() - gpu_end_);
      for (const Segment& segment : on_host_) written_ += segment.size;
      written_ += record_.text_size;
    }
    written_ += zero_padding(on_host_);
    record_.image_sum += sum_of_padding(on_host_);
    record_.text_sum = sum_on_host({{nullptr, 0, record_.text_size}}, text);
  }

  /// Returns the bytes written. A slot that holds the same arrays as before needs none.
  u64 zero_padding(const std::vector<Segment>& segments) {
    static constexpr std::byte kZeros[sizeof(Chunk)] = {};
    u64 written = 0;
    for (const Segment& segment : segments) {
      std::byte* const padding = image() + segment.offset + segment.size;
      const u64 size = image() + end_of(segment) - padding;
      if (size == 0 || (method_.only_changes && increments_->known() &&
                        std::memcmp(padding, kZeros, size) == 0)) {
        continue;
      }
      file_.region().write(padding, kZeros, size);
      file_.region().persist(padding, size);
      written += size;
    }
    return written;
  }

  /// A pass over buffers leaves out the words that hold none of their bytes.
  static u64 sum_of_padding(const std::vector<Segment>& segments) {
    u64 sum = 0;
    for (const Segment& segment : segments) {
      const u64 word = ceil_div(segment.offset + segment.size, 8);
      if (8 * word < end_of(segment)) sum += checksum_term(0, word);
    }
    return sum;
  }

  SaveFile& file_;
  SlotPages& pages_;
  Link& link_;
  std::vector<Segment> on_gpu_, on_host_;
  u64 gpu_end_ = 0, image_size_ = 0;
  std::optional<Summers> summers_;
  std::optional<Increments> increments_;

  // Of the save that has begun:
  u64 slot_ = 0, steady_end_ = 0, written_ = 0;
  u64 copies_end_ = 0;  // the arrays before it are copied from where they lie
  SaveMethod method_{};
  SaveRecord record_{};
  SegmentTable table_{};
  bool has_table_ = false;  // or else no kernel can run, and the CPU sums what has arrived
  bool snapshot_queued_ = false;
};

}  // namespace gpm::detail
