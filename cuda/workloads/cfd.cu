// Finite volumes for the 3-D Euler equations on tetrahedra.
#include "common/kernel.cuh"

constexpr float kGamma = 1.4f;
constexpr float kDissipation = 0.2f;
constexpr int kWall = -1;  // any other negative neighbour is the far field

// The conserved quantities. Momentum has three components.
constexpr int kDensity = 0, kMomentum = 1, kEnergy = 4, kFields = 5;

struct Fields {
  float* of[kFields];
};

struct Mesh {
  const float* sizes;
  const int* neighbours;  // [face][cell]
  const float* normals;   // [face][axis][cell]: into the cell, as long as the face's area
  u64 cells;
};

struct Gas {
  float amount[kFields];
  float velocity[3];
  float pressure;
  float fastest_wave;  // the speed of the flow plus that of sound
};

__device__ Gas gas_at(const Fields& fields, u64 cell) {
  Gas gas;
  for (int field = 0; field < kFields; ++field) gas.amount[field] = fields.of[field][cell];
  const float density = gas.amount[kDensity];
  float speed_squared = 0;
  for (int axis = 0; axis < 3; ++axis) {
    gas.velocity[axis] = gas.amount[kMomentum + axis] / density;
    speed_squared += gas.velocity[axis] * gas.velocity[axis];
  }
  gas.pressure = (kGamma - 1) * (gas.amount[kEnergy] - 0.5f * density * speed_squared);
  gas.fastest_wave = sqrtf(speed_squared) + sqrtf(kGamma * gas.pressure / density);
  return gas;
}

/// Adds one side's half of the mean flux through a face.
__device__ void add_half_flux(const Gas& gas, const float* normal, float* inflow) {
  float volume = 0;
  for (int axis = 0; axis < 3; ++axis) {
    volume += 0.5f * normal[axis] * gas.velocity[axis];
    inflow[kMomentum + axis] += 0.5f * normal[axis] * gas.pressure;
  }
  for (int field = 0; field < kFields; ++field) inflow[field] += volume * gas.amount[field];
  inflow[kEnergy] += volume * gas.pressure;
}

/// One Runge-Kutta stage: `to` = `start` + the cell's time step / `divisor` x the inflow of `from`.
///
/// Each cell sums its own four faces, so no result depends on the schedule. `to` may be `start`,
/// of which a thread reads only its own cell, but not `from`. `far_field` has a single cell.
__device__ void stage(Mesh mesh, Fields far_field, Fields start, Fields from, Fields to,
                      float divisor) {
  for (u64 cell = thread_index(); cell < mesh.cells; cell += thread_count()) {
    const Gas inside = gas_at(from, cell);
    float inflow[kFields] = {};
    for (int face = 0; face < 4; ++face) {
      float normal[3], area_squared = 0;
      for (int axis = 0; axis < 3; ++axis) {
        normal[axis] = mesh.normals[(face * 3 + axis) * mesh.cells + cell];
        area_squared += normal[axis] * normal[axis];
      }
      const int neighbour = mesh.neighbours[face * mesh.cells + cell];
      if (neighbour == kWall) {
        for (int axis = 0; axis < 3; ++axis) {
          inflow[kMomentum + axis] += normal[axis] * inside.pressure;
        }
        continue;
      }
      const Gas outside = neighbour < 0 ? gas_at(far_field, 0) : gas_at(from, neighbour);
      add_half_flux(inside, normal, inflow);
      add_half_flux(outside, normal, inflow);
      if (neighbour < 0) continue;
      const float mixing =
          kDissipation * sqrtf(area_squared) * 0.5f * (inside.fastest_wave + outside.fastest_wave);
      for (int field = 0; field < kFields; ++field) {
        inflow[field] += mixing * (outside.amount[field] - inside.amount[field]);
      }
    }
    const Gas before = gas_at(start, cell);
    const float step = 0.5f / (sqrtf(mesh.sizes[cell]) * before.fastest_wave * divisor);
    for (int field = 0; field < kFields; ++field) {
      to.of[field][cell] = before.amount[field] + step * inflow[field];
    }
  }
}

GPM_EXPORT(stage)
