#pragma once

#include <vector>

#include "gpm/detail/common.cuh"

namespace gpm::detail {

/// Finds a number that was added twice. A bit for each possible number would miss the cache every
/// time, so they are first dealt into ranges, whose bits fit in it.
class Repeats {
 public:
  /// For numbers below `limit`.
  explicit Repeats(u64 limit) : ranges_(ceil_div(limit, kRange)) {}

  void add(u32 number) { ranges_[number / kRange].push_back(number % kRange); }

  bool find_and_clear() {
    u64 twice = 0;
    for (std::vector<u32>& range : ranges_) {
      for (const u32 number : range) {
        const u64 bit = u64{1} << number % 64;
        twice |= seen_[number / 64] & bit;
        seen_[number / 64] |= bit;
      }
      for (const u32 number : range) seen_[number / 64] = 0;
      range.clear();
    }
    return twice != 0;
  }

 private:
  static constexpr u32 kRange = 1 << 21;

  std::vector<std::vector<u32>> ranges_;
  std::vector<u64> seen_ = std::vector<u64>(kRange / 64);
};

}  // namespace gpm::detail
