// A devdax device, or a plain file in its place. A device can be mapped and locked, and no more:
// it takes no read, write, msync or fsync.
#pragma once

#include <optional>

#include "gpm/detail/file.hpp"
#include "gpm/detail/sysfs.hpp"

namespace gpm::detail {

struct DaxDevice {
  std::filesystem::path path;
  std::filesystem::path node;  ///< in sysfs; empty for a plain file
  u64 size;
  u64 alignment;  ///< of every mapping's address, offset and length

  /// Opens nothing, since that alone sets some other devices going.
  static std::optional<DaxDevice> at(const std::filesystem::path& path) {
    struct stat status;
    if (::stat(path.c_str(), &status) != 0) return std::nullopt;
    if (!S_ISCHR(status.st_mode) && !S_ISREG(status.st_mode)) return std::nullopt;
    const std::filesystem::path node = sysfs_node("char", status.st_rdev);
    if (!node.empty() && resolved(node / "subsystem").filename() == "dax") {
      const u64 size = std::strtoull(first_line(node / "size").c_str(), nullptr, 0);
      const u64 alignment = std::strtoull(inherited(node, "align").c_str(), nullptr, 0);
      if (alignment < kPage) throw Error(Errc::io, "sysfs gives no alignment for " + path.string());
      return DaxDevice{path, node, size / alignment * alignment, alignment};
    }
    if (!S_ISREG(status.st_mode)) return std::nullopt;
    const u64 page = ::sysconf(_SC_PAGESIZE);
    return DaxDevice{path, {}, status.st_size / page * page, page};
  }

  Mapping map(const File& file, u64 offset, u64 length) const {
    return detail::map(file, round_up(length, alignment), path, MAP_SHARED, offset, alignment);
  }

  /// What the emulator's record calls a mapping.
  std::string name_at(u64 offset) const {
    return path.filename().string() + "@" + std::to_string(offset);
  }
};

/// A lock on some of a device's bytes. Like `flock` it belongs to one opening of the device, so it
/// also keeps out other threads, and ends with its process.
class Range {
 public:
  Range(const File& file, const std::filesystem::path& path, u64 offset, u64 length)
      : file_(file), path_(path), offset_(offset), length_(length) {}

  bool try_lock() const { return control(F_OFD_SETLK).has_value(); }
  /// Gives the lock of a process that has just ended the time to go.
  bool lock_soon() const {
    return keep_trying([&] { return try_lock(); });
  }
  bool is_free_soon() const {
    return keep_trying([&] { return !held_until(); });
  }

  /// Where another's lock on any of these bytes ends.
  std::optional<u64> held_until() const {
    const struct flock found = *control(F_OFD_GETLK);
    if (found.l_type == F_UNLCK) return std::nullopt;
    return found.l_len == 0 ? offset_ + length_ : found.l_start + found.l_len;
  }

 private:
  std::optional<struct flock> control(int command) const {
    struct flock range = {};
    range.l_type = F_WRLCK;
    range.l_start = offset_;
    range.l_len = length_;
    while (::fcntl(file_.descriptor(), command, &range) != 0) {
      if (command == F_OFD_SETLK && (errno == EAGAIN || errno == EACCES)) return std::nullopt;
      if (errno != EINTR) fail_system("lock", path_);
    }
    return range;
  }

  const File& file_;
  const std::filesystem::path& path_;
  u64 offset_, length_;
};

/// What a queue's reader locks: one byte, far beyond the region that starts at `offset`.
inline Range readers_range(const File& file, const std::filesystem::path& path, u64 offset = 0) {
  return Range(file, path, (1ull << 61) + offset, 1);
}

}  // namespace gpm::detail
