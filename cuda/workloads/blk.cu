// Black-Scholes prices of European calls and puts.
#include "common/random.cuh"

__device__ float normal_cdf(float x) { return 0.5f * erfcf(-0.70710678f * x); }

__device__ void price(const float* spots, const float* strikes, const float* years, float* calls,
                      float* puts, u64 count, float drift, float rate, float volatility) {
  for (u64 i = thread_index(); i < count; i += thread_count()) {
    const float spot = spots[i] * drift, spread = volatility * sqrtf(years[i]);
    const float d1 = (logf(spot / strikes[i]) + rate * years[i]) / spread + 0.5f * spread;
    const float discounted = strikes[i] * expf(-rate * years[i]);
    const float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - spread);
    calls[i] = spot * n1 - discounted * n2;
    puts[i] = discounted * (1 - n2) - spot * (1 - n1);
  }
}

GPM_EXPORT(price)
