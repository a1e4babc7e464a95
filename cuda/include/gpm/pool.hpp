#pragma once

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "gpm/ddio.hpp"
#include "gpm/detail/table.hpp"

namespace gpm {

/// What committed data survives.
enum class Durability : int {
  process = 0,  ///< a killed process or a GPU fault, but not a reboot
  power = 1,
};

enum class PoolKind : int {
  tmpfs = 0,
  file_system = 1,  ///< any other directory
  fsdax = 2,
  devdax = 3,
  image = 4,  ///< a plain file, laid out like a devdax device
};

namespace detail {

class Draft;
struct Storage;

/// Why a power failure would lose a kernel's fenced stores to persistent memory; empty if not.
template <class GetDdio>
std::string power_shortfall(Domain domain, bool emulated, GetDdio ddio) {
  if (domain == Domain::cpu_cache) return {};
  if (domain == Domain::none) return "the platform names no persistence domain for it";
  if (emulated) return "emulated kernels store to the CPU's cache, and the machine has no eADR";
  const Ddio state = ddio();
  if (state == Ddio::off) return {};
  return std::string("the machine has no eADR, and DDIO is ") +
         (state == Ddio::on ? "on" : "not known to be off");
}

}  // namespace detail

/// Named regions: the files of a directory, or the entries in a devdax device's table.
class Pool {
 public:
  /// Throws `Errc::durability` if the pool cannot give what is `needed`, here and whenever a
  /// region is created or opened. A device with no table is `Errc::foreign`, and is left alone.
  explicit Pool(std::filesystem::path path, Durability needed = Durability::process)
      : path_(std::move(path)), needed_(needed) {
    if (std::error_code ignored; std::filesystem::is_directory(path_, ignored)) {
      examine_directory();
    } else {
      examine_device();
    }
    require_durability();
  }

  /// Writes an empty table over whatever a devdax device or a plain file holds.
  /// Throws `Errc::busy` while one of its regions is open.
  static Pool format(const std::filesystem::path& path) {
    const auto device = detail::DaxDevice::at(path);
    if (!device) {
      throw Error(Errc::invalid_argument, path.string() + " is not a devdax device to format");
    }
    detail::Table::format(*device);
    return Pool(path);
  }

  const std::filesystem::path& path() const { return path_; }
  const std::filesystem::path& directory() const { return path_; }
  PoolKind kind() const { return kind_; }
  bool on_tmpfs() const { return kind_ == PoolKind::tmpfs; }

  /// As it is now, since DDIO can change.
  Durability durability() const {
    return shortfall().empty() ? Durability::power : Durability::process;
  }

  u64 free_bytes() const {
    if (!device_) {
      const struct statfs now = status();
      return u64{now.f_bavail} * now.f_bsize;
    }
    u64 total = 0;
    for (const auto& gap : table(O_RDONLY).gaps()) total += gap.end - gap.begin;
    return total;
  }

  /// A name is one path component. Those that start with a dot are kept for unfinished files.
  std::filesystem::path path_of(const std::string& name) const {
    if (name.empty() || name[0] == '.' || name.find_first_of("/\0", 0, 2) != std::string::npos) {
      throw Error(Errc::invalid_argument,
                  "'" + name + "' cannot name a region: it is empty, has a slash or a leading dot");
    }
    if (name.size() > detail::TableEntry::kMaxName) {
      throw Error(Errc::invalid_argument, "A region's name has 255 bytes at most");
    }
    return path_ / name;
  }

  bool contains(const std::string& name) const {
    const std::filesystem::path path = path_of(name);
    if (device_) return table(O_RDONLY).find(lease_, name) != nullptr;
    return ::access(path.c_str(), F_OK) == 0;
  }

  /// Sorted. Unfinished files are left out.
  std::vector<std::string> names() const {
    std::vector<std::string> found;
    if (device_) {
      const detail::Table locked = table(O_RDONLY);
      for (const detail::TableEntry* entry : locked.entries()) {
        if (entry->lease == lease_) found.push_back(entry->name);
      }
    } else {
      std::error_code error, ignored;
      for (std::filesystem::directory_iterator entry(path_, error), end; !error && entry != end;
           entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (name[0] != '.' && entry->is_regular_file(ignored)) found.push_back(name);
      }
      if (error) detail::fail_system("list", path_, error.value());
    }
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  /// Throws `Errc::busy` while the region is open.
  void remove(const std::string& name) const {
    const std::filesystem::path path = path_of(name);
    if (device_) {
      detail::Table locked = table(O_RDWR);
      detail::TableEntry* const entry = locked.find(lease_, name);
      if (entry == nullptr) detail::fail_system("remove", path, ENOENT);
      const detail::File file(device_->path, O_RDWR);
      if (!locked.lock_soon(file, *entry)) detail::fail_busy(path);
      require_no_reader(file, path, entry->offset);
      return locked.withdraw(*entry);
    }
    const detail::File file = detail::File::locked(path);
    // A network's file system may lack the call, or take our own lock for a reader's.
    if (kind_ != PoolKind::file_system) require_no_reader(file, path, 0);
    if (::unlink(path.c_str()) != 0) detail::fail_system("remove", path);
    detail::backend::saw_removed(name);
    if (flushes()) detail::sync_directory(path_);
  }

 private:
  friend class Region;
  friend class detail::Draft;
  friend struct detail::Storage;

  static void require_no_reader(const detail::File& file, const std::filesystem::path& path,
                                u64 offset) {
    if (detail::readers_range(file, path, offset).is_free_soon()) return;
    throw Error(Errc::busy, path.string() + " is open in a reader; close that first");
  }

  void examine_directory() {
    kind_ = status().f_type == TMPFS_MAGIC ? PoolKind::tmpfs
            : detail::has_dax(path_)       ? PoolKind::fsdax
                                           : PoolKind::file_system;
    if (struct stat found; kind_ == PoolKind::fsdax && ::stat(path_.c_str(), &found) == 0) {
      domain_ = detail::domain_of(detail::sysfs_node("block", found.st_dev));
    }
  }

  /// `DEVICE/scratch-LEASE` is a pool of its own within the device.
  void examine_device() {
    const std::string last = path_.filename();
    device_ = detail::DaxDevice::at(path_);
    if (!device_ && last.size() == 23 && last.rfind("scratch-", 0) == 0 &&
        last.find_first_not_of("0123456789abcdef", 8) == std::string::npos) {
      lease_ = std::stoull(last.substr(8), nullptr, 16);
      if (lease_ != 0) device_ = detail::DaxDevice::at(path_.parent_path());
    }
    if (!device_ || device_->size < detail::Table::kBytes) {
      throw Error(Errc::not_found,
                  "The pool " + path_.string() + " is not a directory or a devdax device");
    }
    if (!table(O_RDONLY).lasts(lease_)) {
      throw Error(Errc::not_found, "The scratch pool " + path_.string() + " has ended");
    }
    kind_ = device_->node.empty() ? PoolKind::image : PoolKind::devdax;
    domain_ = detail::domain_of(device_->node);
  }

  std::string shortfall() const {
    if (kind_ != PoolKind::fsdax && kind_ != PoolKind::devdax) return "it is not persistent memory";
    return detail::power_shortfall(domain_, detail::backend::kEmulated, ddio_state);
  }

  void require_durability() const {
    if (needed_ == Durability::process) return;
    if (const std::string why = shortfall(); !why.empty()) {
      throw Error(Errc::durability,
                  "The pool " + path_.string() +
                      " survives a killed process, but not a power failure: " + why);
    }
  }

  /// Whether the CPU's stores need writing back. An image is treated as the device would be, and so
  /// is any pool whose crashes the emulator simulates.
  bool flushes() const {
    return device_ || kind_ == PoolKind::fsdax || detail::backend::recording();
  }

  detail::Table table(int flags) const { return detail::Table(*device_, flags); }

  struct statfs status() const {
    struct statfs result;
    if (::statfs(path_.c_str(), &result) != 0) detail::fail_system("examine", path_);
    return result;
  }

  std::filesystem::path path_;
  Durability needed_;
  PoolKind kind_ = PoolKind::file_system;
  detail::Domain domain_ = detail::Domain::none;
  std::optional<detail::DaxDevice> device_;
  u64 lease_ = 0;
};

}  // namespace gpm
