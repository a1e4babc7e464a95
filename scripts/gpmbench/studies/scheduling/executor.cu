// Runs a schedule's steps, with a thread for each lane, so that Python takes no part in its time.
#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <exception>
#include <thread>
#include <vector>

#include "binding/guard.cuh"
#include "gpm/flush.cuh"

/// A row of the table that runtime.py builds. In an unnamed namespace, it would hide gpmc_execute.
struct Step {
  u64 lane;
  /// It takes up to 14 integers or pointers. Both supported ABIs let it ignore the spare ones.
  int (*function)(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64);
  u64 returns_status;
  gpm::StreamHandle stream;  // on which the function queues its work, if it does
  u64* log_entry;            // for a save
  u64 first_need, last_need;
  u64 arguments[14];
};

namespace {

using Clock = std::chrono::steady_clock;

struct alignas(64) Counter {
  std::atomic<u64> value{0};
};

struct Run {
  const Step* steps;
  u64 count;
  const u64* needs;
  u64 lanes;
  const u64* cores;  // one for each lane to spin on. If null, waiting lanes sleep
  u64 rounds;
  double* times;  // of each step's start and end in each round

  std::vector<Counter> done{count};  // rounds
  Counter arrived{}, released{}, failed{};
  Clock::time_point origin{};
  std::exception_ptr failure{};

  bool await(const Counter& counter, u64 value) const {
    while (counter.value < value && !failed.value) {
      if (!cores) std::this_thread::sleep_for(std::chrono::microseconds(20));
#ifdef __x86_64__
      asm volatile("pause");
#endif
    }
    return !failed.value;
  }

  double now() const { return std::chrono::duration<double>(Clock::now() - origin).count(); }

  void work(u64 lane) {
    if (cores) {
      cpu_set_t own;
      CPU_ZERO(&own);
      CPU_SET(cores[lane], &own);
      sched_setaffinity(0, sizeof own, &own);
    }
    cudaSetDevice(0);  // or the thread's first step would pay for finding the context
    for (u64 round = 1; round <= rounds; ++round) {
      if (++arrived.value == lanes * round) origin = Clock::now(), released.value = round;
      if (!await(released, round)) return;
      for (u64 i = 0; i < count; ++i) {
        if (steps[i].lane != lane) continue;
        for (u64 need = steps[i].first_need; need < steps[i].last_need; ++need) {
          if (!await(done[needs[need]], round)) return;
        }
        const double start = now();
        perform(steps[i]);
        const double end = now();
        done[i].value = round;
        double* const slot = times + 2 * ((round - 1) * count + i);
        slot[0] = start, slot[1] = end;
      }
    }
  }

  static void perform(const Step& step) {
    const u64* a = step.arguments;
    const int status = step.function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                     a[10], a[11], a[12], a[13]);
    if (step.returns_status && status != 0) {
      throw gpm::Error(gpm::Errc::device, "A step failed with status " + std::to_string(status));
    }
    if (step.stream) gpm::wait(step.stream);
    if (step.log_entry) {  // only now is the data that it vouches for durable
      *step.log_entry = 1;
      gpm::flush(step.log_entry, sizeof(u64));
    }
  }
};

}  // namespace

extern "C" {

int gpmc_execute(const Step* steps, u64 count, const u64* needs, u64 lanes, const u64* cores,
                 u64 rounds, double* times) {
  return guard([&] {
    Run run{steps, count, needs, lanes, cores, rounds, times};
    std::vector<std::thread> threads;
    for (u64 lane = 0; lane < lanes; ++lane) {
      threads.emplace_back([&run, lane] {
        try {
          run.work(lane);
        } catch (...) {
          if (run.failed.value++ == 0) run.failure = std::current_exception();
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    if (run.failure) std::rethrow_exception(run.failure);
  });
}

/// It lasts as long as the process.
int gpmc_lane_stream(gpm::StreamHandle* stream) {
  return guard([&] {
    if (const cudaError_t status = cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking)) {
      throw gpm::Error(gpm::Errc::device, cudaGetErrorString(status));
    }
  });
}

int step_copy(void* to, const void* from, u64 size, gpm::StreamHandle stream) {
  return cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream);
}

/// The lower triangle of a square of doubles that is stored by columns, in 16 rectangles.
int step_copy_lower(double* to, const double* from, u64 side, gpm::StreamHandle stream) {
  const u64 width = (side + 15) / 16, pitch = side * sizeof(double);
  for (u64 first = 0; first < side; first += width) {
    const u64 corner = first * (side + 1), bytes = (side - first) * sizeof(double);
    const u64 columns = std::min(width, side - first);
#ifdef GPM_EMULATED
    for (u64 at = corner; at < corner + columns * side; at += side) {
      if (const int status = step_copy(to + at, from + at, bytes, stream)) return status;
    }
    static_cast<void>(pitch);
#else
    const int status = cudaMemcpy2DAsync(to + corner, pitch, from + corner, pitch, bytes, columns,
                                         cudaMemcpyDefault, stream);
    if (status != 0) return status;
#endif
  }
  return 0;
}

int step_flush(void* to, const void* from, u64 size) {
  gpm::flush(std::memcpy(to, from, size), size);
  return 0;
}

}  // extern "C"
