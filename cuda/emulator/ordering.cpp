#include "emulator/ordering.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "emulator/language.hpp"
#include "emulator/record.hpp"

namespace emulator::ordering {
namespace {

/// Stores that were not durable when last looked at, by their place in the record.
using Stores = std::vector<std::size_t>;

struct Thread {
  Stores known;     // they happen before its next instruction
  Stores released;  // known at its last fence, so its atomics pass them on
  Stores offered;   // passed on by atomics that it has read; known after its next fence
};

std::vector<Thread> threads(1024);
Stores block;    // known to every live thread of the block, through a barrier
Stores earlier;  // from kernels that have ended
Stores current;  // all of this kernel's
std::unordered_map<const void*, Stores> behind_atomics;

Thread& self() { return threads[thread_index.x]; }

void add(Stores& to, const Stores& from) {
  if (from.empty()) return;
  to.insert(to.end(), from.begin(), from.end());
  to.erase(std::remove_if(to.begin(), to.end(), record::is_durable), to.end());
  std::sort(to.begin(), to.end());
  to.erase(std::unique(to.begin(), to.end()), to.end());
}

Stores pooled(const unsigned* members, unsigned count) {
  Stores all;
  for (unsigned i = 0; i < count; ++i) {
    Stores& known = threads[members[i]].known;
    all.insert(all.end(), known.begin(), known.end());
    known.clear();
  }
  return all;
}

}  // namespace

void reset() {
  block_end();
  earlier.clear();
  current.clear();
  behind_atomics.clear();
}

void stored(std::size_t store) {
  self().known.push_back(store);
  current.push_back(store);
}

void barrier(const unsigned* members, unsigned count) {
  if (record::active) add(block, pooled(members, count));
}

void warp_barrier(const unsigned* members, unsigned count) {
  if (!record::active) return;
  const Stores all = pooled(members, count);
  for (unsigned i = 0; i < count; ++i) add(threads[members[i]].known, all);
}

void device_fence() {
  if (!record::active) return;
  add(self().known, self().offered);
  self().released = self().known;
  add(self().released, block);
}

void system_fence() {
  if (!record::active) return;
  record::tick();
  for (Stores* stores : {&self().known, &self().offered, &block, &earlier}) {
    for (const std::size_t store : *stores) record::make_durable(store);
    stores->clear();
  }
}

void atomic(const void* address) {
  if (!record::active) return;
  if (!self().released.empty()) add(behind_atomics[address], self().released);
  if (const auto found = behind_atomics.find(address); found != behind_atomics.end()) {
    add(self().offered, found->second);
  }
}

void block_end() {
  if (!record::active) return;
  std::fill_n(threads.begin(), block_size.x, Thread{});
  block.clear();
}

void kernel_end() {
  add(earlier, current);
  current.clear();
  behind_atomics.clear();
}

}  // namespace emulator::ordering
