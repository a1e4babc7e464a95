// The newest checkpoint of a group, kept on a disk as a file of one slot.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "gpm/checkpoint_file.cuh"
#include "gpm/detail/disk_file.hpp"

namespace gpm::detail {

/// A thread writes from a slot in the pool, which saves meanwhile leave alone. When it is free
/// again it takes the newest, so a slow disk skips steps.
class DiskCopy {
 public:
  /// Throws `Errc::mismatch` if the file is there and is another group's.
  DiskCopy(const Slots& slots, const std::filesystem::path& path)
      : slots_(slots), path_(std::filesystem::absolute(path)), directory_(path_.parent_path()) {
    if (path_.filename().string().size() > 248) {  // its draft's has 7 more
      throw Error(Errc::invalid_argument, "The name of a disk's copy has 248 bytes at most");
    }
    if (!directory_.contains(path_.filename())) return;
    if (const auto held = open().checkpoints(); !held.empty()) stored_ = held.front();
    sync_directory(path_.parent_path());  // a killed writer may have left its name unsynced
  }

  /// Lets a write that has begun end.
  ~DiskCopy() {
    if (!thread_.joinable()) return;
    change([&] { ending_ = true; });
    thread_.join();
  }

  const std::filesystem::path& path() const { return path_; }

  /// What the disk holds.
  std::optional<SlotInfo> stored() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return stored_;
  }

  /// The slot to fill next. It waits for the disk only if the group has just two.
  u64 spare() {
    std::unique_lock<std::mutex> lock(mutex_);
    if (slots_.count() == 2) changed_.wait(lock, [&] { return writing_ != slots_.spare(); });
    const u64 slot = slots_.spare(writing_);
    if (wanted_ && wanted_->slot == slot) wanted_.reset();
    return slot;
  }

  /// `info` is the newest in the pool, and whole.
  void offer(const SlotInfo& info) {
    change([&] { newest_ = wanted_ = info; });
    if (!thread_.joinable() && !backend::recording()) thread_ = std::thread([this] { serve(); });
  }

  /// Throws, once, what a write has failed with.
  void check() {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  /// Until the disk holds the last that was offered. After a failure it tries again.
  void wait() {
    check();
    std::unique_lock<std::mutex> lock(mutex_);
    if (!writing_ && newest_) wanted_ = newest_;
    changed_.notify_all();
    if (!thread_.joinable() && wanted_) write_wanted(lock);  // the emulator's record has one writer
    changed_.wait(lock, [&] { return !wanted_ && !writing_; });
    lock.unlock();
    check();
  }

  /// Copies the stored checkpoint's data into a withdrawn slot. Nothing may be being written.
  void read_into(std::byte* slot) const {
    const CheckpointFile file = open();
    const std::byte* const data = file.saved(stored_->slot, 0);
    in_parts_for_disk(slots_.capacity(),
                      [&](u64 at, u64 size) { std::memcpy(slot + at, data + at, size); });
    backend::saw_host_store(slot, slots_.capacity());
  }

  /// Waits until no write is going on or due, whatever became of them.
  void settle() {
    std::unique_lock<std::mutex> lock(mutex_);
    if (thread_.joinable()) changed_.wait(lock, [&] { return !wanted_ && !writing_; });
    wanted_.reset();
    newest_.reset();
  }

  void remove() {
    settle();
    if (directory_.contains(path_.filename())) directory_.remove(path_.filename());
    sync_directory(path_.parent_path());
    stored_.reset();
  }

 private:
  /// No lock covers the file, so another may have taken its place since it was last opened.
  CheckpointFile open() const {
    CheckpointFile file(directory_, path_.filename());
    const Description& own = Access::description(slots_.region());
    if (file.label() != own.label ||
        file.sizes() != std::vector<u64>(own.shape.begin() + 2, own.shape.end())) {
      throw Error(Errc::mismatch, path_.string() + " was saved from other buffers than these");
    }
    return file;
  }

  template <class Update>
  void change(Update update) {
    const std::lock_guard<std::mutex> lock(mutex_);
    update();
    changed_.notify_all();
  }

  void serve() {
    std::unique_lock<std::mutex> lock(mutex_);
    for (;;) {
      changed_.wait(lock, [&] { return wanted_ || ending_; });
      if (ending_) return;
      write_wanted(lock);
    }
  }

  void write_wanted(std::unique_lock<std::mutex>& lock) {
    SlotInfo info = *std::exchange(wanted_, std::nullopt);
    writing_ = info.slot;
    lock.unlock();
    std::exception_ptr failure;
    try {
      const std::vector<std::byte> head = slots_.head_of_copy(info);
      DiskDraft draft(path_, head.size() + round_up(slots_.capacity(), kPage));
      draft.fill([&](u64 at, u64 size, std::byte* part) {
        copy_overlap(part, at, size, head.data(), 0, head.size());
        copy_overlap(part, at, size, slots_.data(info.slot), head.size(), slots_.capacity());
      });
      draft.replace();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) {
      failure_ = failure;
    } else {
      if (newest_ && newest_->generation == info.generation) newest_.reset();
      info.slot = 0;
      stored_ = info;
    }
    writing_.reset();
    changed_.notify_all();
  }

  const Slots& slots_;
  std::filesystem::path path_;
  Pool directory_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<SlotInfo> stored_;
  std::optional<SlotInfo> newest_;  // offered, and not on the disk yet
  std::optional<SlotInfo> wanted_;  // the next to write
  std::optional<u64> writing_;
  std::exception_ptr failure_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace gpm::detail
