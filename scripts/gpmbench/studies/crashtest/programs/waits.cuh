// Calls that say that they wait, with nothing around them that would wait in their place.
#pragma once

#include "common.cuh"
#include "gpm/checkpoint.cuh"
#include "gpm/checkpoint_set.cuh"
#include "gpm/chunks.cuh"
#include "gpm/redo_log.cuh"

inline void unawaited_saves(const gpm::Pool& pool) {
  int *const cells = new_cells(), *const others = new_cells();
  const auto buffers = [](int* at) { return std::vector<gpm::Buffer>{{at, kCells * sizeof *at}}; };
  if (recovering) {
    if (!promised["group"]) return;
    const int step = gpm::CheckpointGroup::open(pool, "group", buffers(cells)).restore();
    require(step >= promised["group"], "an acknowledged checkpoint is gone");
    return require_cells(cells, step);
  }
  {
    auto group = gpm::CheckpointGroup::create(pool, "group", buffers(cells));
    set_cells<<<kBlocks, kThreads>>>(cells, 1);
    group.start_save(1);
    set_cells<<<kBlocks, kThreads>>>(cells, 2);
    group.save(2);
    promise("group", 2);

    const cudaStream_t stream = side_stream();
    group.rebind(buffers(others), side_stream());
    set_cells<<<kBlocks, kThreads, 0, stream>>>(others, 3);
    group.save(3, gpm::Transfer::dma, stream);
    promise("group", 3);

    set_cells<<<kBlocks, kThreads, 0, stream>>>(others, 4);
    group.start_save(4, stream);
  }
  promise("group", 4);
}

__global__ void save_set(gpm::CheckpointSetView set, int step) {
  if (!set.write(0, 0, 0, kCells * sizeof(int)) || !set.finish(0, step)) __trap();
}

inline void unawaited_kernel(const gpm::Pool& pool) {
  if (recovering) {
    if (!promised["set"]) return;
    return require(gpm::CheckpointSet::open(pool, "set").step(0) == 1, "a checkpoint is gone");
  }
  auto set = gpm::CheckpointSet::create(pool, "set", {1, 1, kCells * sizeof(int)});
  set.add(0, new_cells(), kCells * sizeof(int));
  save_set<<<1, 1>>>(set.view(), 1);
  promise("set", set.step(0));
}

/// The region is rewritten once its log has been cleared, and no batch may come after that.
inline void unawaited_batch(const gpm::Pool& pool) {
  const gpm::u64 rewritten = 2;
  if (recovering) {
    if (!promised["rewritten"]) return;
    gpm::Region region = gpm::Region::open(pool, "word");
    gpm::RedoLog<gpm::u64>::open(pool, "redo", region);
    return require(memcmp(region.data(), &rewritten, 8) == 0, "a cleared batch was applied");
  }
  gpm::Region region = gpm::Region::create(pool, "word", 8);
  auto log = gpm::RedoLog<gpm::u64>::create(pool, "redo", region, 1);
  const auto change = gpm::Change<gpm::u64>::of(0, 1);
  cudaMemcpy(log.staging(), &change, sizeof change, cudaMemcpyDefault);
  log.commit(1, 1);
  log.clear();
  region.write(region.data(), &rewritten, 8);
  region.persist(region.data(), 8);
  promise("rewritten", 1);
  log.drain();
}

inline void unawaited_calls() {
  const gpm::Pool pool(getenv("GPM_POOL"));
  unawaited_saves(pool);
  unawaited_kernel(pool);
  unawaited_batch(pool);
}

// A buffer is cut by its content, and its chunks' digests are committed.

constexpr int kChunkedWords = 32;

__global__ void scramble(gpm::u64* words) { words[threadIdx.x] = gpm::detail::mix(threadIdx.x); }

inline void chunk_digests() {
  struct Entry {
    gpm::u64 begin, end;
    gpm::Digest digest;
  };
  constexpr gpm::u64 kSize = 8 * kChunkedWords;
  constexpr gpm::ChunkSizes kSizes{8, 48, kSize};
  const gpm::Pool pool(getenv("GPM_POOL"));
  if (!recovering) {
    gpm::Region region = gpm::Region::create(pool, "digests", kChunkedWords * sizeof(Entry));
    gpm::u64* words;
    cudaMalloc(&words, kSize);
    const cudaStream_t stream = side_stream();
    scramble<<<1, kChunkedWords, 0, stream>>>(words);
    gpm::Chunks chunks = gpm::Chunks::by_content(words, kSize, kSizes, stream);
    require(chunks.count() > 1, "the content made no cut");
    gpm::Digest digests[kChunkedWords] = {};
    chunks.hash(digests, stream);
    for (gpm::u64 i = 0; i < chunks.count(); ++i) {
      const Entry entry{chunks.bounds()[i], chunks.bounds()[i + 1], digests[i]};
      region.write(region.data() + i * sizeof entry, &entry, sizeof entry);
    }
    region.persist(region.data(), region.size());
    region.commit(chunks.count());
    return promise("chunks", chunks.count());
  }
  if (!pool.contains("digests")) return require(!acknowledged, "the digests are gone");
  const gpm::Region region = gpm::Region::open(pool, "digests");
  require(int(region.mark()) >= promised["chunks"], "an acknowledged commit is gone");
  gpm::u64 words[kChunkedWords];
  for (int i = 0; i < kChunkedWords; ++i) words[i] = gpm::detail::mix(i);
  for (gpm::u64 i = 0; i < region.mark(); ++i) {
    const auto [begin, end, digest] = reinterpret_cast<const Entry*>(region.data())[i];
    require(digest == gpm::sha256(reinterpret_cast<char*>(words) + begin, end - begin),
            "a digest is wrong");
  }
}
