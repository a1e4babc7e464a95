// One step of heat flow over a square chip. Edges are clamped.
#include "common/random.cuh"

/// Each rate is the step's length over the cell's capacity and the resistance in that direction.
__device__ void diffuse(const float* before, const float* power, float* after, u32 side,
                        float heating, float lateral_rate, float vertical_rate, float ambient) {
  for (u64 cell = thread_index(); cell < u64{side} * side; cell += thread_count()) {
    const u32 row = static_cast<u32>(cell) / side, column = cell - u64{row} * side;
    const float here = before[cell];
    const float north = before[row > 0 ? cell - side : cell] - here;
    const float south = before[row + 1 < side ? cell + side : cell] - here;
    const float west = before[column > 0 ? cell - 1 : cell] - here;
    const float east = before[column + 1 < side ? cell + 1 : cell] - here;
    after[cell] = here + (heating * power[cell] + lateral_rate * (north + south + west + east) +
                          vertical_rate * (ambient - here));
  }
}

GPM_EXPORT(diffuse)
