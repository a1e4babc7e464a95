// The record of everything written to a pool: when each store was issued, and when it became
// durable. Time is a counter. A crash at time t keeps the stores that were durable by t, and any
// part of those that were issued by t but not yet durable. libgpm/crash/record.py reads it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "emulator/device.hpp"

namespace emulator::record {

constexpr std::uint64_t kNever = ~0ull;
constexpr std::uint32_t kNone = ~0u;

enum class Source : std::uint32_t { kernel, dma, host };

/// Only a DMA's crosses a cache line.
struct Store {
  std::uint64_t issued, durable;
  std::uint64_t offset, size;  // in the file
  std::uint64_t bytes_at;      // in `bytes`
  std::uint32_t file;
  Source source;
};

struct File {
  std::string name;
  std::uint64_t size;
  std::uint64_t named;  // when it got its name in the pool; 0 if that was before the record began
  std::uint64_t name_durable;
  std::uint32_t site;
  bool removal;  // the name was taken away, and this is no file
};

/// A place in the code: return addresses, innermost first, and then zeros.
using Site = std::array<const void*, 16>;

extern bool active;
extern std::uint64_t now;
extern std::vector<Store> stores;
extern std::vector<std::byte> bytes;
extern std::vector<File> files;

/// `libgpm check` compiles a program so that it reports each store before it makes it. Its frames
/// can be walked, and the library's own reports of a kernel's stores are then not needed.
extern bool instrumented;
/// Called whenever the host has done something, before the device or the record's time goes on.
extern void (*on_host_event)();

void start();
/// Runs the work that is left, first.
void stop();
/// All of it, as libgpm/crash/record.py parses it.
std::string serialize();

inline void tick() { ++now; }
inline bool is_durable(std::size_t store) { return stores[store].durable != kNever; }
/// A system fence has covered a kernel's store.
void saw_fenced(std::size_t store);

bool is_in_pool(const void* address);
/// A store that the caller is about to make, in a kernel or on the host.
void will_store(const void* address, std::uint64_t size, const void* caller);
/// Makes a store for a kernel's atomic.
void store(void* address, const void* value, std::uint64_t size, const void* caller);
/// A file that a program mapped for itself. It is taken to be durably there, from now on.
void saw_own_map(const std::string& name, const void* address, std::uint64_t size,
                 std::uint64_t offset, std::uint64_t file_size);

/// `move` is a copy or a fill of the work that has just begun: a DMA, or else the CPU's stores.
void saw_copy(const void* address, std::uint64_t size, bool dma, const std::function<void()>& move);
/// Returns the work's place in the record. `kernel` is null for a copy.
std::uint32_t saw_queued(const Work& work, const Kernel* kernel);
/// `overtaken` is older work that has not ended, if there is any.
void saw_begin(const Work& work, const Work* overtaken);
void saw_end(const Work& work);
void saw_wait(const Clock& clock);
/// A directory's sync makes names durable, and a file's its contents.
void saw_sync(int descriptor);

}  // namespace emulator::record
