// The record of everything written to a pool: when each store was issued, and when it became
// durable. Time is a counter. A crash at time t keeps the stores that were durable by t, and any
// of the words that were issued by t but not yet durable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace emulator::record {

constexpr std::uint64_t kNever = ~0ull;

enum class Source : std::uint32_t { kernel, dma, host };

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
};

extern bool active;
extern std::uint64_t now;
extern std::vector<Store> stores;
extern std::vector<std::byte> bytes;
extern std::vector<File> files;

void start();
void stop();

inline void tick() { ++now; }
inline bool is_durable(std::size_t store) { return stores[store].durable != kNever; }
inline void make_durable(std::size_t store) {
  if (!is_durable(store)) stores[store].durable = now;
}

void set_pinned(const void* address, bool pinned);
/// A copy or a fill: a DMA if it landed in a pinned file, and the CPU's stores if in another.
void saw_copy(const void* address, std::uint64_t size, const void* stream);
void saw_wait(const void* stream);

}  // namespace emulator::record
