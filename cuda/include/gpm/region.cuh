#pragma once

#include <atomic>
#include <cstdio>

#include "gpm/detail/storage.hpp"
#include "gpm/persist.cuh"
#include "gpm/pool.hpp"

namespace gpm {
namespace detail {
struct Access;
}

/// A mapped part of a pool: bytes that start as zeros, and one commit mark that starts as 0.
/// Its owner is its only writer. It is pinned when a kernel's address is first asked for.
class Region {
 public:
  /// It appears whole or not at all, and never replaces another.
  static Region create(const Pool& pool, const std::string& name, u64 size) {
    return create(pool, name, {detail::Kind::data, size, {}, {}});
  }
  static Region open(const Pool& pool, const std::string& name) {
    return open(pool, name, detail::Kind::data);
  }

  Region(Region&&) = default;
  ~Region() {
    if (!mapping_) return;
    if (pinned_ != nullptr) detail::backend::unpin(mapping_.get());
    detail::backend::saw_unmap(mapping_.get());
  }

  const std::filesystem::path& path() const { return path_; }
  u64 size() const { return description_.size; }
  std::byte* data() const { return mapping_.get() + payload_offset_; }

  /// Where kernels see `data()`. Once this is called, copies into the region go by DMA.
  std::byte* device_data() { return pinned() + payload_offset_; }

  u64 mark() const { return mark_word()->value(); }
  MarkView mark_view() {
    return MarkView(reinterpret_cast<detail::Sealed*>(pinned() + detail::Header::kMarkOffset));
  }

  /// Replaces the mark atomically and durably. What it vouches for must be durable already.
  void commit(u64 value) { seal(mark_word(), value); }

  /// A store from the CPU. It is not durable until it is persisted.
  void write(void* to, const void* from, u64 size) {
    std::memcpy(to, from, size);
    detail::backend::saw_host_store(to, size);
  }

  /// Makes the CPU's earlier stores to the range as durable as the pool is. What only has to
  /// outlive the process may stay in the cache, so off DAX this only orders.
  void persist(const void* address, u64 size) const {
    if (flushes_) return flush(address, size);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    detail::backend::saw_flush(address, size);
  }

 private:
  friend struct detail::Access;

  /// A log's tags and the heads of slots lie within this much of the payload.
  static constexpr u64 kCommitWords = 64 << 10;

  static Region create(const Pool& pool, const std::string& name,
                       const detail::Description& description) {
    Region region = draft(pool, name, description, description.size, detail::Replaces::no);
    region.publish();
    return region;
  }

  /// It has no name until it is published. Only `reserved` bytes of the payload are ready for use.
  static Region draft(const Pool& pool, const std::string& name,
                      const detail::Description& description, u64 reserved,
                      detail::Replaces replaces) {
    pool.require_durability();
    if (replaces == detail::Replaces::no && pool.contains(name)) {
      detail::fail_system("create", pool.path_of(name), EEXIST);
    }
    auto draft = std::make_unique<detail::Draft>(pool, name, description, reserved, replaces);
    Region region(pool, name, draft->take(), description);
    if (draft->holds_old_data()) region.zero(region.payload_offset_ + reserved);
    region.draft_ = std::move(draft);
    // The header is durable before the region has its name.
    const std::vector<std::byte> head = detail::encode(description);
    region.write(region.mapping_.get(), head.data(), head.size());
    region.persist(region.mapping_.get(), head.size());
    return region;
  }

  void publish() {
    draft_->publish(mapping_.get());
    draft_.reset();
  }

  static Region open(const Pool& pool, const std::string& name, detail::Kind kind,
                     detail::Opens opens = detail::Opens::to_write) {
    const bool to_write = opens != detail::Opens::to_read;
    if (to_write) pool.require_durability();
    detail::Storage storage = detail::Storage::open(pool, name, opens);
    const detail::Description description =
        detail::decode(storage.mapping.get(), storage.size, kind, pool.path_of(name));
    Region region(pool, name, std::move(storage), description);
    if (to_write && region.flushes_) {
      // A killed writer may have left its last commit in the cache, or the file's name unsynced,
      // and we will build on them.
      detail::flush_here(region.mapping_.get(),
                         region.payload_offset_ + std::min(region.size(), kCommitWords));
      if (!pool.device_) detail::sync_directory(pool.path());
    }
    detail::backend::saw_named(region.mapping_.get());
    return region;
  }

  Region(const Pool& pool, const std::string& name, detail::Storage storage,
         detail::Description description)
      : path_(pool.path_of(name)),
        pool_kind_(pool.kind()),
        flushes_(pool.flushes()),
        file_(std::move(storage.file)),
        mapping_(std::move(storage.mapping)),
        description_(std::move(description)),
        payload_offset_(detail::payload_offset(description_)) {
    detail::backend::saw_map(storage.recorded_as, mapping_.get(), payload_offset_ + size());
  }

  void zero(u64 end) {
#pragma omp parallel for if (end > 8 * detail::kHugePage && !detail::backend::kEmulated)
    for (u64 from = 0; from < end; from += detail::kHugePage) {
      const u64 length = std::min(end - from, u64{detail::kHugePage});
      std::memset(mapping_.get() + from, 0, length);
      detail::backend::saw_host_store(mapping_.get() + from, length);
      detail::flush_here(mapping_.get() + from, length);
    }
  }

  std::byte* pinned() {
    if (pinned_ != nullptr) return pinned_;
    try {
      void* const address = detail::backend::pin(mapping_.get(), payload_offset_ + size());
      return pinned_ = static_cast<std::byte*>(address);
    } catch (const Error& error) {
      if (error.code() != Errc::cannot_pin) throw;
      const char* const way_out =
          pool_kind_ == PoolKind::fsdax
              ? "Drivers from 535.171.04 and 550.67 on cannot pin fsdax: use a devdax device"
              : "Use a pool on tmpfs, such as /dev/shm";
      throw Error(Errc::cannot_pin,
                  "The GPU cannot pin " + path_.string() + " (" + error.what() + "). " + way_out);
    }
  }

  detail::Sealed* mark_word() const {
    return reinterpret_cast<detail::Sealed*>(mapping_.get() + detail::Header::kMarkOffset);
  }

  void seal(detail::Sealed* word, u64 value) {
    if (value > detail::Sealed::kMax) {
      throw Error(Errc::invalid_argument, "A commit mark must be below 2^48");
    }
    __atomic_store_n(&word->word, detail::Sealed::of(value).word, __ATOMIC_RELEASE);
    detail::backend::saw_host_store(word, sizeof *word);
    persist(word, sizeof *word);
  }

  std::filesystem::path path_;
  PoolKind pool_kind_;
  bool flushes_;
  detail::File file_;
  detail::Mapping mapping_;
  detail::Description description_;
  u64 payload_offset_;
  std::byte* pinned_ = nullptr;
  std::unique_ptr<detail::Draft> draft_;  // until it is published
};

/// The parts of a region that only the library's other formats use.
struct detail::Access {
  static Region create(const Pool& pool, const std::string& name, const Description& description) {
    return Region::create(pool, name, description);
  }
  static Region draft(const Pool& pool, const std::string& name, const Description& description,
                      u64 reserved, Replaces replaces) {
    return Region::draft(pool, name, description, reserved, replaces);
  }
  static void publish(Region& region) { region.publish(); }
  static Region open(const Pool& pool, const std::string& name, Kind kind) {
    return Region::open(pool, name, kind);
  }
  /// Mapped read-only and with no lock, so a writer may be changing it. Never write or pin it.
  static Region open_to_read(const Pool& pool, const std::string& name, Kind kind) {
    return Region::open(pool, name, kind, Opens::to_read);
  }
  static Region open_beside_writer(const Pool& pool, const std::string& name, Kind kind) {
    return Region::open(pool, name, kind, Opens::beside_writer);
  }
  static const Description& description(const Region& region) { return region.description_; }
  static bool flushes(const Region& region) { return region.flushes_; }
  static bool is_file(const Region& region) {
    return region.pool_kind_ != PoolKind::devdax && region.pool_kind_ != PoolKind::image;
  }
  /// Gives a part of a draft's payload its pages. A device's has them already.
  static void reserve(const Region& region, const std::byte* address, u64 size) {
    if (!is_file(region)) return;
    const u64 begin = address - file_start(region);
    detail::reserve(region.file_, file_start(region), begin, begin + size, region.path_,
                    region.pool_kind_ == PoolKind::fsdax);
  }
  /// Gives the pages of a part back to the pool. It must not be pinned.
  static void release(const Region& region, const std::byte* address, u64 size) {
    if (!is_file(region)) return;
    ::fallocate(region.file_.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                address - file_start(region), size);
  }
  /// Throws for a region of a device, which is no file.
  static int descriptor(const Region& region) {
    if (!is_file(region)) {
      throw Error(Errc::invalid_argument,
                  region.path_.string() + " is on a device, so it has no file to write or sync");
    }
    return region.file_.descriptor();
  }
  /// A forked child gets no mapping. Returns the descriptor for it to close, after which it does
  /// not hold the lock.
  static int keep_from_children(const Region& region) {
    ::madvise(region.mapping_.get(), region.mapping_.get_deleter().size, MADV_DONTFORK);
    return region.file_.descriptor();
  }
  static std::byte* file_start(const Region& region) { return region.mapping_.get(); }
  static void seal(Region& region, Sealed* word, u64 value) { region.seal(word, value); }
};

}  // namespace gpm
