// Speckle-reducing anisotropic diffusion. The pool holds two images, and an iteration writes the
// one that the mark does not point to.
#include "common/appends.cuh"
#include "common/random.cuh"

constexpr u32 kWindow = 32;

struct Neighbours {
  u32 north, south, west, east;  // a pixel at an edge is its own neighbour there
};

__device__ Neighbours neighbours_of(u32 pixel, u32 pixels, u32 columns) {
  const u32 column = pixel % columns;
  return {pixel >= columns ? pixel - columns : pixel,
          pixels - pixel > columns ? pixel + columns : pixel, column > 0 ? pixel - 1 : pixel,
          column + 1 < columns ? pixel + 1 : pixel};
}

__device__ void exponentiate(float* image, u32 pixels) {
  for (u64 i = thread_index(); i < pixels; i += thread_count()) image[i] = expf(image[i]);
}

/// One block finds q0, the variance over the squared mean in the top-left window.
__device__ void measure_speckle(const float* image, u32 pixels, u32 columns, float* q0) {
  const u32 width = min(columns, kWindow), count = width * min(pixels / columns, kWindow);
  double sum = 0, squares = 0;
  for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
    const double value = image[i / width * columns + i % width];
    sum += value;
    squares += value * value;
  }
  const double mean = block_scan(sum).total / count;
  const double variance = block_scan(squares).total / count - mean * mean;
  if (threadIdx.x == 0) *q0 = variance / (mean * mean);
}

__device__ void find_coefficients(const float* image, u32 pixels, u32 columns, const float* speckle,
                                  float* coefficients) {
  const float q0 = *speckle;
  for (u64 pixel = thread_index(); pixel < pixels; pixel += thread_count()) {
    const Neighbours at = neighbours_of(pixel, pixels, columns);
    const float here = image[pixel], inverse = 1 / here;
    const float n = image[at.north] - here, s = image[at.south] - here;
    const float w = image[at.west] - here, e = image[at.east] - here;
    const float gradient = (n * n + s * s + w * w + e * e) * inverse * inverse;
    const float laplacian = (n + s + w + e) * inverse, scale = 1 + laplacian / 4;
    const float q = (gradient / 2 - laplacian * laplacian / 16) / (scale * scale);
    // 1 / (1 + (q - q0) / (q0 (1 + q0))), without the cancellation. It is never negative.
    coefficients[pixel] = fminf(q0 * (1 + q0) / (q0 * q0 + q), 1);
  }
}

/// A thread takes four pixels, so that it writes 16 bytes. Images are padded to whole fours.
template <class Policy>
__device__ void diffuse(const float* image, const float* coefficients, u32 pixels, u32 columns,
                        float lambda, float4* next, float4* durable, gpm::MarkView iterations,
                        u64 iteration, u32* arrived) {
  for (u64 quad = thread_index(); 4 * quad < pixels; quad += thread_count()) {
    float values[4] = {};
    for (u32 i = 0; i < 4; ++i) {
      const u32 pixel = 4 * quad + i;
      if (pixel >= pixels) continue;
      const Neighbours at = neighbours_of(pixel, pixels, columns);
      const float here = image[pixel];
      float flow = coefficients[pixel] * ((image[at.north] - here) + (image[at.west] - here));
      flow = fmaf(coefficients[at.south], image[at.south] - here, flow);
      flow = fmaf(coefficients[at.east], image[at.east] - here, flow);
      values[i] = fmaf(lambda / 4, flow, here);
    }
    const float4 result{values[0], values[1], values[2], values[3]};
    next[quad] = result;
    Policy::store(durable, quad, result);
  }
  if (Policy::finish_grid(arrived)) Policy::commit(iterations, iteration);
}

GPM_EXPORT(exponentiate)
GPM_EXPORT(measure_speckle)
GPM_EXPORT(find_coefficients)
EXPORT_APPENDING(diffuse)
