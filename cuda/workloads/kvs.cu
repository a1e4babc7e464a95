// A hash table of 8-way sets. A full set spills to the next, and key 0 marks a free slot.
//
// Scattered stores to a pool of gigabytes are ten times slower than the same stores in address
// order, so a batch is ordered first. The kernels of a SET batch run in the order of this file.
#include "common/overwrites.cuh"

struct alignas(16) Pair {
  u64 key, value;
};

constexpr u32 kWays = 8;
constexpr u32 kNone = ~0u;

/// Which of `parts` equal parts of the table a key belongs to.
__device__ u64 part_of(u64 key, u64 parts) { return __umul64hi(gpm::detail::mix(key), parts); }

/// Gives each distinct key an entry of `last`, holding its latest request.
__device__ void find_last(const Pair* requests, u32 count, u32* last, u32 mask, u32* entries) {
  for (u32 i = thread_index(); i < count; i += thread_count()) {
    const u64 key = requests[i].key;
    u32 entry = gpm::detail::mix(key) & mask;
    for (;; entry = (entry + 1) & mask) {
      const u32 other = atomicCAS(&last[entry], kNone, i);
      if (other == kNone) break;
      if (requests[other].key == key) {
        atomicMax(&last[entry], i);
        break;
      }
    }
    entries[i] = entry;
  }
}

/// Turns each request's entry into its rank in its window of the table, or kNone if it is not
/// the latest for its key.
__device__ void count_windows(const Pair* requests, u32 count, const u32* last, u32* entries,
                              u32* window_sizes, u32 windows) {
  for (u32 i = thread_index(); i < count; i += thread_count()) {
    entries[i] = last[entries[i]] == i
                     ? atomicAdd(&window_sizes[part_of(requests[i].key, windows)], 1u)
                     : kNone;
  }
}

/// One block turns sizes into starts, and puts the total after them.
__device__ void scan_windows(u32* starts, u32 windows, u32* total_for_host) {
  u32 done = 0;
  for (u32 first = 0; first < windows; first += blockDim.x) {
    const u32 window = first + threadIdx.x;
    const Scanned<u32> scanned = block_scan(window < windows ? starts[window] : 0);
    if (window < windows) starts[window] = done + scanned.before;
    done += scanned.total;
  }
  if (threadIdx.x == 0) *total_for_host = starts[windows] = done;
}

__device__ void order(const Pair* requests, u32 count, const u32* ranks, const u32* starts,
                      u32 windows, Pair* ordered) {
  for (u32 i = thread_index(); i < count; i += thread_count()) {
    if (ranks[i] == kNone) continue;
    ordered[starts[part_of(requests[i].key, windows)] + ranks[i]] = requests[i];
  }
}

constexpr u64 kFresh = 1ull << 63, kNoSlot = ~0ull;

/// Finds the key's slot, or takes a free one and adds kFresh. Nothing is ever deleted, so the key
/// cannot lie beyond a free slot.
__device__ u64 claim(Pair* table, u64 sets, u64 key) {
  u64 slot = part_of(key, sets) * kWays;
  for (u64 tried = 0; tried < sets * kWays; ++tried) {
    u64 found = table[slot].key;
    if (found == 0) found = atomicCAS(&table[slot].key, 0ull, key);
    if (found == 0) return slot | kFresh;
    if (found == key) return slot;
    if (++slot == sets * kWays) slot = 0;
  }
  return kNoSlot;
}

/// Two bits for each line of the table: whether the batch writes to it, and whether twice.
struct LineBits {
  u32* word;
  u32 once, twice;
};

__device__ LineBits bits_of(u32* lines, u64 slot) {
  const u64 line = (slot & ~kFresh) / (kLineBytes / sizeof(Pair));
  return {&lines[line / 16], 1u << line % 16 * 2, 2u << line % 16 * 2};
}

__device__ void locate(const Pair* ordered, const u32* count, Pair* table, u64 sets, u64* slots,
                       u32* lines, u32* full) {
  for (u64 i = thread_index(); i < *count; i += thread_count()) {
    const u64 slot = slots[i] = claim(table, sets, ordered[i].key);
    if (slot == kNoSlot) {
      *full = 1;
      continue;
    }
    const LineBits line = bits_of(lines, slot);
    if (atomicOr(line.word, line.once) & line.once) atomicOr(line.word, line.twice);
  }
}

template <class Writer>
__device__ void set(Writer pool, const Pair* ordered, const u32* count, const u64* slots,
                    u32* lines, Pair* table) {
  const u64 total = *count;
  for (u64 first = thread_index() - threadIdx.x % kWarp; first < total; first += thread_count()) {
    const u64 i = first + threadIdx.x % kWarp, slot = i < total ? slots[i] : kNoSlot;
    Write<Pair> write{slot != kNoSlot, false, i, slot & ~kFresh, {}};
    if (write.wanted) {
      const LineBits line = bits_of(lines, slot);
      write.alone = (*line.word & line.twice) == 0;
      if ((slot & kFresh) == 0) write.old = table[write.index];
      table[write.index].value = ordered[i].value;
    }
    pool.write_lines(write, table);
  }
  pool.finish();
}

/// An absent key gives 0. `checksum` gains each value times twice its position plus one.
__device__ void get(const u64* keys, u32 count, const Pair* table, u64 sets, u64* values,
                    u64* checksum) {
  u64 sum = 0;
  for (u64 i = thread_index(); i < count; i += thread_count()) {
    const u64 key = keys[i];
    u64 slot = part_of(key, sets) * kWays, tried = 1;
    for (; table[slot].key != key && table[slot].key != 0 && tried < sets * kWays; ++tried) {
      if (++slot == sets * kWays) slot = 0;
    }
    const u64 value = table[slot].key == key ? table[slot].value : 0;
    values[i] = value;
    sum += value * (2 * i + 1);
  }
  sum = block_scan(sum).total;
  if (threadIdx.x == 0) atomicAdd(checksum, sum);
}

GPM_EXPORT(find_last)
GPM_EXPORT(count_windows)
GPM_EXPORT(scan_windows)
GPM_EXPORT(order)
GPM_EXPORT(locate)
EXPORT_OVERWRITING(set, Pair)
GPM_EXPORT(get)
