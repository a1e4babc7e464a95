// What generated kernels are made of. A thread computes several elements, its lanes, and takes each
// statement for all of them before the next. So the compiler loads once what lanes have in common.
#define EACH(e) _Pragma("unroll") for (int e = 0; e < Place::kLanes; ++e)

namespace subset {

template <class T>
__device__ T smaller(T a, T b) {
  return b < a ? b : a;
}
template <class T>
__device__ T larger(T a, T b) {
  return b > a ? b : a;
}
/// Both sides have been computed, which spares a branch.
template <class T>
__device__ T choose(bool first, T a, T b) {
  return first ? a : b;
}
__device__ inline int magnitude(int a) { return a < 0 ? int(0u - a) : a; }
__device__ inline float magnitude(float a) { return fabsf(a); }
__device__ inline int quotient(int a, int b) { return a / b - (a % b < 0); }
__device__ inline int modulo(int a, int b) { return a % b + (a % b < 0 ? b : 0); }
__device__ inline int to_int(int a) { return a; }
__device__ inline int to_int(float a) {
  return a != a ? 0 : a >= 0x1p31f ? 0x7fffffff : int(larger(a, -0x1p31f));
}
__device__ inline const float* aligned(const float* stream) {
  return static_cast<const float*>(__builtin_assume_aligned(stream, 16));
}

/// A block computes one tile of the output. Its threads are kAcross x kDown, and each has kHigh
/// rows of kGroups groups of four columns. A lane beyond the edge repeats an element within it.
template <int kRows, int kColumns, int kAcross, int kDown, int kGroups, int kHigh>
struct Tile {
  static constexpr int kLanes = 4 * kGroups * kHigh;
  static constexpr int kWidth = 4 * kGroups * kAcross, kHeight = kHigh * kDown;
  static constexpr int kPerRow = (kColumns + kWidth - 1) / kWidth;
  const int top = blockIdx.x / kPerRow * kHeight + threadIdx.x / kAcross % kDown * kHigh;
  const int left = blockIdx.x % kPerRow * kWidth + threadIdx.x % kAcross * 4;

  __device__ int row_of(int e) const { return top + e / (4 * kGroups); }
  __device__ int column_of(int e) const { return left + e / 4 % kGroups * 4 * kAcross + e % 4; }
  __device__ int row(int e) const {
    return kRows % kHeight == 0 ? row_of(e) : smaller(row_of(e), kRows - 1);
  }
  __device__ int column(int e) const {
    if (kColumns % kWidth == 0) return column_of(e);
    if (kColumns % 4 == 0) return smaller(column_of(e & ~3) / 4, kColumns / 4 - 1) * 4 + e % 4;
    return smaller(column_of(e), kColumns - 1);
  }
  __device__ int offset(int e) const { return row(e) * kColumns + column(e); }

  __device__ __forceinline__ void write(float* to, const float (&lanes)[kLanes]) const {
#pragma unroll
    for (int e = 0; e < kLanes; e += kColumns % 4 == 0 ? 4 : 1) {
      if (row(e) != row_of(e) || column(e) != column_of(e)) continue;
      float* const at = to + offset(e);
      if constexpr (kColumns % 4 == 0) {
        const float4 four{lanes[e], lanes[e + 1], lanes[e + 2], lanes[e + 3]};
        gpm::store(reinterpret_cast<float4*>(at), four);
      } else {
        gpm::store(at, lanes[e]);
      }
    }
  }

  __device__ static bool is_done(const Streams& streams, int step) {
    return streams.done && streams.done[blockIdx.x] > unsigned(step);
  }

  /// No pass writes what it reads, so a tile that is torn can be computed again, with no log.
  __device__ __forceinline__ void finish(const Streams& streams, int step,
                                         const float (&lanes)[kLanes]) const {
    write(streams.out, lanes);
    if (!streams.saved) return;
    write(streams.saved, lanes);
    __syncthreads();
    if (threadIdx.x != 0) return;
    gpm::persist();  // the tile before its mark
    gpm::store(streams.marks + blockIdx.x, step + 1u);
    gpm::persist();  // the mark before the next pass overwrites this one's input
  }
};

}  // namespace subset

using namespace subset;
