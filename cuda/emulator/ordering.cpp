#include "emulator/ordering.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "emulator/record.hpp"

namespace emulator::ordering {

Block* block;

namespace {

struct Made {
  std::uint64_t work;
  std::size_t store;
};

auto& by_stream = *new std::map<unsigned, std::deque<Made>>;  // for the fences of later kernels
auto& behind_flags = *new std::unordered_map<const void*, Stores>;

Thread& self() { return block->threads[thread_index.x]; }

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
    Stores& known = block->threads[members[i]].known;
    all.insert(all.end(), known.begin(), known.end());
    known.clear();
  }
  return all;
}

}  // namespace

void reset() {
  by_stream.clear();
  behind_flags.clear();
}

void stored(std::size_t store) {
  const Work& work = *running_grid().work;
  self().known.push_back(store);
  by_stream[work.stream].push_back({work.number, store});
}

void barrier(const unsigned* members, unsigned count) {
  if (record::active) add(block->known, pooled(members, count));
}

void warp_barrier(const unsigned* members, unsigned count) {
  if (!record::active) return;
  const Stores all = pooled(members, count);
  for (unsigned i = 0; i < count; ++i) add(block->threads[members[i]].known, all);
}

void device_fence() {
  if (!record::active) return;
  add(self().known, self().offered);
  self().released = self().known;
  add(self().released, block->known);
}

void system_fence() {
  if (!record::active) return;
  record::tick();
  for (Stores* stores : {&self().known, &self().offered, &block->known}) {
    for (const std::size_t store : *stores) record::saw_fenced(store);
    stores->clear();
  }
  for (const auto& [stream, last] : running_grid().work->after) {
    for (auto& made = by_stream[stream]; !made.empty() && made.front().work <= last;) {
      record::saw_fenced(made.front().store);
      made.pop_front();
    }
  }
}

void reads_flag(const void* address) {
  if (!record::active) return;
  if (const auto found = behind_flags.find(address); found != behind_flags.end()) {
    add(self().offered, found->second);
  }
}

void writes_flag(const void* address) {
  if (record::active && !self().released.empty()) add(behind_flags[address], self().released);
}

}  // namespace emulator::ordering
