// The eigensolver's three passes over its vectors.
//
// A block of vectors is row-major, and `quads` groups of four columns wide. A thread takes one such
// group of one row. `blocks` holds six blocks, one after another: X, P, W, AX, AP and AW.
#include "common/kernel.cuh"

constexpr u32 kBasis = 3;  // X, P and W
constexpr u32 kStaged = 1024;

struct alignas(16) Quad {
  double at[4];

  __device__ void add(double factor, Quad other) {
#pragma unroll
    for (int i = 0; i < 4; ++i) at[i] += factor * other.at[i];
  }
};

/// out = A in, for a panel of `rows` rows: its values, its columns, then its rows' offsets.
/// The entries pass through shared memory, so that a panel in the pool is read once, and in order.
__device__ void multiply(const double* values, u32 entries, u32 rows, u32 quads, const Quad* in,
                         Quad* out) {
  __shared__ double staged_values[kStaged];
  __shared__ u32 staged_columns[kStaged], starts[256 + 1];
  const u32* const columns = reinterpret_cast<const u32*>(values + entries);
  const u32 first = blockIdx.x * (blockDim.x / quads);
  const u32 count = min(blockDim.x / quads, rows - first);
  for (u32 i = threadIdx.x; i <= count; i += blockDim.x) starts[i] = columns[entries + first + i];
  __syncthreads();

  const u32 row = min(threadIdx.x / quads, count), quad = threadIdx.x % quads;
  const u32 begin = starts[row], end = starts[min(row + 1, count)];
  Quad sum{};
  for (u32 base = starts[0]; base < starts[count]; base += kStaged) {
    const u32 limit = min(base + kStaged, starts[count]);
#pragma unroll
    for (u32 turn = 0; turn < kStaged; turn += 256) {
      if (const u32 i = turn + threadIdx.x; base + i < limit) {
        staged_values[i] = values[base + i];
        staged_columns[i] = columns[base + i];
      }
    }
    __syncthreads();
#pragma unroll 4
    for (u32 i = max(begin, base); i < min(end, limit); ++i) {
      sum.add(staged_values[i - base], in[u64{staged_columns[i - base]} * quads + quad]);
    }
    __syncthreads();
  }
  if (row < count) out[u64{first + row} * quads + quad] = sum;
}

/// With S = [X P W], the tiles of 4 x 4 on and above the diagonals of S'S and S'AS. A thread sums
/// one tile of each over every `shares`-th row, and `add_shares` then adds these in a fixed order.
__device__ void project(const Quad* blocks, u32 rows, u32 quads, u32 shares, Quad* partial) {
  const u32 side = kBasis * quads, tiles = side * (side + 1) / 2;
  const u32 share = thread_index() / tiles;
  if (share >= shares) return;
  u32 left = thread_index() % tiles, right = 0;
  while (left > right) left -= ++right;

  const u64 size = u64{rows} * quads;
  const Quad* const lefts = blocks + left / quads * size + left % quads;
  const Quad* const rights = blocks + right / quads * size + right % quads;
  Quad gram[4]{}, projected[4]{};
#pragma unroll 2
  for (u32 row = share; row < rows; row += shares) {
    const u64 at = u64{row} * quads;
    const Quad s = lefts[at], t = rights[at], product = rights[at + kBasis * size];
#pragma unroll
    for (int i = 0; i < 4; ++i) gram[i].add(s.at[i], t), projected[i].add(s.at[i], product);
  }
  Quad* const tile = partial + (u64{share} * 8 * side + 4 * left) * side + right;
#pragma unroll
  for (u32 i = 0; i < 4; ++i) tile[i * side] = gram[i], tile[(4 * side + i) * side] = projected[i];
}

__device__ void add_shares(const double* partial, u32 size, u32 shares, double* sums) {
  if (thread_index() >= size) return;
  double sum = 0;
#pragma unroll 32
  for (u32 share = 0; share < shares; ++share) sum += partial[u64{share} * size + thread_index()];
  sums[thread_index()] = sum;
}

/// In place: X = S Cx and P = S Cp, the same for AX and AP, and W = AX - X diag(eigenvalues).
/// `factors` has a row of Cx and Cp for each column of S, and then the eigenvalues.
__device__ void update(Quad* blocks, u32 rows, u32 quads, const Quad* factors) {
  const u32 row = blockIdx.x * (blockDim.x / quads) + threadIdx.x / quads;
  const bool has_row = threadIdx.x / quads < blockDim.x / quads && row < rows;
  const u64 size = u64{rows} * quads;
  Quad x{}, p{}, ax{}, ap{};
  factors += threadIdx.x % quads;
  for (u32 quad = 0; has_row && quad < quads; ++quad) {
    const Quad* const from = blocks + u64{row} * quads + quad;
#pragma unroll
    for (u32 block = 0; block < kBasis; ++block) {
      const Quad s = from[block * size], product = from[(kBasis + block) * size];
#pragma unroll
      for (u32 i = 0; i < 4; ++i) {
        const Quad* const own = factors + (4 * (block * quads + quad) + i) * 2 * quads;
        const Quad cx = own[0], cp = own[quads];
        x.add(s.at[i], cx), ax.add(product.at[i], cx);
        p.add(s.at[i], cp), ap.add(product.at[i], cp);
      }
    }
  }
  __syncthreads();  // the row's other threads read what this one overwrites
  if (!has_row) return;
  const Quad eigenvalues = factors[4 * kBasis * quads * 2 * quads];
  Quad residual = ax;
#pragma unroll
  for (int i = 0; i < 4; ++i) residual.at[i] -= eigenvalues.at[i] * x.at[i];
  Quad* const to = blocks + u64{row} * quads + threadIdx.x % quads;
  to[0] = x, to[size] = p, to[2 * size] = residual, to[3 * size] = ax, to[4 * size] = ap;
}

GPM_EXPORT(multiply)
GPM_EXPORT(project)
GPM_EXPORT(add_shares)
GPM_EXPORT(update)
