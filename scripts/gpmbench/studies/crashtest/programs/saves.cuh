// The native calls of a `libgpm.Checkpoint`, in the order in which it makes them.
#pragma once

#include "binding/saves.cuh"

class Saves {
 public:
  using Arrays = std::vector<gpm::detail::PlacedBuffer>;
  using Streams = std::vector<gpm::StreamHandle>;

  /// Opens the file, or creates it with slots of `size` bytes.
  Saves(gpm::Pool pool, const char* name, u64 size) {
    using namespace saves;
    if (pool.contains(name)) {
      check(gpmc_saves_open(&pool, name, true, &file_));
    } else {
      check(gpmc_saves_draft(&pool, name, "", 2, size, false, &file_));
      check(gpmc_saves_publish_file(file_));
    }
    check(gpmc_link_create(&link_));
    check(gpmc_link_allocate(link_, kTableBytes, &table_));
    check(gpmc_link_lend(link_, static_cast<std::byte*>(table_), table_ ? kTableBytes : 0));
    check(gpmc_mover_create(file_, link_, &mover_));
  }
  Saves(const Saves&) = delete;
  ~Saves() {
    saves::gpmc_mover_destroy(mover_);
    if (table_) saves::gpmc_link_release(link_, table_);
    saves::gpmc_link_destroy(link_);
    saves::gpmc_saves_close(file_);
  }

  /// With a `snapshot`, the arrays may change once this has returned.
  void begin(int step, const Arrays& arrays, const Streams& streams, void* snapshot,
             bool only_changes = false) {
    static constexpr std::byte kText[8] = {};
    check(saves::gpmc_mover_bind(mover_, arrays.data(), arrays.size()));
    check(saves::gpmc_mover_begin(mover_, step % 2, kText, sizeof kText, streams.data(),
                                  streams.size(), static_cast<std::byte*>(snapshot), 0,
                                  snapshot != nullptr, only_changes));
  }

  /// All that the thread of a background save does. False if a copy failed.
  bool finish(int step) {
    u64 unchanged = false, written;
    if (saves::gpmc_mover_finish(mover_, &unchanged) != 0 || !unchanged) return false;
    gpm::detail::SaveRecord record{};
    record.generation = record.step = step;
    check(saves::gpmc_mover_publish(mover_, &record, &written));
    check(saves::gpmc_mover_prepare_slots(mover_));
    return true;
  }

  /// The step of the newest save, or 0.
  int newest() {
    gpm::detail::SaveInfo found[2];
    u64 count;
    check(saves::gpmc_saves_list(file_, found, &count));
    newest_ = {};
    for (u64 i = 0; i < count; ++i) {
      if (found[i].damaged) throw std::runtime_error("a save's head is damaged");
      if (found[i].record.step > newest_.record.step) newest_ = found[i];
    }
    return newest_.record.step;
  }

  /// Of the save that `newest` found: from its slot, or from its bytes as after reading a disk.
  void restore(const Arrays& arrays, const Streams& streams, bool from_slot = true) {
    using namespace saves;
    Restorer* restorer;
    u64 whole = true;
    const u64 size = newest_.record.image_size;
    if (from_slot) {
      check(gpmc_restorer_of_slot(link_, mover_, &newest_, &restorer));
      check(gpmc_restorer_start(restorer, size));
      check(gpmc_restorer_is_whole(restorer, &whole));
    } else {
      check(gpmc_restorer_of_image(link_, file_->data(newest_.slot), size, &restorer));
    }
    if (!whole) throw std::runtime_error("a published save is damaged");
    check(
        gpmc_restorer_fill(restorer, arrays.data(), arrays.size(), streams.data(), streams.size()));
    check(gpmc_restorer_destroy(restorer));
  }

  void wait(gpm::StreamHandle stream) { check(saves::gpmc_link_wait(link_, stream)); }

  void copy(void* to, const void* from, u64 size, const Streams& streams) {
    const u64 row[3] = {address_of(to), address_of(from), size};
    check(saves::gpmc_link_copy(link_, &row, 1, streams.data(), streams.size()));
  }

 private:
  static constexpr u64 kTableBytes = 1024;

  static void check(int status) {
    if (status != 0) throw std::runtime_error(gpmc_last_error());
  }

  gpm::detail::SaveFile* file_;
  gpm::detail::Link* link_;
  saves::Mover* mover_;
  void* table_;
  gpm::detail::SaveInfo newest_{};
};
