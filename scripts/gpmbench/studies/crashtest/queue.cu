// Each way to append to a queue. Message `i` of a launch is the first `sizes[i]` bytes of row `i`,
// and `receipts[i]`, which the host may read at any time, gets what its append returned.
#include "common/kernel.cuh"
#include "gpm/queue_view.cuh"

struct Messages {
  const std::byte* rows;
  const u64* sizes;
  volatile u64* receipts;
  u64 count, row_size;

  __device__ const std::byte* row(u64 i) const { return rows + i * row_size; }
};

__device__ void append_by_threads(gpm::QueueView queue, Messages sent, double timeout) {
  for (u64 i = thread_index(); i < sent.count; i += thread_count()) {
    sent.receipts[i] = queue.append(sent.row(i), sent.sizes[i], timeout);
  }
}

__device__ void append_by_blocks(gpm::QueueView queue, Messages sent, double timeout) {
  for (u64 i = blockIdx.x; i < sent.count; i += gridDim.x) {
    const u64 number = queue.append_block(sent.row(i), sent.sizes[i], timeout);
    if (threadIdx.x == blockDim.x - 1) sent.receipts[i] = number;
  }
}

__device__ void append_by_grid(gpm::QueueView queue, Messages sent, double timeout, u64 first) {
  for (u64 i = 0; i < sent.count; ++i) {
    const u64 number = queue.append_grid(first + i, sent.row(i), sent.sizes[i], timeout);
    if (number != 0 && threadIdx.x == blockDim.x - 1) sent.receipts[i] = number;
  }
}

GPM_EXPORT(append_by_threads)
GPM_EXPORT(append_by_blocks)
GPM_EXPORT(append_by_grid)
