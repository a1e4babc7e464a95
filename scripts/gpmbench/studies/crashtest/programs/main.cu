// Subjects that are whole programs, for what only C++ can call: `programs NAME [recover]`.
#include "common.cuh"
#include "flushes.cuh"
#include "framework.cuh"
#include "gpm/checkpoint.cuh"
#include "gpm/heap.cuh"
#include "gpm/undo.cuh"
#include "killed.cuh"
#include "libgpmcp.cuh"
#include "libgpmlog.cuh"
#include "waits.cuh"

namespace {

template <class T>
T* map(const char* name, size_t count) {
  size_t size = count * sizeof(T);
  void* const address = gpm_map_file(name, size, true);
  require(address != nullptr);
  return static_cast<T*>(address);
}

// The paper's log: each thread pushes records, and later moves them from the log to a file.

constexpr int kRounds = 2;

struct Record {
  int place, twice, thrice;
};

__global__ void push(gpmlog* log, int round, bool shared) {
  const int place = 1 + round * kAll + gpm::thread_index();
  const Record record{place, 2 * place, 3 * place};
  if (gpmlog_insert(log, &record, sizeof record, shared ? threadIdx.x % 2 : -1) < 0) __trap();
}

__global__ void move_out(gpmlog* log, Record* moved, bool shared) {
  const int partition = shared ? int(gpm::thread_index()) : -1;
  for (Record record; partition < 2 && gpmlog_read(log, &record, sizeof record, partition) > 0;) {
    if (record.place < 1 || record.place > kRounds * kAll) __trap();
    gpm_memcpy_nodrain(&moved[record.place - 1], &record, sizeof record);
    gpmlog_remove(log, sizeof record, partition);
  }
}

void paper_log(bool shared) {
  size_t size = kRounds * kAll * sizeof(Record);
  Record* const moved = map<Record>("moved", kRounds * kAll);
  gpmlog* log = gpmlog_open("log");
  require(log || !acknowledged);
  if (!log && shared) log = gpmlog_create_conv("log", 2 * size, 2);
  if (!log) log = gpmlog_create_hcl("log", size, kBlocks, kThreads);
  for (int round = 0; !recovering && round < kRounds; ++round) {
    push<<<kBlocks, kThreads, 0, side_stream()>>>(log, round, shared);
    require(cudaDeviceSynchronize() == cudaSuccess, "a push failed");
    acknowledge();
  }
  move_out<<<kBlocks, kThreads>>>(log, moved, shared);
  require(cudaDeviceSynchronize() == cudaSuccess, "the log holds a record that was never pushed");
  for (int place = 1; place <= acknowledged * kAll; ++place) {
    const Record& record = moved[place - 1];
    require(record.place == place && record.twice == 2 * place && record.thrice == 3 * place,
            "an acknowledged record is neither in the log nor in the file");
  }
}

// The paper's checkpoints, saved by the host and by kernels in turn.

__global__ void save_slices(gpmcp* cp) {
  gpmcp_checkpoint_start(cp, 0, 0, 8 * gpm::thread_index(), 8);
}

__global__ void publish(gpmcp* cp, int step) { gpmcp_checkpoint_finish(cp, 0, step); }

void paper_checkpoint() {
  int *cells, restored[kCells];
  cudaMalloc(&cells, sizeof restored);
  gpmcp* const cp = gpmcp_create("checkpoint", sizeof restored, 1, 1);
  require(cp && gpmcp_register(cp, cells, sizeof restored, 0) == 0);
  for (int step = 1; !recovering && step <= kSaves; ++step) {
    const cudaStream_t stream = side_stream();
    set_cells<<<kBlocks, kThreads, 0, stream>>>(cells, step);
    if (step % 3 == 0) {
      require(gpmcp_checkpoint(cp, 0, step) == 0);
    } else {
      save_slices<<<kBlocks, kThreads, 0, stream>>>(cp);
      publish<<<1, 1, 0, stream>>>(cp, step);
      require(gpmcp_get_step(cp, 0) == step, "a kernel's checkpoint is not the newest");
    }
    acknowledge();
  }
  const long long step = gpmcp_get_step(cp, 0);
  require(std::max(step, 0ll) >= acknowledged, "an acknowledged checkpoint is gone");
  if (step < 0) return;
  require(gpmcp_restore(cp, 0) == 0);
  cudaMemcpy(restored, cells, sizeof restored, cudaMemcpyDefault);
  for (int i = 0; i < kCells; ++i) require(restored[i] == 100 * step + i, "a cell is wrong");
}

// Each of the paper's ways to make a store durable sets the bytes of one cache line to 1.

enum Way {
  kKernelCopy,
  kKernelFill,
  kKernelPersist,
  kKernelPersistRange,
  kKernelDrain,
  kPersistEnd,
  kHostCopy,
  kHostCopyFromHost,
  kHostFill,
  kHostPersist,
  kUnmapAfterHost,
  kUnmap,
  kCloseLog,
  kWays
};

struct alignas(64) Line {
  long long words[2];
};

constexpr Line kOnes{{0x0101010101010101, 0x0101010101010101}};

__global__ void set_line(Line* line, int way) {
  const Line ones = kOnes;
  if (way == kKernelCopy) return void(gpm_memcpy(line, &ones, sizeof ones.words));
  if (way == kKernelFill) return void(gpm_memset(line, 1, sizeof ones.words));
  gpm_memset_nodrain(line, 1, sizeof ones.words);
  if (way == kKernelPersist) gpm_persist();
  if (way == kKernelPersistRange) gpm_persist(line, sizeof *line);
  if (way == kKernelDrain) gpm_drain();
}

void paper_memory() {
  Line *lines = map<Line>("lines", kWays), *source;
  for (int way = 0; way < acknowledged; ++way) {
    require(memcmp(&lines[way], &kOnes, sizeof kOnes.words) == 0, "a durable store is gone");
  }
  cudaMalloc(&source, sizeof *source);
  cudaMemcpy(source, &kOnes, sizeof kOnes, cudaMemcpyDefault);
  for (int way = 0; !recovering && way < kWays; ++way) {
    Line* const line = &lines[way];
    gpmlog* const log = way == kCloseLog ? gpmlog_create_conv("log", 64, 1) : nullptr;
    if (way < kHostCopy || way >= kUnmap) set_line<<<1, 1, 0, side_stream()>>>(line, way);
    if (way < kPersistEnd) cudaDeviceSynchronize();
    if (way == kPersistEnd) gpm_persist_end();
    if (way == kHostCopy) gpm_memcpy(line, source, sizeof kOnes.words);
    if (way == kHostCopyFromHost) gpm_memcpy(line, &kOnes, sizeof kOnes.words);
    if (way == kHostFill) gpm_memset(line, 1, sizeof kOnes.words);
    if (way == kHostPersist) *line = kOnes, gpm_persist(line, sizeof *line);
    if (way == kUnmapAfterHost) *line = kOnes;
    if (way == kUnmapAfterHost || way == kUnmap) gpm_unmap(lines, 0);
    if (way == kCloseLog) gpmlog_close(log);
    acknowledge();
    if (way == kUnmapAfterHost || way == kUnmap) lines = map<Line>("lines", kWays);
  }
}

// Transactions and allocations, each on a stream that waits for no other.

__global__ void count_records(gpm::LogView log, gpm::u64* bytes) {
  atomicAdd(bytes, log.bytes_used(gpm::thread_index()));
}

__global__ void allocate(gpm::PersistentHeapView heap) {
  if (!*heap.root(threadIdx.x) && !heap.malloc(heap.root(threadIdx.x), 16)) __trap();
}

void side_streams() {
  const gpm::Pool pool(getenv("GPM_POOL"));
  if (recovering && !pool.contains("undo")) return require(!acknowledged, "the log is gone");
  auto region = recovering ? gpm::Region::open(pool, "counters")
                           : gpm::Region::create(pool, "counters", kAll * sizeof(int));
  auto log = recovering ? gpm::Log::open(pool, "undo")
                        : gpm::Log::create_hierarchical(pool, "undo", kBlocks, kThreads, 16);
  for (int step = 1; !recovering && step <= 3; ++step) {
    const cudaStream_t stream = side_stream();
    count_up<<<kBlocks, kThreads, 0, stream>>>(gpm::UndoView<int>(region, log), step);
    gpm::commit<int>(region, log, step, stream);
    acknowledge();
  }
  gpm::u64 bytes = 0;
  count_records<<<1, log.partitions(), 0, side_stream()>>>(log.view(), &bytes);
  cudaDeviceSynchronize();
  require(16 * gpm::roll_back<int>(region, log, side_stream()) == bytes, "a kernel missed records");
  const auto* const counters = reinterpret_cast<const int*>(region.data());
  require(int(log.tag()) >= std::min(acknowledged, 3), "an acknowledged transaction is gone");
  require(std::count(counters, counters + kAll, log.tag()) == kAll, "a transaction is torn");

  if (recovering && acknowledged < 4) return;
  auto heap = recovering ? gpm::PersistentHeap::open(pool, "heap")
                         : gpm::PersistentHeap::create(pool, "heap", 4096, kThreads + 1);
  const cudaStream_t stream = side_stream();
  if (recovering)
    require(*reinterpret_cast<const gpm::u64*>(heap.roots()), "an allocation is gone");
  allocate<<<1, kThreads + recovering, 0, stream>>>(heap.view());
  heap.commit(1, stream);
  acknowledge();
  if (recovering) require(heap.used() == 16 * (kThreads + 1), "a kernel saw another heap");
}

// A checkpoint of one buffer on the GPU and one on the host, saved at once and in the background.

void group(const std::string& name) {
  const gpm::Pool pool(getenv("GPM_POOL"));
  const bool on_disk = name == "disk_group";
  int *cells, restored[kCells], on_host[kCells];
  const size_t size = gpm::detail::backend::threshold(1 << 20) + 16;
  cudaMalloc(&cells, size);
  cudaMemset(cells, 0, size);
  const std::vector<gpm::Buffer> buffers{{cells, size},
                                         {on_host, sizeof on_host, gpm::Memory::host}};
  if (on_disk && pool.contains("group")) {
    if (auto left = gpm::CheckpointGroup::open(pool, "group", buffers); left.checkpoints().size()) {
      left.restore();
    }
    pool.remove("group");  // as a reboot would
  }
  auto saved = pool.contains("group") ? gpm::CheckpointGroup::open(pool, "group", buffers)
                                      : gpm::CheckpointGroup::create(pool, "group", buffers);
  if (on_disk) saved.keep_on_disk(pool.path() / "disk");
  if (name == "incremental_group") saved.save_only_changes();
  for (int step = 1; !recovering && step <= kSaves; ++step) {
    set_cells<<<kBlocks, kThreads>>>(cells, step);
    std::fill(on_host, on_host + kCells, step);
    const gpm::Transfer transfer = step == 3 ? gpm::Transfer::dma : gpm::Transfer::kernel_stores;
    step % 2 ? void(saved.save(step, transfer)) : void(saved.start_save(step));
    if (step == kSaves) require(saved.restore() == kSaves, "restore overtook a save");
    on_disk ? saved.wait_for_disk() : saved.wait();
    acknowledge();
  }
  if (on_disk ? !pool.contains("disk") : saved.checkpoints().empty()) {
    return require(!acknowledged, "every checkpoint is gone");
  }
  const int step = saved.restore();
  require(step >= acknowledged, "an acknowledged checkpoint is gone");
  const cudaStream_t stream = side_stream();
  cudaMemcpyAsync(restored, cells, sizeof restored, cudaMemcpyDefault, stream);
  cudaStreamSynchronize(stream);
  for (int i = 0; i < kCells; ++i) {
    require(restored[i] == 100 * step + i && on_host[i] == step, "a cell is wrong");
  }
}

// Regions come and go, in a directory or in the table of a device. The second takes the first's
// room.

void regions(bool on_device) {
  std::filesystem::path path = getenv("GPM_POOL");
  if (on_device) path /= "device";
  if (on_device && recovering && acknowledged == 0) return;
  if (on_device && !recovering) make_device(path);
  const gpm::Pool pool(path);
  const std::string full(300, 'x');
  if (!recovering) {
    acknowledge();
    {
      gpm::Region first = gpm::Region::create(pool, "first", full.size());
      acknowledge();
      first.write(first.data(), full.data(), full.size());
      first.persist(first.data(), full.size());
      first.commit(1);
      acknowledge();
    }
    pool.remove("first");
    acknowledge();
    gpm::Region::create(pool, "second", full.size());
    return acknowledge();
  }
  const auto holds = [&](const gpm::Region& region, const std::string& text) {
    return memcmp(region.data(), text.data(), text.size()) == 0;
  };
  if (pool.contains("first")) {
    const gpm::Region first = gpm::Region::open(pool, "first");
    require(acknowledged < 4, "a removed region is back");
    require(first.mark() == 1 ? holds(first, full) : acknowledged < 3, "a commit is lost or torn");
  } else {
    require(acknowledged != 2, "a region is gone");
  }
  require(pool.contains("second") || acknowledged < 5, "a region is gone");
  if (!pool.contains("second")) return;
  const gpm::Region second = gpm::Region::open(pool, "second");
  require(second.mark() == 0 && holds(second, std::string(full.size(), '\0')),
          "a new region holds old data");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argv[1];
  recovering = argc > 2;
  read_promises();
  if (name == "paper_log" || name == "paper_shared_log") paper_log(name != "paper_log");
  if (name == "paper_checkpoint") paper_checkpoint();
  if (name == "side_streams") side_streams();
  if (name.find("_group") != std::string::npos) group(name);
  if (name == "paper_memory") paper_memory();
  if (name == "directory_pool" || name == "device_pool") regions(name == "device_pool");
  if (name == "unawaited_calls") unawaited_calls();
  if (name == "chunk_digests") chunk_digests();
  if (name == "framework_streams") framework_streams();
  if (name == "cpu_flushes") cpu_flushes();
  if (name == "killed_writers") killed_writers();
  if (name == "killed_on_device") killed_on_device();
}
