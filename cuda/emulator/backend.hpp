// The device interface in the emulator.
//
// By default every call has finished its work when it returns, and blocks run one after another,
// which is quick. While the emulator *interleaves*, as it does for crash tests, work waits in its
// stream and runs in a seeded order: beside other streams, beside the host, block beside block.
#pragma once

#include <functional>
#include <string>

#include "gpm/detail/common.cuh"
#include "gpm/error.hpp"

namespace emulator {

struct Stream;
struct Event;

struct Kernel {
  Index grid, block;
  std::uint64_t shared_bytes;  ///< for `extern __shared__`
  const void* address;         ///< of anything in the file that holds its code
  const char* name;            ///< null if `address` tells it
  std::function<void()> body;  ///< runs once for each thread
};

constexpr unsigned kMaxThreads = 1024;
constexpr std::uint64_t kMaxSharedBytes = 227 << 10;

/// A trap or a deadlock is thrown here or, while the emulator interleaves, by the next wait.
void launch(Kernel kernel, Stream* stream);
/// Calls a function of the host's when its turn in the stream has come.
void call_in_turn(std::function<void()> function, Stream* stream);

/// Work on a `blocking` stream and on the default one waits for what is already on the other.
Stream* create_stream(bool blocking);
Event* create_event();
void destroy_event(Event* event) noexcept;
/// The event stands for the work that is now on the stream.
void record_event(Event* event, Stream* stream);
/// Later work on the stream starts after the event's.
void follow_event(Stream* stream, const Event* event);
void wait_for_event(const Event* event);
void wait_for_device();
/// These let the device go on a little, so a loop that asks comes to an end.
bool has_ended(const Event* event);
bool has_ended(Stream* stream);

/// Fixes the order of all work that follows. Any four consecutive seeds hold one in which the
/// device starts nothing until it must, and one in which it mostly keeps ahead of the host.
void set_schedule(std::uint64_t seed);
/// It also interleaves while it records.
void set_interleaving(bool interleaving);

/// Counts a `__device__` variable as GPU memory.
void adopt_variable(const void* address, std::uint64_t size);
bool is_on_device(const void* address);

/// Allocations beyond this fail as they would on a full GPU, and so does pinning once it is
/// reached.
void set_memory_limit(std::uint64_t bytes);

/// The next copy stops half way and fails.
void fail_next_copy();

/// With DDIO on, the GPU's writes end in the CPU's cache, and only the CPU's flush makes them
/// durable.
void set_ddio(bool on);

/// Stands for the end of a process, whose unflushed stores stay in the cache.
struct Killed {};
/// While it records, throws `Killed` in place of the host's `count`th flush or sync from now that
/// follows a store or a change of names. 0 calls that off.
void kill_at_flush(unsigned count);

}  // namespace emulator

namespace gpm::detail::backend {

constexpr bool kEmulated = true;
using StreamHandle = emulator::Stream*;

void* allocate(u64 size);
void release(void* address) noexcept;
u64 free_memory();
void* allocate_pinned(u64 size);
void release_pinned(void* address) noexcept;
void* pin(void* address, u64 size);
void unpin(void* address) noexcept;
inline StreamHandle create_stream() { return emulator::create_stream(false); }
void destroy_stream(StreamHandle stream) noexcept;
void copy(void* to, const void* from, u64 size, StreamHandle stream);
void fill(void* to, int byte, u64 size, StreamHandle stream);
void wait(StreamHandle stream);
inline void wait_idly(StreamHandle stream) { wait(stream); }
void order(StreamHandle first, StreamHandle then);

inline bool is_capturing(StreamHandle) { return false; }
inline void wait_for_all() { emulator::wait_for_device(); }
struct BesideCaptures {
  BesideCaptures() {}
};

struct Context {
  void* handle;
};
Context context_that_pinned(const void* address);
inline void adopt_context_of(const void*, Context&) {}
struct Scope {
  Scope() = default;
  explicit Scope(Context) {}
  void enter(Context) {}
};

/// Enough for blocks to interleave, and few enough for grids sized by it to be quick.
inline u32 multiprocessors() { return 2; }

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), u32 blocks, u32 threads, StreamHandle stream,
            Arguments... arguments) {
  const void* const address = reinterpret_cast<const void*>(kernel);
  emulator::launch(
      {{blocks, 1, 1}, {threads, 1, 1}, 0, address, nullptr, [=] { kernel(arguments...); }},
      stream);
}

/// For a host that spins on memory which a kernel writes. False if no work was left to run.
bool run_device_briefly();

bool interleaving();
/// A size from which code takes another path. Crash tests lower it, so that small data take it too.
inline u64 threshold(u64 size) { return interleaving() && size > 4096 ? 4096 : size; }
bool recording();
void before_kernel_store();
void saw_kernel_store(const void* address, u64 size);
void saw_host_store(const void* address, u64 size);
/// While it records, the emulator stands in for the CPU's instructions that write lines back and
/// wait for that, and for a CPU that has any of them.
bool emulates_instruction(const char* text, const void* line);
unsigned cpu_features(unsigned own);
/// The range has been written back and waited for.
void saw_flush(const void* address, u64 size);
void saw_map(const std::string& name, const void* address, u64 size);
/// The file has its name. A name that is new is durable once its directory has been synced.
void saw_named(const void* address);
void saw_removed(const std::string& name);
void saw_unmap(const void* address);

}  // namespace gpm::detail::backend
