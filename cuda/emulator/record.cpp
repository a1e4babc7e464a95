#include "emulator/record.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "emulator/ordering.hpp"

namespace emulator::record {

bool active = false, instrumented = false;
void (*on_host_event)() = nullptr;
std::uint64_t now = 0;
std::vector<Store> stores;
std::vector<std::byte> bytes;
std::vector<File> files;

namespace {

constexpr std::uint64_t kLine = 64;

/// Who made a store. `work` is `kNone` for the host.
struct Origin {
  std::uint32_t site, work, block, thread;
};

struct RecordedWork {
  std::uint64_t queued, ended, waited;
  const void* kernel;
  std::uint32_t site, overtook;
};

struct Mapping {
  std::string name;
  std::uint64_t size, offset, file_size;
  std::uint32_t file = 0;
};

/// A store whose bytes are not yet in the record, since it was reported before it was made.
struct Announced {
  std::thread::id thread;
  const std::byte* address;
  std::uint64_t size, bytes_at;
};

struct Tables {
  std::vector<Origin> origins;
  std::vector<RecordedWork> works;
  std::string kernel_names;  // each work's, ended by a NUL
  std::map<Site, std::uint32_t> sites;

  std::vector<Announced> announced;
  std::set<std::string> removed;
  // Each mapping has an entry in `files`. Those of one file share the cache lines of its first.
  std::map<std::string, std::uint32_t> first_by_name;
  std::map<std::uint32_t, std::uint32_t> first_of;
  std::set<std::size_t> cached;  // kernels' stores that were fenced while DDIO was on
  bool changed = false;          // by the host, since its last flush or sync
  std::map<unsigned, std::deque<std::pair<std::uint64_t, std::size_t>>> dmas,
      unwaited;                                                                 // by stream
  std::map<std::pair<std::uint32_t, std::uint64_t>, ordering::Stores> by_line;  // of a file
  std::map<std::thread::id, ordering::Stores> written_back;
};

// Never destroyed: a program's own destructors may still store.
Tables& all = *new Tables;
const Work* begun = nullptr;
bool ddio = false;
unsigned flushes_to_live = 0;

void make_durable(std::size_t store) {
  if (!is_durable(store)) stores[store].durable = now;
}

void before_flush() {
  if (std::exchange(all.changed, false) && flushes_to_live != 0 && --flushes_to_live == 0) {
    throw Killed();
  }
}

std::map<const std::byte*, Mapping>& mappings() {
  static auto& by_address = *new std::map<const std::byte*, Mapping>;
  return by_address;
}

struct Place {
  Mapping& mapping;
  std::uint64_t offset, left;  // in the file, and to the mapping's end
};

std::optional<Place> find(const void* address) {
  const auto* at = static_cast<const std::byte*>(address);
  auto found = mappings().upper_bound(at);
  if (found == mappings().begin()) return std::nullopt;
  auto& [start, mapping] = *--found;
  const std::uint64_t skipped = at - start;
  if (skipped >= mapping.size) return std::nullopt;
  return Place{mapping, mapping.offset + skipped, mapping.size - skipped};
}

/// Without frame pointers there is only the `caller` to go by.
std::uint32_t site_of(const void* caller) {
  Site site{caller};
  if (instrumented) {
    bool found = caller == nullptr;
    auto* frame = static_cast<void* const*>(__builtin_frame_address(0));
    for (std::size_t depth = 0; depth < site.size();) {
      if ((found |= frame[1] == caller)) site[depth++] = frame[1];
      auto* const outer = static_cast<void* const*>(frame[0]);
      if (outer <= frame || outer > frame + (1 << 17)) break;
      frame = outer;
    }
  }
  return all.sites.emplace(site, all.sites.size()).first->second;
}

/// The device may run first, since the host's last step took time.
void host_event() {
  if (on_host_event) on_host_event();
  let_device_run();
}

/// Reads the bytes of announced stores: those that this thread has made by now, and those that a
/// store to the range would overwrite.
void settle(const void* address, std::uint64_t size) {
  const auto* const first = static_cast<const std::byte*>(address);
  const auto read = [&](const Announced& store) {
    const bool overlaps = store.address < first + size && first < store.address + store.size;
    if (!overlaps && store.thread != std::this_thread::get_id()) return false;
    std::memcpy(&bytes[store.bytes_at], store.address, store.size);
    return true;
  };
  all.announced.erase(std::remove_if(all.announced.begin(), all.announced.end(), read),
                      all.announced.end());
}

void enter(Mapping& mapping, std::uint64_t named) {
  // The slash says that it is another file than an earlier one of that name.
  const bool anew = all.removed.erase(mapping.name) != 0;
  mapping.file = files.size();
  const std::string name = mapping.name.substr(mapping.name[0] == '/');
  if (anew || name != mapping.name) all.first_by_name.erase(name);
  all.first_of[mapping.file] = all.first_by_name.emplace(name, mapping.file).first->second;
  files.push_back({(anew ? "/" : "") + mapping.name, mapping.file_size, named, named, 0, false});
}

/// Returns where its bytes are.
std::uint64_t add(const Place& place, const void* address, std::uint64_t size, Source source,
                  Origin origin) {
  const std::uint64_t bytes_at = bytes.size(), end = place.offset + size;
  const auto* const first = static_cast<const std::byte*>(address);
  bytes.insert(bytes.end(), first, first + size);
  tick();
  for (std::uint64_t at = place.offset, next; at < end; at = next) {
    next = source == Source::dma ? end : std::min(end, at / kLine * kLine + kLine);
    const std::size_t store = stores.size();
    const std::uint32_t file = place.mapping.file;
    stores.push_back({now, kNever, at, next - at, bytes_at + at - place.offset, file, source});
    all.origins.push_back(origin);
    if (source == Source::kernel) ordering::stored(store);
    if (source == Source::dma) {
      all.dmas[begun->stream].emplace_back(begun->number, store);
    } else {
      all.by_line[{all.first_of[file], at / kLine}].push_back(store);
    }
  }
  all.changed |= source == Source::host;
  return bytes_at;
}

void add_own(const void* address, std::uint64_t size, const void* caller, bool made) {
  const std::optional<Place> place = find(address);
  if (!place || size == 0) return;
  size = std::min(size, place->left);
  if (!made) settle(address, size);
  const std::uint32_t site = site_of(caller);
  const std::uint64_t at =
      in_kernel() ? add(*place, address, size, Source::kernel,
                        {site, running_grid().work->recorded, running_block(), thread_index.x})
                  : add(*place, address, size, Source::host, {site, kNone, 0, 0});
  if (made) return;
  const auto* const first = static_cast<const std::byte*>(address);
  all.announced.push_back({std::this_thread::get_id(), first, size, at});
}

/// It does not reach the stores of a kernel that are neither fenced nor waited for.
void write_back(std::uint32_t file, std::uint64_t from, std::uint64_t to) {
  file = all.first_of[file];
  ordering::Stores& started = all.written_back[std::this_thread::get_id()];
  const auto reached = [&](std::size_t store) {
    if (is_durable(store)) return true;
    if (stores[store].source == Source::kernel && !all.cached.count(store) &&
        all.works[all.origins[store].work].waited == kNever) {
      return false;
    }
    started.push_back(store);
    return false;
  };
  for (auto line = all.by_line.lower_bound({file, from / kLine});
       line != all.by_line.end() && line->first.first == file && line->first.second * kLine < to;) {
    ordering::Stores& left = line->second;
    left.erase(std::remove_if(left.begin(), left.end(), reached), left.end());
    line = left.empty() ? all.by_line.erase(line) : std::next(line);
  }
}

void write_back(const void* address, std::uint64_t size) {
  if (const std::optional<Place> place = find(address); place && size != 0) {
    write_back(place->mapping.file, place->offset, place->offset + std::min(size, place->left));
  }
}

void store_fence(bool takes_time = true) {
  if (takes_time) tick();
  ordering::Stores& started = all.written_back[std::this_thread::get_id()];
  for (const std::size_t store : started) make_durable(store);
  started.clear();
}

template <class Queues, class Visit>
void take_up_to(const Clock& clock, Queues& by_stream, Visit visit) {
  for (const auto& [stream, last] : clock) {
    auto& queue = by_stream[stream];
    for (; !queue.empty() && queue.front().first <= last; queue.pop_front()) {
      visit(queue.front().second);
    }
  }
}

template <class T>
void append(std::string& out, const T* items, std::uint64_t count) {
  const std::uint64_t size = count * sizeof(T);
  out.append(reinterpret_cast<const char*>(&size), sizeof size);
  out.append(reinterpret_cast<const char*>(items), size);
}

}  // namespace

void start() {
  const Lock lock;
  drain();
  active = true;
  now = 0;
  stores.clear();
  bytes.clear();
  files.clear();
  all = {};
  ordering::reset();
  for (auto& [address, mapping] : mappings()) enter(mapping, 0);
}

void stop() {
  const Lock lock;
  drain();
  settle(nullptr, ~0ull >> 1);
  active = false;
}

std::string serialize() {
  std::vector<Site> sites(all.sites.size());
  for (const auto& [site, index] : all.sites) sites[index] = site;
  std::vector<std::uint64_t> described;
  std::string names, out;
  for (const File& file : files) {
    described.insert(described.end(),
                     {file.size, file.named, file.name_durable, file.site, file.removal});
    names += file.name + '\0';
  }
  append(out, &now, 1);
  append(out, stores.data(), stores.size());
  append(out, bytes.data(), bytes.size());
  append(out, all.origins.data(), all.origins.size());
  append(out, all.works.data(), all.works.size());
  append(out, all.kernel_names.data(), all.kernel_names.size());
  append(out, sites.data(), sites.size());
  append(out, described.data(), described.size());
  append(out, names.data(), names.size());
  return out;
}

void saw_fenced(std::size_t store) { ddio ? void(all.cached.insert(store)) : make_durable(store); }

bool is_in_pool(const void* address) { return find(address).has_value(); }

void will_store(const void* address, std::uint64_t size, const void* caller) {
  if (!active) return;
  const Lock lock;
  if (!in_kernel() && find(address)) host_event();
  add_own(address, size, caller, false);
}

void store(void* address, const void* value, std::uint64_t size, const void* caller) {
  add_own(address, size, caller, false);
  std::memcpy(address, value, size);
  settle(address, size);
}

void saw_own_map(const std::string& name, const void* address, std::uint64_t size,
                 std::uint64_t offset, std::uint64_t file_size) {
  const Lock lock;
  Mapping& mapping = mappings()[static_cast<const std::byte*>(address)];
  mapping = {name, size, offset, file_size};
  if (!active) return;
  host_event();
  enter(mapping, ++now);
  files.back().site = site_of(nullptr);
}

void saw_copy(const void* address, std::uint64_t size, bool dma,
              const std::function<void()>& move) {
  if (size == 0) return;
  const std::optional<Place> place = active ? find(address) : std::nullopt;
  if (place) settle(address, size);
  move();
  if (!place) return;
  add(*place, address, std::min(size, place->left), dma && !ddio ? Source::dma : Source::host,
      {all.works[begun->recorded].site, begun->recorded, 0, 0});
}

std::uint32_t saw_queued(const Work& work, const Kernel* kernel) {
  if (!active) return kNone;
  if (on_host_event) on_host_event();
  all.works.push_back(
      {++now, kNever, kNever, kernel ? kernel->address : nullptr, site_of(nullptr), kNone});
  all.kernel_names += std::string(kernel && kernel->name ? kernel->name : "") + '\0';
  all.unwaited[work.stream].emplace_back(work.number, all.works.size() - 1);
  return all.works.size() - 1;
}

/// A DMA has landed before anything that is ordered after it begins.
void saw_begin(const Work& work, const Work* overtaken) {
  if (!active) return;
  begun = &work;
  tick();
  take_up_to(work.after, all.dmas, make_durable);
  if (overtaken) all.works[work.recorded].overtook = overtaken->recorded;
}

void saw_end(const Work& work) {
  if (!active) return;
  settle(nullptr, 0);
  all.works[work.recorded].ended = ++now;
}

void saw_wait(const Clock& clock) {
  if (!active) return;
  tick();
  take_up_to(clock, all.dmas, make_durable);
  take_up_to(clock, all.unwaited, [](std::size_t work) { all.works[work].waited = now; });
}

void saw_sync(int descriptor) {
  if (!active) return;
  const Lock lock;
  struct stat status;
  char link[4096] = {};
  const std::string self = "/proc/self/fd/" + std::to_string(descriptor);
  if (::fstat(descriptor, &status) != 0 || ::readlink(self.c_str(), link, sizeof link - 1) < 0)
    return;
  before_flush();
  host_event();
  const std::string synced = std::strrchr(link, '/') ? std::strrchr(link, '/') + 1 : link;
  for (std::uint32_t index = 0; index < files.size(); ++index) {
    File& file = files[index];
    if (file.removal && !S_ISDIR(status.st_mode)) continue;
    const std::string name = file.name.substr(file.name[0] == '/');
    if (S_ISDIR(status.st_mode)) {
      if (file.named != kNever) file.name_durable = std::min(file.name_durable, now + 1);
    } else if (synced == name || synced == "." + name + ".draft") {
      write_back(index, 0, file.size);
    }
  }
  store_fence();
}

}  // namespace emulator::record

void emulator::set_ddio(bool on) { record::ddio = on; }

void emulator::kill_at_flush(unsigned count) { record::flushes_to_live = count; }

namespace gpm::detail::backend {

using namespace emulator::record;
using emulator::Lock;

bool recording() { return active; }

void saw_kernel_store(const void* address, u64 size) {
  if (active && !instrumented) add_own(address, size, __builtin_return_address(0), true);
}

void saw_host_store(const void* address, u64 size) {
  if (!active) return;
  const Lock lock;
  add_own(address, size, __builtin_return_address(0), true);
  if (!instrumented) host_event();
}

bool emulates_instruction(const char* text, const void* line) {
  if (!active) return false;
  const Lock lock;
  before_flush();
  const std::string name(text, std::strcspn(text, " "));
  if (name == "clwb" || name == "clflushopt" || name == "clflush" || name == "dc")
    write_back(line, 1);
  if (name == "sfence" || name == "mfence" || name == "dsb") {
    host_event();
    store_fence();
  }
  if (name == "clflush") {  // it needs no fence, and a run of them is one moment
    static std::pair<const void*, std::uint64_t> next;
    store_fence(next != std::pair(line, now));
    next = {static_cast<const std::byte*>(line) + kLine, now};
  }
  return true;
}

unsigned cpu_features(unsigned own) {
  if (!active) return own;
  const Lock lock;
  return emulator::random_below(~0u);
}

void saw_flush(const void* address, u64 size) {
  if (!active) return;
  const Lock lock;
  write_back(address, size);
  host_event();
  store_fence();
}

void saw_map(const std::string& name, const void* address, u64 size) {
  const Lock lock;
  const auto [entry, added] = mappings().try_emplace(static_cast<const std::byte*>(address));
  // Under `libgpm check` it has just been seen as a file that the program mapped for itself.
  // That will do, unless it is a draft that is to have another name.
  if (instrumented && !added && entry->second.name[0] != '.') return;
  if (active && instrumented && !added && entry->second.file + 1 == files.size()) {
    all.first_by_name.erase(entry->second.name);
    files.pop_back();
  }
  entry->second = {name, size, 0, size};
  if (active) enter(entry->second, kNever);
}

void saw_named(const void* address) {
  if (!active) return;
  const Lock lock;
  host_event();
  emulator::record::File& file = files[find(address)->mapping.file];
  file.named = ++now;
  all.changed = true;
  file.site = site_of(__builtin_return_address(0));
}

void saw_removed(const std::string& name) {
  if (!active) return;
  const Lock lock;
  host_event();
  files.push_back({name, 0, ++now, kNever, site_of(__builtin_return_address(0)), true});
  all.removed.insert(name);
  all.changed = true;
}

void saw_unmap(const void* address) {
  const Lock lock;
  const auto found = mappings().find(static_cast<const std::byte*>(address));
  if (found == mappings().end()) return;
  if (active) settle(address, found->second.size);
  mappings().erase(found);
}

}  // namespace gpm::detail::backend
