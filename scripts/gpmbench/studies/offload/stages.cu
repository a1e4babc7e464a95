// The tasks of the three applications. Each is one function of a row and a column, which a core
// loops over or a GPU launches.
#include <algorithm>
#include <type_traits>

#include "gpm/device.cuh"

namespace {

using Pixel = unsigned char;
using Gradient = unsigned short;  // four times its length, plus its direction

#define BOTH __host__ __device__ inline __attribute__((always_inline))

constexpr int kControl = 8, kTiles = 4;  // on a side of the surface
constexpr int kWeak = 40, kStrong = 100;

struct Shape {
  int rows, columns, extra;
  bool inside = false;  // the pixel is known to be two or more from the frame's border
};

/// The Bernstein polynomials at t.
BOTH void basis(float t, float* values) {
  float rising = 1, falling = 1, choose = 1;
  for (int i = 0; i < kControl; ++i) {
    values[i] = choose * rising;
    rising *= t;
    choose = choose * (kControl - 1 - i) / (i + 1);
  }
  for (int i = kControl - 1; i >= 0; --i) values[i] *= falling, falling *= 1 - t;
}

/// A point of the tile whose number is `extra`, as three planes of coordinates.
struct Surface {
  BOTH static void at(int y, int x, Shape s, const float* control, const float*, float* out) {
    const float step = 1.0f / (kTiles * s.rows - 1);
    float down[kControl], across[kControl];
    basis((s.extra / kTiles * s.rows + y) * step, down);
    basis((s.extra % kTiles * s.columns + x) * step, across);
    for (int axis = 0; axis < 3; ++axis) {
      float sum = 0;
      for (int i = 0; i < kControl; ++i) {
        float row = 0;
        for (int j = 0; j < kControl; ++j) row += across[j] * *control++;
        sum += down[i] * row;
      }
      out[(axis * s.rows + y) * s.columns + x] = sum;
    }
  }
};

/// Zero outside the frame.
template <class T>
BOTH int pixel(const T* frame, Shape s, int y, int x) {
  const bool exists = s.inside || (y >= 0 && y < s.rows && x >= 0 && x < s.columns);
  return exists ? frame[y * s.columns + x] : 0;
}

struct Blur {
  BOTH static void at(int y, int x, Shape s, const Pixel* in, const Pixel*, Pixel* out) {
    const int weights[] = {1, 4, 6, 4, 1};
    int sum = 0;
    for (int i = 0; i < 5; ++i) {
      for (int j = 0; j < 5; ++j)
        sum += weights[i] * weights[j] * pixel(in, s, y + i - 2, x + j - 2);
    }
    out[y * s.columns + x] = sum / 256;
  }
};

/// The directions are across, down, and the diagonals that fall and rise to the right.
struct Sobel {
  BOTH static void at(int y, int x, Shape s, const Pixel* in, const Pixel*, Gradient* out) {
    int dx = 0, dy = 0;
    for (int i = -1; i <= 1; ++i) {
      dx += (i ? 1 : 2) * (pixel(in, s, y + i, x + 1) - pixel(in, s, y + i, x - 1));
      dy += (i ? 1 : 2) * (pixel(in, s, y + 1, x + i) - pixel(in, s, y - 1, x + i));
    }
    const int wide = dx < 0 ? -dx : dx, tall = dy < 0 ? -dy : dy;
    const int direction = 5 * tall <= 2 * wide ? 0 : 5 * wide <= 2 * tall ? 1 : dx * dy > 0 ? 2 : 3;
    out[y * s.columns + x] = 4 * (wide + tall) + direction;
  }
};

/// A peak along its gradient is 1 if weak, and 2 if strong.
struct Thin {
  BOTH static void at(int y, int x, Shape s, const Gradient* in, const Gradient*, Pixel* out) {
    const int length = in[y * s.columns + x] / 4, direction = in[y * s.columns + x] % 4;
    const auto tops = [&](int dy, int dx) {
      return (length >= pixel(in, s, y + dy, x + dx) / 4) &
             (length > pixel(in, s, y - dy, x - dx) / 4);
    };
    const int peak =
        (tops(0, 1) | tops(1, 0) << 1 | tops(1, 1) << 2 | tops(1, -1) << 3) >> direction & 1;
    out[y * s.columns + x] = peak * ((length >= kWeak) + (length >= kStrong));
  }
};

/// An edge is a peak that is strong, or beside a strong one.
struct Link {
  BOTH static void at(int y, int x, Shape s, const Pixel* in, const Pixel*, Pixel* out) {
    int around = 0;
    for (int i = -1; i <= 1; ++i) {
      for (int j = -1; j <= 1; ++j) around |= pixel(in, s, y + i, x + j);
    }
    out[y * s.columns + x] = in[y * s.columns + x] != 0 && around >= 2;
  }
};

/// A row is an example with `extra` inputs. The weights have a row for each input.
template <bool rectified>
struct Dense {
  BOTH static void at(int y, int x, Shape s, const float* in, const float* weights, float* out) {
    float sum = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 16  // or each load would wait for the one before
#endif
    for (int i = 0; i < s.extra; ++i) sum += in[y * s.extra + i] * weights[i * s.columns + x];
    out[y * s.columns + x] = rectified && sum < 0 ? 0 : sum;
  }
};

template <class Stage, class In, class Out>
__global__ void everywhere(Shape s, const In* first, const In* second, Out* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < s.rows * s.columns) Stage::at(i / s.columns, i % s.columns, s, first, second, out);
}

/// The inside of a frame is apart from its border, so that the compiler can vectorise it.
template <class Stage, class In, class Out>
void row_on_core(Stage, int y, Shape s, const In* first, const In* second, Out* __restrict__ out) {
  const Shape inner{s.rows, s.columns, s.extra, true};
  const int border = std::is_same_v<In, float>  ? 0
                     : y < 2 || y >= s.rows - 2 ? (s.columns + 1) / 2
                                                : 2;
  for (int x = 0; x < border; ++x) {
    Stage::at(y, x, s, first, second, out);
    Stage::at(y, s.columns - 1 - x, s, first, second, out);
  }
#pragma omp simd
  for (int x = border; x < s.columns - border; ++x) Stage::at(y, x, inner, first, second, out);
}

/// The same sums with their loops swapped. In a GPU's order a core is twenty times slower.
template <bool rectified>
void row_on_core(Dense<rectified>, int y, Shape s, const float* in, const float* weights,
                 float* __restrict__ out) {
  std::fill_n(out += y * s.columns, s.columns, 0);
  for (int i = 0; i < s.extra; ++i) {
    const float input = in[y * s.extra + i];
#pragma omp simd
    for (int x = 0; x < s.columns; ++x) out[x] += input * weights[i * s.columns + x];
  }
  for (int x = 0; rectified && x < s.columns; ++x) out[x] = out[x] < 0 ? 0 : out[x];
}

template <class Stage, class In, class Out>
int run(gpm::StreamHandle stream, Shape s, const In* first, const In* second, Out* out) {
  if (stream) {
    constexpr int kThreads = 128;
    const int blocks = (s.rows * s.columns + kThreads - 1) / kThreads;
    gpm::launch(everywhere<Stage, In, Out>, blocks, kThreads, stream, s, first, second, out);
  } else {
    for (int y = 0; y < s.rows; ++y) row_on_core(Stage{}, y, s, first, second, out);
  }
  return 0;
}

}  // namespace

/// With no stream, the calling core does the work.
#define STAGE(name, Stage, In, Out)                                                       \
  extern "C" int stage_##name(gpm::StreamHandle stream, int rows, int columns, int extra, \
                              const In* first, const In* second, Out* out) {              \
    return run<Stage>(stream, {rows, columns, extra}, first, second, out);                \
  }

STAGE(surface, Surface, float, float)
STAGE(blur, Blur, Pixel, Pixel)
STAGE(sobel, Sobel, Pixel, Gradient)
STAGE(thin, Thin, Gradient, Pixel)
STAGE(link, Link, Pixel, Pixel)
STAGE(first, Dense<true>, float, float)
STAGE(second, Dense<true>, float, float)
STAGE(scores, Dense<false>, float, float)
