// What saving and restoring a `libgpm.Checkpoint` share: its arrays' context, a table of them in
// GPU memory, and streams that take turns on the link.
#pragma once

#include <optional>

#include "gpm/detail/relay.cuh"

namespace gpm::detail {

/// An array's bytes, and where they lie in an image.
struct PlacedBuffer {
  Segment segment;
  Memory memory;
};

/// Those of one kind of memory that are not empty.
inline std::vector<Segment> segments_in(Memory memory, const std::vector<PlacedBuffer>& buffers) {
  std::vector<Segment> segments;
  for (const PlacedBuffer& buffer : buffers) {
    if (buffer.memory == memory && buffer.segment.size != 0) segments.push_back(buffer.segment);
  }
  return segments;
}

/// Segments in GPU memory, for kernels.
struct SegmentTable {
  const Segment* segments;
  u32 count;
};

/// Runs a few passes, and adds up their checksums.
class Summer {
 public:
  Summer()
      : most_blocks_(8 * backend::multiprocessors()),
        reports_(pinned_array<Report>(kMostPasses * most_blocks_)) {}

  /// Does not wait.
  template <Pass pass>
  void start(SegmentTable table, Piece piece, StreamHandle stream) {
    const u64 wanted = ceil_div(piece.end - piece.begin, 4 * kSweepThreads * sizeof(Chunk));
    const u32 blocks = std::clamp<u64>(
        wanted, 1, pass == Pass::pack_to_pool ? std::min(kLinkBlocks, most_blocks_) : most_blocks_);
    if (blocks_ + blocks > kMostPasses * most_blocks_) throw std::logic_error("Too many passes");
    backend::launch(sweep_kernel<pass>, blocks, kSweepThreads, stream, table.segments, table.count,
                    piece, reports_.get() + blocks_, u64{0});
    blocks_ += blocks;
  }

  /// The sum of the passes since the last call, which must have been waited for.
  u64 take() {
    u64 sum = 0;
    for (; blocks_ > 0; --blocks_) sum += reports_[blocks_ - 1].sum;
    return sum;
  }

  /// Leaves out the passes so far, which must have been waited for.
  void reset() { blocks_ = 0; }

 private:
  static constexpr u32 kMostPasses = 3;

  u32 most_blocks_, blocks_ = 0;
  PinnedArray<Report> reports_;
};

/// It keeps no GPU memory of its own. The caller lends it a little, for the table.
class Link {
 public:
  /// While one lane's copies cross the link, the next one's are queued.
  static constexpr u64 kLanes = 4;

  ~Link() {
    if (releasing_.valid()) releasing_.wait();
    const backend::Scope scope(context_);
    streams_.clear();
    summer_.reset();
    relay_.reset();
  }

  const backend::Context& context() const { return context_; }

  /// Takes the context of these arrays, and refuses those of a second GPU.
  void adopt(const std::vector<Segment>& on_gpu) {
    for (u64 i = 0; i < on_gpu.size(); ++i) {
      const bool is_known = i < uploaded_.size() && uploaded_[i].address == on_gpu[i].address;
      if (!is_known) backend::adopt_context_of(on_gpu[i].address, context_);
    }
  }

  /// Until no copy to or from these host arrays is under way. Only pinned memory can have one, on
  /// any stream, and nothing says which.
  static void await_copies(const std::vector<Segment>& on_host) {
    std::vector<void*> waited;
    for (const Segment& segment : on_host) {
      const backend::Context context = backend::context_that_pinned(segment.address);
      if (!context.handle || std::count(waited.begin(), waited.end(), context.handle)) continue;
      const backend::Scope scope(context);
      backend::wait_for_all();
      waited.push_back(context.handle);
    }
  }

  static void refuse_capture(const std::vector<StreamHandle>& streams) {
    for (const StreamHandle stream : streams) {
      if (backend::is_capturing(stream)) {
        throw Error(Errc::invalid_argument,
                    "A CUDA graph cannot hold a save or a restore. Make it outside the capture");
      }
    }
  }

  /// Returns the first of the arrays' streams, which now follows the others.
  static StreamHandle join(const std::vector<StreamHandle>& streams) {
    refuse_capture(streams);
    for (u64 i = 1; i < streams.size(); ++i) backend::order(streams[i], streams[0]);
    return streams.at(0);
  }

  /// Nothing else may be using the memory. With a size of 0 it has none.
  void lend(std::byte* address, u64 size) {
    lent_ = address;
    lent_size_ = size;
    uploaded_.clear();
  }

  bool has_room_for(u64 count) const { return lent_size_ >= count * sizeof(Segment); }

  /// No work may be using the table before. Waits only for its own copy.
  SegmentTable upload(const std::vector<Segment>& segments) {
    const u64 size = segments.size() * sizeof(Segment);
    if (segments.size() != uploaded_.size() || std::memcmp(&segments[0], &uploaded_[0], size)) {
      uploaded_.clear();
      backend::copy(lent_, segments.data(), size, side());
      backend::wait(side());
      uploaded_ = segments;
    }
    return {reinterpret_cast<const Segment*>(lent_), static_cast<u32>(segments.size())};
  }

  /// A stream for copies.
  StreamHandle lane(u64 index) {
    while (streams_.size() <= index) streams_.emplace_back(backend::create_stream());
    return streams_[index].get();
  }
  /// A stream for kernels beside those.
  StreamHandle side() { return lane(kLanes); }
  Summer& summer() { return summer_ ? *summer_ : summer_.emplace(); }
  Relay& relay() { return relay_ ? *relay_ : relay_.emplace(); }

  /// Waits for all of its streams.
  void drain() {
    for (const SideStream& stream : streams_) backend::wait(stream.get());
    if (relay_) relay_->drain();
  }

  /// Freeing takes a millisecond or more, so this leaves it to a thread. That waits for the work
  /// that is now on `user`.
  void release_soon(std::vector<DeviceArray<std::byte>> memory, StreamHandle user) {
    backend::order(user, side());
    releasing_ = std::async(std::launch::async,
                            [this, after = side(), memory = std::move(memory)]() mutable {
                              const backend::Scope scope(context_);
                              const backend::BesideCaptures relaxed;
                              backend::wait_idly(after);
                              memory.clear();
                            });
  }

  /// If `work` throws, nothing that it queued on our streams outlives the call.
  template <class Work>
  auto draining_on_failure(Work work) {
    try {
      return work();
    } catch (...) {
      drain();
      throw;
    }
  }

 private:
  backend::Context context_{};
  std::vector<SideStream> streams_;
  std::optional<Summer> summer_;
  std::optional<Relay> relay_;
  std::byte* lent_ = nullptr;
  u64 lent_size_ = 0;
  std::vector<Segment> uploaded_;
  std::future<void> releasing_;
};

}  // namespace gpm::detail
