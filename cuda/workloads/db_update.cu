// UPDATE table SET balance = (balance + amount) mod 2^31 WHERE low <= category < high
#include "common/overwrites.cuh"
#include "common/random.cuh"

constexpr u32 kRowsPerThread = 16;

/// Lists the matching rows. A block keeps its own rows in order and together, so that the update's
/// stores fall near one another.
__device__ void select_rows(const u32* categories, u64 rows, u32 low, u32 high, u32* selected,
                            u32* count) {
  __shared__ u32 start;
  const u64 first = thread_index() * kRowsPerThread;
  u32 matches = 0;
  for (u32 i = 0; i < kRowsPerThread && first + i < rows; ++i) {
    matches |= u32{categories[first + i] - low < high - low} << i;
  }
  const Scanned<u32> scanned = block_scan<u32>(__popc(matches));
  if (threadIdx.x == 0) start = atomicAdd(count, scanned.total);
  __syncthreads();
  u32 position = start + scanned.before;
  for (u32 i = 0; i < kRowsPerThread; ++i) {
    if (matches >> i & 1) selected[position++] = first + i;
  }
}

template <class Writer>
__device__ void update(Writer pool, const u32* selected, const u32* count, u32* balances,
                       u32 amount, u32* count_for_host) {
  const u32 total = *count;
  if (thread_index() == 0) *count_for_host = total;
  for (u64 i = thread_index(); i < total; i += thread_count()) {
    const u32 row = selected[i], old = balances[row], value = (old + amount) & 0x7fffffff;
    balances[row] = value;
    pool.write(i, row, old, value);
  }
  pool.finish();
}

GPM_EXPORT(select_rows)
EXPORT_OVERWRITING(update, u32)
