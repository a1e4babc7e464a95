// Where a region's bytes are: a file in a directory, or an extent of a device.
#pragma once

#include <cstdio>

#include "gpm/pool.hpp"

namespace gpm::detail {

/// A queue's reader changes its file beside the writer, under a lock of its own.
enum class Opens { to_read, to_write, beside_writer };

struct Storage {
  File file;  ///< holds the writer's lock
  Mapping mapping;
  u64 size;
  std::string recorded_as;  ///< by the emulator

  static Storage open(const Pool& pool, const std::string& name, Opens opens) {
    const std::filesystem::path path = pool.path_of(name);
    const bool to_write = opens == Opens::to_write;
    const int flags = opens == Opens::to_read ? O_RDONLY : O_RDWR;
    const auto lock_as_reader = [&](const File& file, u64 offset) {
      if (opens != Opens::beside_writer || readers_range(file, path, offset).lock_soon()) return;
      throw Error(Errc::busy, path.string() + " is open in another reader; close that one first");
    };
    if (!pool.device_) {
      File file = to_write ? File::locked(path) : File(path, flags);
      lock_as_reader(file, 0);
      const off_t size = ::lseek(file.descriptor(), 0, SEEK_END);
      if (size < 0) fail_system("open", path);
      if (size == 0) throw Error(Errc::empty_file, path.string() + " is empty");
      return of_file(pool, name, std::move(file), size);
    }
    const Table table = pool.table(flags);
    const TableEntry* const entry = table.find(pool.lease_, name);
    if (entry == nullptr) fail_system("open", path, ENOENT);
    File file(pool.device_->path, flags);
    if (to_write && !table.lock_soon(file, *entry)) fail_busy(path);
    lock_as_reader(file, entry->offset);
    return of_extent(*pool.device_, std::move(file), entry->offset, entry->size);
  }

  static Storage of_file(const Pool& pool, const std::string& name, File file, u64 size) {
    const bool dax = pool.kind() == PoolKind::fsdax && file.writable();
    Mapping mapping = map(file, size, pool.path_of(name), dax ? kMapSync : MAP_SHARED);
    return {std::move(file), std::move(mapping), size, name};
  }

  static Storage of_extent(const DaxDevice& device, File file, u64 offset, u64 size) {
    Mapping mapping = device.map(file, offset, size);
    return {std::move(file), std::move(mapping), size, device.name_at(offset)};
  }
};

/// Whether a new region is to take the place of one of its name, whose lock the caller holds.
enum class Replaces : bool { no, yes };

/// Room for a region that has no name yet. Unless it is published, it leaves nothing behind.
class Draft {
 public:
  /// Of the payload, the first `reserved` bytes get their pages now. The rest is left to its owner.
  Draft(const Pool& pool, const std::string& name, const Description& description, u64 reserved,
        Replaces replaces)
      : pool_(pool),
        name_(name),
        path_(pool.path_of(name)),
        replaces_(replaces == Replaces::yes),
        payload_(description.size),
        size_(payload_offset(description) + payload_),
        reserved_(reserved) {}
  Draft(const Draft&) = delete;
  ~Draft() {
    if (lock_) ::unlink(draft_path().c_str());
  }

  Storage take() { return pool_.device_ ? take_extent() : take_file(); }
  bool holds_old_data() const { return pool_.device_.has_value(); }

  /// Gives it its name, atomically.
  void publish(const void* mapping) {
    if (pool_.device_) {
      Table table = pool_.table(O_RDWR);
      TableEntry* const old = table.find(pool_.lease_, name_);
      if (old != nullptr && !replaces_) fail_system("create", path_, EEXIST);
      table.publish(pool_.lease_, name_, offset_, size_);
      if (old != nullptr) table.withdraw(*old);
      return backend::saw_named(mapping);
    }
    if (dax() && ::fsync(lock_->descriptor()) != 0) fail_system("sync", path_);
    rename_file();
    lock_.reset();
    backend::saw_named(mapping);
    sync_directory(pool_.path());
  }

 private:
  bool dax() const { return pool_.kind() == PoolKind::fsdax; }
  std::filesystem::path draft_path() const { return pool_.path() / ("." + name_ + ".draft"); }

  void rename_file() const {
    const std::filesystem::path draft = draft_path();
    if (!replaces_) {
      if (::renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) == 0) {
        return;
      }
      if (!is_unsupported(errno)) fail_system("create", path_);
      // The draft's lock keeps other creators of this name out.
      if (pool_.contains(name_)) fail_system("create", path_, EEXIST);
    }
    if (::rename(draft.c_str(), path_.c_str()) != 0) fail_system("create", path_);
  }

  Storage take_file() {
    lock_.emplace(File::locked(draft_path(), O_CREAT));
    // Another creator may have finished before we took the lock.
    if (!replaces_ && pool_.contains(name_)) fail_system("create", path_, EEXIST);
    if (::ftruncate(lock_->descriptor(), 0) != 0) fail_system("create", path_);
    if (reserved_ > pool_.free_bytes() || payload_ > Header::kMaxSize) fail_no_space();
    if (::ftruncate(lock_->descriptor(), size_) != 0) fail_system("create", path_);
    File file(::fcntl(lock_->descriptor(), F_DUPFD_CLOEXEC, 0));
    if (file.descriptor() < 0) fail_system("create", path_);
    Storage storage = Storage::of_file(pool_, name_, std::move(file), size_);
    if (replaces_) storage.recorded_as = kReplaces + name_;
    const u64 end = size_ - payload_ + reserved_;
    reserve(storage.file, storage.mapping.get(), 0, end, path_, dax(), threads_for(end));
    return storage;
  }

  Storage take_extent() {
    if (payload_ > Header::kMaxSize) fail_no_space();
    File file(pool_.device_->path, O_RDWR);
    const std::optional<u64> offset = pool_.table(O_RDWR).claim(file, size_);
    if (!offset) fail_no_space();
    return Storage::of_extent(*pool_.device_, std::move(file), offset_ = *offset, size_);
  }

  [[noreturn]] void fail_no_space() const {
    const u64 free = pool_.free_bytes();
    throw Error(Errc::no_space, "The pool " + pool_.path().string() + " has " +
                                    std::to_string(free >> 20) + " MiB free, and " + name_ +
                                    " needs " + std::to_string(payload_ >> 20) + " MiB" +
                                    (pool_.device_ ? " in one piece" : ""));
  }

  Pool pool_;
  std::string name_;
  std::filesystem::path path_;
  bool replaces_;
  u64 payload_, size_, reserved_, offset_ = 0;
  std::optional<File> lock_;  // on a draft file, which is removed while this still holds it
};

}  // namespace gpm::detail
