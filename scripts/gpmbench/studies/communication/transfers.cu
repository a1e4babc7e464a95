// The four ways to send messages from a GPU, with both ends native, since a round trip takes
// microseconds. A *burst* is `count` messages of one size, each to a place of its own.
#include <time.h>

#include <future>

#include "binding/guard.cuh"
#include "gpm/queue.cuh"

namespace {

using gpm::thread_count;
using gpm::thread_index;
using gpm::u32;

enum Method : u64 { kStaged, kPipelined, kDirect, kKernel };
constexpr u64 kHost = ~0ull;   // in place of the peer's device
constexpr u64 kPatience = 20;  // seconds, for any spin

constexpr u64 kPiece = 512 << 10;  // of `pipelined`
// One thread sends a message of up to the first size, and one block up to the second. In a stream
// blocks send side by side, and go on to the third. Larger ones are shared by `kGridBlocks`.
constexpr u64 kByThread = 16, kByBlock = 64 << 10, kByBlockInStream = 1 << 20;
constexpr u64 kGridBlocks = 32, kMostBlocks = 128, kMostThreads = 1024;

[[noreturn]] void fail(const std::string& why) { throw gpm::Error(gpm::Errc::device, why); }
void cuda(cudaError_t status) {
  if (status != cudaSuccess) fail(std::string("CUDA failed: ") + cudaGetErrorString(status));
}

u64 read_clock(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000ull + time.tv_nsec;
}

__host__ __device__ u64 now() {
#ifdef __CUDA_ARCH__
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
#else
  return read_clock(CLOCK_MONOTONIC);
#endif
}

/// A message's first word is its number.
__host__ __device__ u32 word_of(u64 number, u64 index) { return number + index * 0x9e3779b1u; }

struct Burst {
  u32* source;
  u64 size, stride, count;  // the first two in bytes
  u64 first;                // message's number
  bool answered;            // each waits for the last one's acknowledgement

  __host__ __device__ u32* message(u32* start, u64 i) const { return start + i * stride / 4; }
};

__global__ void fill(Burst burst) {
  const u32 words = burst.stride / 4;
  for (u32 i = thread_index(); i < words * burst.count; i += thread_count()) {
    burst.source[i] = word_of(burst.first + i / words, i % words);
  }
}

enum class Sender { thread, block, grid };

template <Sender kSender>
__global__ void __launch_bounds__(kMostThreads) append(gpm::QueueView queue, Burst burst) {
  constexpr bool kAlone = kSender == Sender::thread, kShared = kSender == Sender::grid;
  const u64 step = kAlone ? thread_count() : kShared ? 1 : gridDim.x;
  for (u64 i = kAlone ? thread_index() : kShared ? 0 : blockIdx.x; i < burst.count; i += step) {
    const u32* const data = burst.message(burst.source, i);
    const u64 number = kAlone    ? queue.append(data, burst.size)
                       : kShared ? queue.append_grid(burst.first + i, data, burst.size)
                                 : queue.append_block(data, burst.size);
    if (number == 0) return;
    // The next append's barrier holds the rest of the block.
    if (burst.answered && threadIdx.x == 0 && !queue.await_acknowledgement(number, kPatience)) {
      __trap();
    }
  }
}

__device__ void await(const volatile u64* word, u64 number) {
  for (const u64 deadline = now() + kPatience * 1'000'000'000; *word < number; __nanosleep(0)) {
    if (now() > deadline) __trap();
  }
}

/// A queue lies in the host's memory, so towards a GPU this does the same: data, fence, flag.
__global__ void __launch_bounds__(kMostThreads)
    store_to_peer(Burst burst, u32* target, volatile u64* flags, const u64* answer) {
  for (u64 i = 0; i < burst.count; ++i) {
    const auto* const from = reinterpret_cast<const uint4*>(burst.message(burst.source, i));
    auto* const to = reinterpret_cast<uint4*>(burst.message(target, i));
    for (u64 at = thread_index(); at < burst.stride / 16; at += thread_count()) to[at] = from[at];
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence_system();
      flags[blockIdx.x] = burst.first + i;
      if (burst.answered) await(answer, burst.first + i);
    }
    __syncthreads();
  }
}

/// It has a thread for each of the sender's blocks.
__global__ void answer_peer(Burst burst, const u64* flags, volatile u64* answer, u64* times) {
  if (threadIdx.x == 0) times[0] = now();
  for (u64 i = 0; i < burst.count; ++i) {
    await(flags + threadIdx.x, burst.first + i);
    __syncthreads();
    if (threadIdx.x == 0) *answer = burst.first + i, times[1 + i] = now();
  }
}

/// One method and size. Memory is the caller's, but for the pool's and the peer's.
class Channel {
 public:
  Channel(const gpm::Pool& pool, Method method, u64 peer, Burst burst, std::byte* staging,
          u64* answer, u64* times)
      : method_(method),
        peer_(peer),
        burst_(burst),
        staging_(staging),
        answer_(answer),
        times_(times),
        arrived_(burst.count) {
    const u64 room = burst.stride * burst.count;
    for (auto& stream : streams_) cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (peer != kHost) {
      open_peer(room);
    } else if (method == kKernel) {
      queue_.emplace(gpm::Queue::create(pool, "messages", burst.count, burst.size));
      reader_.emplace(pool, "messages");
    } else {
      region_.emplace(gpm::Region::create(pool, "messages", room));
      if (method == kDirect) region_->device_data();
      target_ = reinterpret_cast<u32*>(region_->data());
    }
  }
  ~Channel() {
    for (auto stream : streams_) cudaStreamDestroy(stream);
    if (peer_ != kHost) cudaStreamDestroy(peers_stream_), cudaFree(target_);
  }

  /// Leaves its start in `times[0]`, and each arrival after that. All are nanoseconds.
  void send(bool answered, u64* cpu, u64* senders_cpu) {
    burst_.first += std::exchange(sent_, burst_.count);
    burst_.answered = answered;
    const u64 blocks = std::min(burst_.stride * burst_.count / 4096 + 1, 1024ull);
    gpm::launch(fill, blocks, 256, streams_[0], burst_);
    gpm::wait(streams_[0]);
    const u64 all = read_clock(CLOCK_PROCESS_CPUTIME_ID), own = read_clock(CLOCK_THREAD_CPUTIME_ID);
    method_ != kKernel ? by_copies() : peer_ == kHost ? by_queue() : by_stores();
    gpm::wait(streams_[0]);
    *senders_cpu = read_clock(CLOCK_THREAD_CPUTIME_ID) - own;
    *cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID) - all;
  }

  /// How many of the last burst's words are not at the receiver as they were sent.
  u64 wrong_words() const {
    const u64 words = burst_.size / 4;
    std::vector<u32> copied(peer_ == kHost ? 0 : words);
    u64 wrong = 0;
    for (u64 i = 0; i < burst_.count; ++i) {
      const u32* data = arrived_[i];
      if (peer_ != kHost) {
        cuda(cudaMemcpy(copied.data(), burst_.message(target_, i), burst_.size, cudaMemcpyDefault));
        data = copied.data();
      }
      for (u64 j = 0; j < words; ++j) wrong += !data || data[j] != word_of(burst_.first + i, j);
    }
    return wrong;
  }

 private:
  /// The host looks at both ends of a message as it arrives. The rest is checked off the clock.
  void receive(u64 turn, const u32* data) {
    if (peer_ == kHost) {
      const u64 i = static_cast<u32>(data[0] - burst_.first), last = burst_.size / 4 - 1;
      if (i >= burst_.count || arrived_[i] || data[last] != word_of(burst_.first + i, last)) {
        fail("A message was announced before it had arrived, or arrived twice");
      }
      arrived_[i] = data;
    }
    times_[1 + turn] = now();
  }

  void start() {
    std::fill(arrived_.begin(), arrived_.end(), nullptr);
    times_[0] = now();
  }

  void by_copies() {
    start();
    const u64 step = burst_.answered ? 1 : burst_.count;
    for (u64 i = 0; i < burst_.count; i += step) {
      method_ == kDirect ? copy_directly(i, step) : copy_through_buffers(i, step);
      for (u64 j = i; j < i + step; ++j) receive(j, burst_.message(target_, j));
      // Any word will do. The next message follows it in the stream, so the host need not wait.
      if (burst_.answered) copy(answer_, times_, sizeof *answer_, streams_[0]);
    }
  }

  static void copy(void* to, const void* from, u64 size, cudaStream_t stream) {
    cuda(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream));
  }

  void copy_directly(u64 first, u64 count) {
    for (u64 i = first; i < first + count; ++i) {
      copy(burst_.message(target_, i), burst_.message(burst_.source, i), burst_.size, streams_[0]);
    }
    gpm::wait(streams_[0]);
  }

  /// `pipelined` fetches the next piece into one buffer while it passes on the other's.
  void copy_through_buffers(u64 first, u64 count) {
    const u64 ahead = method_ == kPipelined, piece = ahead ? kPiece : burst_.size;
    const u64 each = (burst_.size + piece - 1) / piece;
    const auto at = [&](u32* start, u64 p) {
      return burst_.message(start, first + p / each) + p % each * piece / 4;
    };
    const auto length = [&](u64 p) { return std::min(piece, burst_.size - p % each * piece); };
    const auto buffer = [&](u64 p) { return staging_ + (p & ahead) * piece; };
    for (u64 p = 0; p < count * each + ahead; ++p) {
      if (p < count * each) copy(buffer(p), at(burst_.source, p), length(p), streams_[p & ahead]);
      if (p < ahead) continue;
      const u64 landed = p - ahead;
      gpm::wait(streams_[landed & ahead]);
      if (peer_ == kHost) {
        std::memcpy(at(target_, landed), buffer(landed), length(landed));
      } else {
        copy(at(target_, landed), buffer(landed), length(landed), peers_stream_);
        gpm::wait(peers_stream_);
      }
    }
  }

  u64 threads() const { return std::clamp(burst_.size / 16, 32ull, kMostThreads); }
  u64 grid_blocks() const { return std::clamp(burst_.size / 16 / threads(), 1ull, kGridBlocks); }

  /// This thread launches one kernel and sleeps. Another is the reader.
  void by_queue() {
    std::atomic<bool> reading = false;
    auto reader = std::async(std::launch::async, [&] { reading = true, read_burst(); });
    while (!reading) std::this_thread::yield();
    const auto launch = [&](auto kernel, u64 blocks, u64 threads) {
      gpm::launch(kernel, blocks, threads, streams_[0], queue_->view(), burst_);
    };
    const u64 senders = burst_.answered ? 1 : burst_.count;
    start();
    if (burst_.size <= kByThread) {
      launch(append<Sender::thread>, (senders + 31) / 32, std::min(senders, 32ull));
    } else if (burst_.size <= (burst_.answered ? kByBlock : kByBlockInStream)) {
      launch(append<Sender::block>, std::min(senders, kMostBlocks), threads());
    } else {
      launch(append<Sender::grid>, grid_blocks(), threads());
    }
    reader.wait();
    queue_->wait(streams_[0]);
    reader.get();
  }

  void read_burst() {
    const u64 deadline = now() + kPatience * 1'000'000'000;
    for (u64 turn = 0; turn < burst_.count;) {
      // The other methods have no checksum to compare. And with a timeout, `read` would sleep.
      if (const auto message = reader_->read(0, gpm::Verify::no)) {
        receive(turn++, reinterpret_cast<const u32*>(message->data));
        if (burst_.answered || turn == burst_.count) reader_->acknowledge(message->number);
      } else if (now() > deadline) {
        fail("The kernel's messages did not all arrive in time");
      }
    }
  }

  void open_peer(u64 room) {
    for (const auto& [from, to] : {std::pair<int, int>{0, peer_}, {peer_, 0}}) {
      cuda(cudaSetDevice(from));
#ifndef GPM_EMULATED
      if (from != to && cudaDeviceEnablePeerAccess(to, 0) != cudaSuccess) {
        const cudaError_t status = cudaGetLastError();
        if (status != cudaErrorPeerAccessAlreadyEnabled) cuda(status);
      }
#endif
    }
    cuda(cudaStreamCreateWithFlags(&peers_stream_, cudaStreamNonBlocking));
    cuda(cudaMalloc(&target_, room + 8 * kGridBlocks));
    cuda(cudaMemset(target_, 0, room + 8 * kGridBlocks));
    cuda(cudaDeviceSynchronize());
    cuda(cudaSetDevice(0));
    // CUDA loads a kernel at its first launch, and that may wait for one that is spinning.
    const u64 count = std::exchange(burst_.count, 0);
    by_stores();
    gpm::wait(streams_[0]);
    burst_.count = count;
  }

  void by_stores() {
    auto* const flags = reinterpret_cast<u64*>(burst_.message(target_, burst_.count));
    cuda(cudaSetDevice(peer_));
    gpm::launch(answer_peer, 1, grid_blocks(), peers_stream_, burst_, flags, answer_, times_);
    cuda(cudaSetDevice(0));
    gpm::launch(store_to_peer, grid_blocks(), threads(), streams_[0], burst_, target_, flags,
                answer_);
    gpm::wait(peers_stream_);
  }

  Method method_;
  u64 peer_;
  Burst burst_;
  u64 sent_ = 0;
  std::byte* staging_;  // pinned, for two pieces or one message
  u64* answer_;         // in GPU memory, and 0 at first
  u64* times_;          // pinned
  std::vector<const u32*> arrived_;
  u32* target_ = nullptr;
  cudaStream_t streams_[2], peers_stream_;
  std::optional<gpm::Region> region_;
  std::optional<gpm::Queue> queue_;
  std::optional<gpm::QueueReader> reader_;
};

}  // namespace

extern "C" {

/// Whether the first two GPUs reach each other's memory.
int gpmc_has_peer(u64* found) {
  int forth = 0, back = 0;
#ifndef GPM_EMULATED
  if (cudaDeviceCanAccessPeer(&forth, 0, 1) || cudaDeviceCanAccessPeer(&back, 1, 0)) {
    cudaGetLastError();
  }
#endif
  *found = forth && back;
  return 0;
}

int gpmc_channel_open(const char* pool, Method method, u64 peer, u64 size, u64 count, u32* source,
                      std::byte* staging, u64* answer, u64* times, void** channel) {
  return guard([&] {
    const Burst burst{source, size, std::max(size, 16ull), count, 1, false};
    *channel = new Channel(gpm::Pool(pool), method, peer, burst, staging, answer, times);
  });
}

int gpmc_channel_send(void* channel, u64 answered, u64* cpu, u64* senders_cpu) {
  return guard([&] { static_cast<Channel*>(channel)->send(answered, cpu, senders_cpu); });
}

int gpmc_channel_wrong_words(void* channel, u64* wrong) {
  return guard([&] { *wrong = static_cast<Channel*>(channel)->wrong_words(); });
}

int gpmc_channel_close(void* channel) {
  return guard([&] { delete static_cast<Channel*>(channel); });
}

}  // extern "C"
