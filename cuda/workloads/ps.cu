// Inclusive prefix sums of many arrays, a block for each tile. Lengths count groups of four.
#include "common/appends.cuh"
#include "common/random.cuh"

struct Tiling {
  u64 array_length, tile_length, tiles_per_array;
  u64 first_tile;  // of this launch
};

struct Tile {
  u64 index, begin, end;
};

__device__ Tile own_tile(Tiling tiling) {
  const u64 index = tiling.first_tile + blockIdx.x;
  const u64 array = index / tiling.tiles_per_array * tiling.array_length;
  const u64 begin = array + index % tiling.tiles_per_array * tiling.tile_length;
  return {index, begin, min(begin + tiling.tile_length, array + tiling.array_length)};
}

__device__ void total_tiles(const uint4* values, Tiling tiling, u32* totals) {
  const Tile tile = own_tile(tiling);
  u32 sum = 0;
  for (u64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
    const uint4 four = values[i];
    sum += four.x + four.y + four.z + four.w;
  }
  sum = block_scan(sum).total;
  if (threadIdx.x == 0) totals[tile.index] = sum;
}

template <class Policy>
__device__ void scan_tile(const uint4* values, const u32* totals, Tiling tiling, Tile tile,
                          uint4* sums, uint4* durable_sums) {
  u32 carried = 0;
  const u64 first = tile.index - tile.index % tiling.tiles_per_array;
  for (u64 i = first + threadIdx.x; i < tile.index; i += blockDim.x) carried += totals[i];
  carried = block_scan(carried).total;

  for (u64 base = tile.begin; base < tile.end; base += blockDim.x) {
    const u64 i = base + threadIdx.x;
    const uint4 four = i < tile.end ? values[i] : uint4{};
    const Scanned<u32> scanned = block_scan(four.x + four.y + four.z + four.w);
    const u32 x = carried + scanned.before + four.x, y = x + four.y, z = y + four.z;
    const uint4 result{x, y, z, z + four.w};
    carried += scanned.total;
    if (i >= tile.end) continue;
    sums[i] = result;
    Policy::store(durable_sums, i, result);
  }
}

/// A finished tile's done mark is its index plus one: any value at all can be a sum, so the sums
/// themselves cannot say. After a crash such tiles are skipped.
template <class Policy>
__device__ void scan_tiles(const uint4* values, const u32* totals, Tiling tiling, uint4* sums,
                           uint4* durable_sums, const u32* done, u32* durable_done,
                           gpm::MarkView arrays_done, u32* arrived) {
  const Tile tile = own_tile(tiling);
  const u32 done_mark = tile.index + 1;
  if (done[tile.index] != done_mark) {
    scan_tile<Policy>(values, totals, tiling, tile, sums, durable_sums);
    __syncthreads();
    if (threadIdx.x == 0) {
      Policy::persist();  // the block's sums are durable before its done mark
      Policy::store(durable_done, tile.index, done_mark);
    }
  }
  if (Policy::finish_grid(arrived)) {
    Policy::commit(arrays_done, (tiling.first_tile + gridDim.x) / tiling.tiles_per_array);
  }
}

GPM_EXPORT(total_tiles)
EXPORT_APPENDING(scan_tiles)
