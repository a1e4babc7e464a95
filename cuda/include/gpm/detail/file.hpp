// The system calls under a region.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "gpm/detail/lingering.hpp"
#include "gpm/detail/parallel.hpp"
#include "gpm/error.hpp"

namespace gpm::detail {

constexpr u64 kPage = 4096;
constexpr u64 kHugePage = 2 << 20;
/// Only fsdax grants this: a page's place in its file is durable before it can be written.
constexpr int kMapSync = MAP_SHARED_VALIDATE | MAP_SYNC;
/// Before a name, it tells the emulator's record that this is another file than the last so named.
constexpr char kReplaces[] = "/";

[[noreturn]] inline void fail_system(const char* doing, const std::filesystem::path& path,
                                     int number = errno) {
  const Errc code = number == ENOENT                      ? Errc::not_found
                    : number == EEXIST                    ? Errc::exists
                    : number == ENOSPC || number == EFBIG ? Errc::no_space
                                                          : Errc::io;
  throw Error(code,
              std::string("Cannot ") + doing + " " + path.string() + ": " + std::strerror(number));
}

[[noreturn]] inline void fail_busy(const std::filesystem::path& path, const char* more = "") {
  throw Error(Errc::busy,
              path.string() + " is open in another writer; close that one first" + more);
}

/// Whether a call failed only because this file system lacks it, as network and FUSE ones may.
inline bool is_unsupported(int number) {
  return number == EINVAL || number == ENOSYS || number == EOPNOTSUPP || number == ENOLCK;
}

class File {
 public:
  File(const std::filesystem::path& path, int flags)
      : descriptor_(::open(path.c_str(), O_CLOEXEC | flags, 0666)) {
    if (descriptor_ < 0) fail_system("open", path);
  }
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  /// Open to write, with the lock that makes its owner the only writer. It waits for the lock of
  /// a writer that has ended.
  static File locked(const std::filesystem::path& path, int flags = 0) {
    File file(path, O_RDWR | flags);
    const auto patience = [&] { return patience_for_flock(file.descriptor_); };
    const bool taken = keep_trying([&] { return file.try_lock(path); }, patience);
    if (!taken && patience() == kForEndedHolder) {
      fail_busy(path, ". If it was killed, end its forked children, such as a data loader's");
    }
    if (!taken || !file.is_at(path)) fail_busy(path);
    return file;
  }

  /// For a file that is never pinned. Where the file system has no locks it goes without.
  static File locked_if_possible(const std::filesystem::path& path, int flags) {
    File file(path, O_RDWR | flags);
    if (::flock(file.descriptor_, LOCK_EX | LOCK_NB) != 0 && is_unsupported(errno)) return file;
    if (!file.try_lock(path) || !file.is_at(path)) fail_busy(path);
    return file;
  }

  int descriptor() const { return descriptor_; }
  bool writable() const { return (::fcntl(descriptor_, F_GETFL) & O_ACCMODE) != O_RDONLY; }

 private:
  bool try_lock(const std::filesystem::path& path) const {
    if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) fail_system("lock", path);
    return false;
  }

  /// The last holder of the lock may have removed or renamed the file after we opened it.
  bool is_at(const std::filesystem::path& path) const {
    struct stat ours, named;
    return ::fstat(descriptor_, &ours) == 0 && ::stat(path.c_str(), &named) == 0 &&
           ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
  }

  int descriptor_;
};

struct Unmapper {
  u64 size;
  void operator()(std::byte* address) const { ::munmap(address, size); }
};
using Mapping = std::unique_ptr<std::byte[], Unmapper>;

/// Maps at a 2 MiB boundary, without which the file's huge pages are mapped as small ones.
inline Mapping map(const File& file, u64 size, const std::filesystem::path& path,
                   int flags = MAP_SHARED, u64 offset = 0, u64 alignment = kHugePage) {
  alignment = std::max(alignment, kHugePage);
  const u64 reserved = round_up(size, alignment) + alignment;
  void* room = ::mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) fail_system("map", path);
  const u64 skipped =
      round_up(reinterpret_cast<u64>(room), alignment) - reinterpret_cast<u64>(room);
  if (skipped != 0) ::munmap(room, skipped);
  Mapping mapping(static_cast<std::byte*>(room) + skipped, Unmapper{reserved - skipped});
  const int protection = file.writable() ? PROT_READ | PROT_WRITE : PROT_READ;
  if (::mmap(mapping.get(), size, protection, flags | MAP_FIXED, file.descriptor(), offset) ==
      MAP_FAILED) {
    if (flags == kMapSync && errno == EOPNOTSUPP) {
      throw Error(Errc::durability,
                  path.string() + " is not a DAX file; copy it within the pool, and use the copy");
    }
    // A FUSE mount that bypasses the page cache grants only private mappings.
    if (errno == ENODEV && flags == MAP_SHARED && !file.writable()) {
      return map(file, size, path, MAP_PRIVATE, offset, alignment);
    }
    fail_system("map", path);
  }
  return mapping;
}

/// Proves that files in a directory are mapped straight to persistent memory. Mount options do not.
inline bool has_dax(const std::filesystem::path& directory) {
  const File file(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (file.descriptor() < 0) return false;
  void* const page = ::mmap(nullptr, kPage, PROT_READ | PROT_WRITE, kMapSync, file.descriptor(), 0);
  return page != MAP_FAILED && ::munmap(page, kPage) == 0;
}

/// Gives bytes `begin` to `end` of a file their pages now: a tmpfs that fills up later would be a
/// SIGBUS. `mapping` is where the file starts.
///
/// Huge pages are pinned ten times faster. MADV_COLLAPSE (Linux 6.1) makes one from any 2 MiB that
/// holds a page, whatever the mount's policy. Where it fails the file simply has small pages.
/// On fsdax huge pages come from long extents, which those single pages would break up.
inline void reserve(const File& file, std::byte* mapping, u64 begin, u64 end,
                    const std::filesystem::path& path, bool dax, u64 threads = 1) {
  constexpr int kMadviseCollapse = 25;
  constexpr u64 kAtOnce = 32;  // each call drains a list of every core's, under one lock
  const u64 first = ceil_div(begin, kHugePage), last = std::max(first, dax ? 0 : end / kHugePage);
  in_parallel(ceil_div(last - first, kAtOnce), threads, [&](u64 index) {
    const u64 from = first + index * kAtOnce, to = std::min(from + kAtOnce, last);
    for (u64 page = from; page < to; ++page) {
      if (::fallocate(file.descriptor(), 0, page * kHugePage, kPage) != 0) return;
    }
    ::madvise(mapping + from * kHugePage, (to - from) * kHugePage, kMadviseCollapse);
  });
  int number = EINTR;  // a tmpfs gives up at any signal
  while (number == EINTR) number = ::posix_fallocate(file.descriptor(), begin, end - begin);
  if (number != 0) fail_system("reserve room for", path, number);
}

/// A file system that cannot sync a directory has made its names as durable as it ever will.
inline void sync_directory(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) fail_system("open", path);
  const int number = ::fsync(descriptor) == 0 ? 0 : errno;
  ::close(descriptor);
  if (number != 0 && !is_unsupported(number)) fail_system("sync", path, number);
}

}  // namespace gpm::detail
