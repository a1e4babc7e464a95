// The algorithms of kernels.py, written by hand. `n` is the length or the side of the first input,
// and a multiple of 128 but for `reduction`. A block has 256 threads.
#include "streams.cuh"

__device__ inline float4 load4(const float* at) { return *reinterpret_cast<const float4*>(at); }
__device__ inline void store4(float* at, float4 four) { *reinterpret_cast<float4*>(at) = four; }
__device__ inline float4 add4(float4 a, float4 b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

// sum
__device__ void sum(Streams s, int, int n) {
  const int i = 4 * (blockIdx.x * 256 + threadIdx.x);
  if (i < n) store4(s.out + i, add4(load4(s.in[0] + i), load4(s.in[1] + i)));
}
GPM_EXPORT(sum)

// sgemm
/// A block has 128 x 128 of the product and a thread 8 x 8, in four quarters. Slices of depth 8
/// alternate between two buffers of shared memory, and the next is loaded while one is multiplied.
__device__ void sgemm(Streams s, int, int n) {
  __shared__ float4 a_slices[2][8][33], b_slices[2][8][32];  // A's are transposed, and padded
  const int t = threadIdx.x, top = blockIdx.x / (n / 128) * 128,
            left = blockIdx.x % (n / 128) * 128;
  const int y = t / 64 * 4 + t / 8 % 4, x = t / 32 % 2 * 8 + t % 8;  // a warp is 4 x 8 threads
  const float* a = s.in[0] + (top + t / 2) * n + t % 2 * 4;
  const float* b = s.in[1] + t / 32 * n + left + t % 32 * 4;
  float4 next_a = load4(a), next_b = load4(b);
  float sums[8][8]{};
  for (int slice = 0; slice < n / 8; ++slice) {
    auto& as = a_slices[slice % 2];
    auto& bs = b_slices[slice % 2];
    float* const to = reinterpret_cast<float*>(as[t % 2 * 4]) + t / 2;
    to[0] = next_a.x, to[132] = next_a.y, to[2 * 132] = next_a.z, to[3 * 132] = next_a.w;
    bs[t / 32][t % 32] = next_b;
    __syncthreads();
    if (slice + 1 < n / 8) next_a = load4(a += 8), next_b = load4(b += 8 * n);
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      const float4 p = as[k][y], q = as[k][16 + y], u = bs[k][x], v = bs[k][16 + x];
      const float rows[] = {p.x, p.y, p.z, p.w, q.x, q.y, q.z, q.w};
      const float columns[] = {u.x, u.y, u.z, u.w, v.x, v.y, v.z, v.w};
#pragma unroll
      for (int e = 0; e < 64; ++e) {
        sums[e / 8][e % 8] = fmaf(rows[e / 8], columns[e % 8], sums[e / 8][e % 8]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    float* const out = s.out + (top + i / 4 * 64 + 4 * y + i % 4) * n + left + 4 * x;
    store4(out, {sums[i][0], sums[i][1], sums[i][2], sums[i][3]});
    store4(out + 64, {sums[i][4], sums[i][5], sums[i][6], sums[i][7]});
  }
}
GPM_EXPORT(sgemm)

// filter
/// A thread has 4 x 4 pixels, and reads each of the six rows around them once.
__device__ void filter(Streams s, int, int n) {
  const int top = blockIdx.x / (n / 128) * 32 + threadIdx.x / 32 * 4;
  const int left = blockIdx.x % (n / 128) * 128 + threadIdx.x % 32 * 4;
  float4 rows[6];
#pragma unroll
  for (int i = 0; i < 6; ++i) {
    const float* const row = s.in[0] + min(max(top + i - 1, 0), n - 1) * n;
    const float4 p = load4(row + left);
    const float before = row[max(left - 1, 0)], after = row[min(left + 4, n - 1)];
    rows[i] = add4(add4(p, p), {before + p.y, p.x + p.z, p.y + p.w, p.z + after});
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float4 p = add4(add4(rows[i], rows[i + 2]), add4(rows[i + 1], rows[i + 1]));
    store4(s.out + (top + i) * n + left, {p.x / 16, p.y / 16, p.z / 16, p.w / 16});
  }
}
GPM_EXPORT(filter)

// black_scholes
__device__ inline float normal_share(float d) {
  const float k = 1 / (1 + 0.2316419f * fabsf(d));
  const float series = -0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f));
  const float tail = 0.39894228f * expf(-0.5f * d * d) * k * (0.31938153f + k * series);
  return d > 0 ? 1 - tail : tail;
}
__device__ inline float call_price(float price, float strike, float years) {
  constexpr float kRate = 0.02f, kVolatility = 0.3f;
  const float spread = kVolatility * sqrtf(years);
  const float d = (logf(price / strike) + (kRate + kVolatility * kVolatility / 2) * years) / spread;
  return price * normal_share(d) - strike * expf(-kRate * years) * normal_share(d - spread);
}
__device__ void black_scholes(Streams s, int, int n) {
  const int i = 4 * (blockIdx.x * 256 + threadIdx.x);
  if (i >= n) return;
  const float4 p = load4(s.in[0] + i), k = load4(s.in[1] + i), t = load4(s.in[2] + i);
  store4(s.out + i, {call_price(p.x, k.x, t.x), call_price(p.y, k.y, t.y),
                     call_price(p.z, k.z, t.z), call_price(p.w, k.w, t.w)});
}
GPM_EXPORT(black_scholes)

// prefix_sum
__device__ void prefix_sum(Streams s, int step, int n) {
  const int i = 4 * (blockIdx.x * 256 + threadIdx.x), back = max(1 << step, 4);
  if (i >= n) return;
  const float4 own = load4(s.in[0] + i);
  float4 before = i >= back ? load4(s.in[0] + i - back) : float4{};
  if (step == 0) before = {before.w, own.x, own.y, own.z};
  if (step == 1) before = {before.z, before.w, own.x, own.y};
  store4(s.out + i, add4(own, before));
}
GPM_EXPORT(prefix_sum)

// floyd_warshall
__device__ void floyd_warshall(Streams s, int step, int n) {
  const int top = blockIdx.x / (n / 128) * 32 + threadIdx.x / 32 * 4;
  const int left = blockIdx.x % (n / 128) * 128 + threadIdx.x % 32 * 4;
  const float4 from = load4(s.in[0] + step * n + left);
  float4 paths[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float to = s.in[0][(top + i) * n + step];
    const float4 p = load4(s.in[0] + (top + i) * n + left), q = add4({to, to, to, to}, from);
    paths[i] = {fminf(p.x, q.x), fminf(p.y, q.y), fminf(p.z, q.z), fminf(p.w, q.w)};
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) store4(s.out + (top + i) * n + left, paths[i]);
}
GPM_EXPORT(floyd_warshall)

// reduction
__device__ void reduction(Streams s, int, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x, left = (n + 31) / 32;
  if (i >= left) return;
  float total = 0;
#pragma unroll
  for (int k = 0; k < 32; ++k) total += i + k * left < n ? s.in[0][i + k * left] : 0;
  s.out[i] = total;
}
GPM_EXPORT(reduction)
