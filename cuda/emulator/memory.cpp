// The emulated GPU's memory, and copies.
#include <cstdlib>
#include <utility>

#include "emulator/device.hpp"
#include "emulator/record.hpp"

namespace emulator {
namespace {

struct Allocation {
  std::uint64_t size;
  Memory kind;
};

std::uint64_t limit = ~0ull, in_use = 0;
bool copy_fails = false;

std::map<const void*, Allocation>& allocations() {
  static auto& all = *new std::map<const void*, Allocation>;
  return all;
}

/// Filled with rubbish, so that a kernel which relies on fresh memory being zero fails here too.
void* allocate_rubbish(std::uint64_t size, Memory kind) {
  void* address = nullptr;
  if (::posix_memalign(&address, 256, size) != 0) return nullptr;
  allocations()[address] = {size, kind};
  return std::memset(address, 0xcd, size);
}

/// As on a GPU, it waits for the device first.
void forget(void* address) {
  const Lock lock;
  drain();
  const auto found = allocations().find(address);
  if (found == allocations().end()) return;
  if (found->second.kind == Memory::device) in_use -= found->second.size;
  allocations().erase(found);
}

}  // namespace

void set_memory_limit(std::uint64_t bytes) { limit = bytes; }
void fail_next_copy() { copy_fails = true; }

void adopt_variable(const void* address, std::uint64_t size) {
  const Lock lock;
  allocations()[address] = {size, Memory::device};
}

bool is_on_device(const void* address) { return memory_at(address) == Memory::device; }

Memory memory_at(const void* address) {
  const Lock lock;
  auto found = allocations().upper_bound(address);
  if (found == allocations().begin()) return Memory::pageable;
  --found;
  const bool inside = address < static_cast<const std::byte*>(found->first) + found->second.size;
  return inside ? found->second.kind : Memory::pageable;
}

}  // namespace emulator

namespace gpm::detail::backend {

using namespace emulator;

u64 free_memory() {
  const Lock lock;
  return limit - std::min(in_use, limit);
}

void* allocate(u64 size) {
  const Lock lock;
  void* const address = size <= free_memory() ? allocate_rubbish(size, Memory::device) : nullptr;
  if (address == nullptr) {
    throw Error(Errc::out_of_device_memory, "The emulator failed while allocating " +
                                                std::to_string(size >> 20) + " MiB of GPU memory");
  }
  in_use += size;
  return address;
}

void release(void* address) noexcept {
  forget(address);
  std::free(address);
}

void* allocate_pinned(u64 size) {
  const Lock lock;
  if (void* const address = allocate_rubbish(size, Memory::pinned)) return address;
  throw Error(Errc::device, "The emulator failed while allocating pinned host memory");
}

void release_pinned(void* address) noexcept { release(address); }

void* pin(void* address, u64 size) {
  const Lock lock;
  if (free_memory() == 0) {
    throw Error(Errc::out_of_device_memory, "The emulator failed while pinning: its GPU is full");
  }
  allocations()[address] = {size, Memory::pinned};
  return address;
}

Context context_that_pinned(const void* address) {
  static char the_context;
  return {memory_at(address) == emulator::Memory::pinned ? &the_context : nullptr};
}

void unpin(void* address) noexcept { forget(address); }

/// As CUDA's: it has read pageable memory when it returns, and it waits if both ends are the
/// host's. CUDA only says that a copy from the GPU to pageable memory might wait, so here it does
/// not.
void copy(void* to, const void* from, u64 size, StreamHandle stream) {
  const Lock lock;
  const bool fails = std::exchange(copy_fails, false);
  if (fails) size /= 2;
  const emulator::Memory target = memory_at(to), source = memory_at(from);
  const bool waits = target != Memory::device && source != Memory::device;
  const bool dma = target == Memory::pinned && source == Memory::device;  // else the CPU copies
  const auto move = [=](const void* bytes) {
    record::saw_copy(to, size, dma, [&] { std::memmove(to, bytes, size); });
  };
  if (interleaving() && source == Memory::pageable && !waits) {
    const auto* const first = static_cast<const std::byte*>(from);
    enqueue([move, staged = std::vector(first, first + size)] { move(staged.data()); }, stream);
  } else {
    enqueue([move, from] { move(from); }, stream);
  }
  if (waits) wait(stream);
  if (fails) throw Error(Errc::device, "The emulator failed while copying");
}

/// CUDA does not say who fills the host's memory, so it is the CPU, whose stores need a flush.
void fill(void* to, int byte, u64 size, StreamHandle stream) {
  const Lock lock;
  const auto set = [=] { std::memset(to, byte, size); };
  enqueue([=] { record::saw_copy(to, size, false, set); }, stream);
  if (memory_at(to) == Memory::pageable) wait(stream);
}

}  // namespace gpm::detail::backend
