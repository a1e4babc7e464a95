// The table of named regions at the start of a device. docs/libgpm/formats.md describes it.
#pragma once

#include <vector>

#include "gpm/detail/dax_device.hpp"
#include "gpm/detail/header.hpp"
#include "gpm/flush.cuh"

namespace gpm::detail {

struct TableEntry {
  static constexpr u64 kMaxName = 255;

  Sealed published;  // 1, or 0 if the entry is free
  u64 offset, size;
  u64 lease;  // 0, or the scratch pool that it belongs to
  u64 reserved[3];
  char name[kMaxName + 1];
  u64 sum;

  u64 expected_sum() const { return checksum(&offset, sizeof *this - 16); }
  bool has_a_name() const {
    return name[kMaxName] == 0 && name[0] != 0 && name[0] != '.' && !std::strchr(name, '/');
  }
};
static_assert(sizeof(TableEntry) == 320);

/// The table, locked and checked. One lives for a single operation.
class Table {
 public:
  static constexpr u64 kEntries = 1024;
  static constexpr u64 kBytes = kPage + kEntries * sizeof(TableEntry);
  /// A scratch pool lasts while someone holds a lock on this byte plus its lease.
  static constexpr u64 kLeases = 1ull << 62;

  /// With `O_RDWR` it also drops the regions of scratch pools that have ended, and the second of
  /// two with one name. A crash leaves those while one replaces the other, and either will do.
  Table(const DaxDevice& device, int flags) : Table(device, File(device.path, flags)) {
    check();
    if (!file_.writable()) return;
    flush_here(mapping_.get(),
               kBytes);  // a killed writer may have left its last store in the cache
    for (TableEntry* entry : used_) {
      if (!lasts(entry->lease) || find(entry->lease, entry->name) != entry) withdraw(*entry);
    }
  }
  ~Table() {
    backend::saw_unmap(mapping_.get());
    ::flock(file_.descriptor(), LOCK_UN);
  }

  /// A crash leaves what was there before, no table, or an empty one.
  static void format(const DaxDevice& device) {
    Table table(device, File(device.path, O_RDWR));
    if (!Range(table.file_, device.path, 0, kLeases).is_free_soon()) fail_busy(device.path);
    std::vector<std::byte> bytes = encode({Kind::table, kBytes - kPage, {device.size}, {}});
    bytes.resize(kBytes);
    std::byte* const start = table.mapping_.get();
    constexpr u64 kRest = kFlagOffset + 8;
    put_word(table.flag(), kUnfinished);
    put(start, bytes.data(), kFlagOffset);
    put(start + kRest, bytes.data() + kRest, kBytes - kRest);
    put_word(table.flag(), 0);
  }

  bool lasts(u64 lease) const {
    return lease == 0 || Range(file_, device_.path, kLeases + lease, 1).held_until();
  }

  /// In order of offset.
  std::vector<TableEntry*> entries() const {
    std::vector<TableEntry*> found;
    for (TableEntry* entry : used_) {
      if (entry->published.word != 0 && lasts(entry->lease)) found.push_back(entry);
    }
    return found;
  }

  TableEntry* find(u64 lease, const std::string& name) const {
    for (TableEntry* entry : used_) {
      if (entry->published.word != 0 && entry->lease == lease && entry->name == name) return entry;
    }
    return nullptr;
  }

  struct Gap {
    u64 begin, end;
  };
  std::vector<Gap> gaps() const {
    std::vector<Gap> found{{room_for(kBytes), size_}};
    for (const TableEntry* entry : entries()) {
      found.back().end = entry->offset;
      found.push_back({entry->offset + room_for(entry->size), size_});
    }
    return found;
  }

  /// Locks the first gap that fits, for `file`. The lock alone keeps other creators out, so a
  /// creator that dies leaves nothing to clear up.
  std::optional<u64> claim(const File& file, u64 size) const {
    for (Gap gap : gaps()) {
      while (gap.begin + room_for(size) <= gap.end) {
        const Range range(file, device_.path, gap.begin, room_for(size));
        if (range.try_lock()) return gap.begin;
        gap.begin = room_for(range.held_until().value_or(gap.begin));
      }
    }
    return std::nullopt;
  }

  /// Makes `file` the region's only writer.
  bool lock_soon(const File& file, const TableEntry& entry) const {
    return Range(file, device_.path, entry.offset, room_for(entry.size)).lock_soon();
  }

  /// The region's bytes must be durable already.
  void publish(u64 lease, const std::string& name, u64 offset, u64 size) {
    TableEntry* const entry = std::find_if(
        first(), first() + kEntries, [](const TableEntry& e) { return e.published.word == 0; });
    if (entry == first() + kEntries) {
      throw Error(Errc::no_space, "The pool " + device_.path.string() + " has its " +
                                      std::to_string(kEntries) + " regions already");
    }
    TableEntry record{{}, offset, size, lease, {}, {}, 0};
    name.copy(record.name, TableEntry::kMaxName);
    record.sum = record.expected_sum();
    put(&entry->offset, &record.offset, sizeof record - 8);
    put_word(&entry->published.word, Sealed::of(1).word);
  }

  void withdraw(TableEntry& entry) { put_word(&entry.published.word, 0); }

 private:
  static constexpr u64 kFlagOffset = 64;
  static constexpr u64 kUnfinished = 0x6d726f666e555047;  // "GPUnform"

  Table(const DaxDevice& device, File file) : device_(device), file_(std::move(file)) {
    if (device.size < room_for(kBytes)) {
      throw Error(Errc::no_space, device.path.string() + " is too small for a table of regions");
    }
    while (::flock(file_.descriptor(), file_.writable() ? LOCK_EX : LOCK_SH) != 0) {
      if (errno != EINTR) fail_system("lock", device.path);
    }
    mapping_ = device.map(file_, 0, kBytes);
    backend::saw_map(device.name_at(0), mapping_.get(), kBytes);
  }

  static void put(void* to, const void* from, u64 size) {
    std::memcpy(to, from, size);
    backend::saw_host_store(to, size);
    flush_here(to, size);
  }
  static void put_word(u64* word, u64 value) {
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    backend::saw_host_store(word, 8);
    flush_here(word, 8);
  }

  u64 room_for(u64 size) const { return round_up(size, device_.alignment); }
  u64* flag() const { return reinterpret_cast<u64*>(mapping_.get() + kFlagOffset); }
  TableEntry* first() const { return reinterpret_cast<TableEntry*>(mapping_.get() + kPage); }

  /// Trusts nothing on the device.
  void check() {
    const std::string name = device_.path;
    if (*flag() == kUnfinished) throw Error(Errc::foreign, name + " was only partly formatted");
    const Description table = decode(mapping_.get(), kBytes, Kind::table, name);
    if (table.size != kBytes - kPage || table.shape.size() != 1 || table.shape[0] < kBytes) {
      throw Error(Errc::damaged_header, name + " describes an impossible table");
    }
    size_ = table.shape[0];
    if (size_ > device_.size) {
      throw Error(Errc::truncated, name + " is smaller than when it was formatted");
    }
    const auto refuse = [&] { throw Error(Errc::damaged_table, name + " has a damaged table"); };
    for (TableEntry* entry = first(); entry != first() + kEntries; ++entry) {
      if (entry->published.word == 0) continue;
      if (entry->published.word != Sealed::of(1).word || entry->sum != entry->expected_sum() ||
          !entry->has_a_name() || entry->lease >= kLeases || entry->size == 0 ||
          std::max(entry->offset, entry->size) > size_ || entry->offset % device_.alignment != 0) {
        refuse();
      }
      used_.push_back(entry);
    }
    std::sort(used_.begin(), used_.end(), [](auto* a, auto* b) { return a->offset < b->offset; });
    u64 end = room_for(kBytes);
    for (const TableEntry* entry : used_) {
      if (entry->offset < end) refuse();
      end = entry->offset + room_for(entry->size);
    }
    if (end > size_) refuse();
  }

  const DaxDevice& device_;
  File file_;
  Mapping mapping_{nullptr, {}};
  u64 size_ = 0;
  std::vector<TableEntry*> used_;  // as they were found, in order of offset
};

}  // namespace gpm::detail
