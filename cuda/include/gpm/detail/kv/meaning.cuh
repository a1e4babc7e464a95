// Checksums show that records are as they were written, and this that they describe one table.
// It runs on the CPU, and reads only the records' heads and the numbers of their changed rows.
#pragma once

#include "gpm/detail/kv/records.cuh"
#include "gpm/detail/kv/ring.cuh"
#include "gpm/detail/parallel.hpp"
#include "gpm/detail/repeats.hpp"

namespace gpm::detail::kv {

class Meaning {
 public:
  Meaning(const Region& region, const TableFormat& format, const Window& window)
      : ring_(reinterpret_cast<u64*>(region.data())),
        size_(ring_words(format)),
        width_(format.row_words()),
        heads_(window.heads()) {}

  bool is_one_table() const { return supplies_every_row() && changes_no_row_twice(); }

 private:
  /// Calls `take(row)` for the record's first `changes`. It skips rows outside the table, which
  /// `Replay` refuses.
  template <class Take>
  void for_changed_rows(const Head& head, u64 changes, Take take) const {
    const Run numbers = Run::of(ring_, size_, head.numbers_at(width_), head.keys_at(width_));
    for (u64 i = 0; i < changes; ++i) {
      const u32 row = *numbers.word(i / 2) >> 32 * (i % 2);
      if (row < head.count) take(row);
    }
  }

  /// A row comes from a slice, or from a change that has a key. Any other would read as zeros.
  bool supplies_every_row() const {
    u64 sliced = 0;  // the slices have all rows below it
    for (int lap = 0; lap < 2; ++lap) {
      for (const Head& head : heads_) {
        if (head.slice_first <= sliced) sliced = std::max(sliced, head.slice_end());
      }
    }
    const u64 count = heads_.back().count;
    if (sliced >= count) return true;
    std::vector<bool> has_key(count - sliced);
    for (const Head& head : heads_) {
      for_changed_rows(head, head.keyed, [&](u32 row) {
        if (row >= sliced && row < count) has_key[row - sliced] = true;
      });
    }
    return std::find(has_key.begin(), has_key.end(), false) == has_key.end();
  }

  /// The GPU applies a record's changes all at once, so two of one row would race.
  bool changes_no_row_twice() const {
    u64 changes = 0, rows = 0;
    for (const Head& head : heads_) {
      changes += head.changes;
      rows = std::max(rows, head.count);
    }
    const u64 threads = std::min<u64>(threads_for(sizeof(u32) * changes), heads_.size());
    std::atomic<bool> repeats = false;
    in_parallel(threads, threads, [&](u64 first) {
      Repeats finder(rows);
      for (u64 i = first; i < heads_.size(); i += threads) {
        for_changed_rows(heads_[i], heads_[i].changes, [&](u32 row) { finder.add(row); });
        if (finder.find_and_clear()) repeats = true;
      }
    });
    return !repeats;
  }

  u64* ring_;
  u64 size_;
  u32 width_;
  const std::deque<Head>& heads_;
};

}  // namespace gpm::detail::kv
