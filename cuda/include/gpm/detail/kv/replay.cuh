// From a table's records to its rows, on the GPU or on the CPU.
#pragma once

#include "gpm/detail/kv/meaning.cuh"

namespace gpm::detail::kv {

struct TakeSlice {
  u64* to;
  __host__ __device__ void operator()(u64 i, u64 word) const { to[i] = word; }
};

struct TakeNumbers {
  u32* numbers;
  u64 count;
  u64* strays;
  __host__ __device__ void operator()(u64 i, u64 word) const {
    for (u64 half = 0; half < 2; ++half) {
      const u32 row = word >> 32 * half;
      if (row >= count) *strays = 1;
      numbers[2 * i + half] = row < count ? row : 0;
    }
  }
};

struct TakeKeys {
  Rows rows;
  const u32* numbers;
  __host__ __device__ void operator()(u64 i, u64 word) const { rows.key(numbers[i]) = word; }
};

struct TakeValues {
  Rows rows;
  const u32* numbers;
  __host__ __device__ void operator()(u64 i, u64 word) const {
    rows.value(numbers[i / (rows.width - 1)])[i % (rows.width - 1)] = word;
  }
};

/// What a replay finds, from which it knows whether the rows are right.
struct Tally {
  u64 sum;
  u64 strays;  ///< not 0 if a change names a row that the table does not have
};

class Replay {
 public:
  Replay(const Region& region, const TableFormat& format, const Window& window)
      : region_(region),
        size_(ring_words(format)),
        window_(window),
        meaning_(region, format, window) {
    for (const Head& head : window.heads()) {
      most_rows_ = std::max({most_rows_, head.count, head.slice_end()});
      most_changes_ = std::max<u64>(most_changes_, round_up(head.changes, 2));
      sum_ += head.body_sum;
    }
  }

  /// `ring` is where kernels see the region. Waits.
  void on_gpu(u64* ring, Rows rows, StreamHandle stream) const {
    const DeviceArray<u32> numbers = device_array<u32>(most_changes_ + 1);
    const DeviceArray<Tally> tally = device_array<Tally>(1);
    run(ring, rows, numbers.get(), &tally.get()->strays,
        [&](Run words, auto pass) { sum_run(words, &tally.get()->sum, stream, pass); });
    const bool is_one_table = meaning_.is_one_table();  // beside the kernels
    Tally found;
    backend::copy(&found, tally.get(), sizeof found, stream);
    wait(stream);
    require_whole(found, is_one_table);
  }

  /// The words of the rows, and perhaps of some that were erased since.
  std::vector<u64> on_cpu(u32 width) const {
    std::vector<u64> rows(most_rows_ * width);
    std::vector<u32> numbers(most_changes_);
    Tally found{};
    run(reinterpret_cast<u64*>(region_.data()), {rows.data(), width}, numbers.data(), &found.strays,
        [&](Run words, auto pass) {
          for (u64 i = 0; i < words.count; ++i) {
            found.sum += checksum_term(pass(words, i), words.position + i);
          }
        });
    require_whole(found, meaning_.is_one_table());
    return rows;
  }

 private:
  template <class Sum>
  void run(u64* ring, Rows rows, u32* numbers, u64* strays, Sum sum) const {
    const auto read = [&](u64 begin, u64 end, auto take) {
      sum(Run::of(ring, size_, begin, end), Read<decltype(take)>{take});
    };
    const u32 width = rows.width;
    for (const Head& head : window_.heads()) {
      u64* const slice = rows.words + u64{head.slice_first} * width;
      read(head.slice_at(), head.numbers_at(width), TakeSlice{slice});
      read(head.numbers_at(width), head.keys_at(width), TakeNumbers{numbers, head.count, strays});
      read(head.keys_at(width), head.values_at(width), TakeKeys{rows, numbers});
      read(head.values_at(width), head.end(width), TakeValues{rows, numbers});
    }
  }

  void require_whole(Tally found, bool is_one_table) const {
    if (found.sum != sum_ || found.strays != 0 || !is_one_table) fail_damaged(region_);
  }

  const Region& region_;
  u64 size_;
  const Window& window_;
  Meaning meaning_;
  u64 most_rows_ = 0, most_changes_ = 0, sum_ = 0;
};

}  // namespace gpm::detail::kv
