// Copying to the GPU from memory that is not pinned, through a few small buffers that are.
#pragma once

#include <sys/mman.h>

#include <cstdlib>

#include "gpm/detail/image.cuh"

namespace gpm::detail {

/// The driver pins under one lock, more slowly than the link carries and while the program's own
/// calls wait. Enough cores that copy into pinned buffers do better.
class Relay {
 public:
  static bool has_cores() { return backend::kEmulated || usable_cores() >= kThreads; }

  Relay() {
    for (SideStream& stream : streams_) stream.reset(backend::create_stream());
    const u64 size = 2 * kThreads * stretch_;
    buffers_.reset(static_cast<std::byte*>(std::aligned_alloc(stretch_, size)));
    if (!buffers_) throw std::bad_alloc();
    ::madvise(buffers_.get(), size, MADV_HUGEPAGE);  // which are pinned ten times faster
    try {
      backend::pin(buffers_.get(), size);
    } catch (const Error& error) {  // on a full GPU the copies still work, more slowly
      if (error.code() != Errc::out_of_device_memory && error.code() != Errc::cannot_pin) throw;
      is_pinned_ = false;
    }
  }

  Relay(const Relay&) = delete;
  ~Relay() {
    if (is_pinned_) backend::unpin(buffers_.get());
  }

  /// Calls `copy(at, size, buffer, stream)` once each stretch of `image` from `begin` to `end` is
  /// in a buffer, to queue its copies to the GPU. Waits.
  template <class Copy>
  void send(const backend::Context& context, const std::byte* image, u64 begin, u64 end,
            Copy copy) {
    std::atomic<u64> next = begin;
    in_parallel(kThreads, backend::interleaving() ? 1 : kThreads, [&](u64 thread) {
      const backend::Scope scope(context);
      const backend::BesideCaptures relaxed;
      // A thread fills one of its two buffers while the other crosses the link.
      for (u64 turn = 0, at; (at = next.fetch_add(stretch_)) < end; turn ^= 1) {
        const StreamHandle stream = streams_[2 * thread + turn].get();
        std::byte* const buffer = buffers_.get() + (2 * thread + turn) * stretch_;
        const u64 size = std::min(stretch_, end - at);
        backend::wait(stream);
        std::memcpy(buffer, image + at, size);
        copy(at, size, buffer, stream);
      }
    });
    drain();
  }

  void drain() {
    for (const SideStream& stream : streams_) backend::wait(stream.get());
  }

 private:
  static constexpr u64 kThreads = 8;

  u64 stretch_ = backend::threshold(2 << 20);
  std::unique_ptr<std::byte, decltype(&std::free)> buffers_{nullptr, &std::free};
  bool is_pinned_ = true;
  SideStream streams_[2 * kThreads];
};

}  // namespace gpm::detail
