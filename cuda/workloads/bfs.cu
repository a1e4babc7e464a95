// Breadth-first search, one launch a level.
//
// The durable state is the queue of visited vertices, in which a flag marks the first of each
// level. Its length is the commit mark, so a level and its size commit in one store.
#include "common/appends.cuh"

constexpr u32 kStartsLevel = 1u << 31;
constexpr u32 kThreadsPerVertex = 4;

struct Search {
  u32 begin, end;  // the frontier, in the queue
  u32 tail;        // where the next vertex goes
  u32 launches;
  u32 arrived;
};

template <class Policy>
__device__ void enqueue_source(u32 source, u32* queue, u32* durable, gpm::MarkView length) {
  queue[0] = source | kStartsLevel;
  Policy::store(durable, 0, queue[0]);
  Policy::persist();
  Policy::commit(length, 1);
}

/// Rebuilds the rest from a committed queue. `visited` and `search` start as zeros.
__device__ void resume(const u32* queue, u32 length, u32* visited, Search* search) {
  if (thread_index() == 0) search->end = search->tail = length;
  for (u64 i = thread_index(); i < length; i += thread_count()) {
    const u32 vertex = queue[i] & ~kStartsLevel;
    atomicOr(&visited[vertex / 32], 1u << vertex % 32);
    if (queue[i] & kStartsLevel) atomicMax(&search->begin, static_cast<u32>(i));
  }
}

/// Takes no level number, so the host can queue launches without knowing when the search ends.
/// Each tells it the queue's new length through the ring `lengths`, in pinned memory.
template <class Policy>
__device__ void expand(const u32* offsets, const u32* targets, u32* visited, u32* queue,
                       u32* durable, gpm::MarkView length, Search* search, volatile u32* lengths,
                       u32 ring_size) {
  const u32 begin = search->begin, end = search->end;
  if (begin == end) return;
  for (u64 i = thread_index(); i < u64{end - begin} * kThreadsPerVertex; i += thread_count()) {
    const u32 vertex = queue[begin + i / kThreadsPerVertex] & ~kStartsLevel;
    const u64 last = offsets[vertex + 1];
    for (u64 arc = offsets[vertex] + i % kThreadsPerVertex; arc < last; arc += kThreadsPerVertex) {
      const u32 target = targets[arc], bit = 1u << target % 32;
      if (atomicOr(&visited[target / 32], bit) & bit) continue;
      const u32 position = atomicAdd(&search->tail, 1u);
      const u32 entry = position == end ? target | kStartsLevel : target;
      queue[position] = entry;
      Policy::store(durable, position, entry);
    }
  }
  if (!Policy::finish_grid(&search->arrived)) return;
  const u32 tail = *static_cast<volatile u32*>(&search->tail);
  if (tail != end) Policy::commit(length, tail);
  search->begin = end;
  search->end = tail;
  lengths[search->launches++ % ring_size] = tail;
}

EXPORT_APPENDING(enqueue_source)
GPM_EXPORT(resume)
EXPORT_APPENDING(expand)
