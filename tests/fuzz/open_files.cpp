// A libFuzzer target. Its input is a file, which it opens as every kind and then recovers from.
// Only gpm::Error may come of that, and a refusal must change nothing.
#include <cstdlib>
#include <fstream>

#include "gpm/byte_log.cuh"
#include "gpm/checkpoint.cuh"
#include "gpm/checkpoint_set.cuh"
#include "gpm/detail/restorer.cuh"
#include "gpm/heap.cuh"
#include "gpm/queue.cuh"
#include "gpm/redo_log.cuh"
#include "gpm/table.cuh"
#include "gpm/table_file.cuh"
#include "gpm/undo.cuh"

namespace {

using gpm::u32;
using gpm::u64;
using gpm::detail::Access;
using gpm::detail::Chunk;
using gpm::detail::Kind;
using gpm::detail::kPage;
using Bytes = std::string;

constexpr char kName[] = "input";
constexpr char kUntouched = 0x5a;

void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "Broken promise: %s\n", promise);
  std::abort();
}

template <class Body>
bool succeeds(Body body) {
  try {
    body();
    return true;
  } catch (const gpm::Error&) {
    return false;
  }
}

const gpm::Pool& pool() {
  require(std::getenv("GPM_FUZZ_POOL") != nullptr, "GPM_FUZZ_POOL names an empty directory");
  static const gpm::Pool pool(std::getenv("GPM_FUZZ_POOL"));
  return pool;
}

/// It ends with a page, and the one after a mapping is not accessible.
gpm::Region& target() {
  static gpm::Region region = gpm::Region::create(pool(), "target", kPage);
  return region;
}

Bytes target_bytes() { return {reinterpret_cast<char*>(target().data()), target().size()}; }

Bytes file_bytes(const char* name = kName) {
  Bytes bytes(std::filesystem::file_size(pool().path_of(name)), 0);
  std::ifstream(pool().path_of(name), std::ios::binary).read(bytes.data(), bytes.size());
  return bytes;
}

void reset(const Bytes& input) {
  std::ofstream(pool().path_of(kName), std::ios::binary) << input;
  std::memset(target().data(), kUntouched, target().size());
}

void require_unchanged(const Bytes& input) {
  require(file_bytes() == input && target_bytes() == Bytes(target().size(), kUntouched),
          "a refusal changes no file");
}

void open_region(const Bytes& input) {
  succeeds([&] {
    const gpm::Region region = gpm::Region::open(pool(), kName);
    require(region.size() + kPage <= input.size(), "a region lies inside its file");
  });
  require_unchanged(input);
}

template <class T>
void roll_back(const Bytes& input) {
  u64 tag = 0;
  const bool recovered = succeeds([&] {
    gpm::Log log = gpm::Log::open(pool(), kName);
    tag = log.tag();
    gpm::roll_back<T>(target(), log);
  });
  if (!recovered) return require_unchanged(input);
  {
    gpm::Log log = gpm::Log::open(pool(), kName);
    require(log.tag() == tag, "a roll-back keeps the tag");
    require(gpm::roll_back<T>(target(), log) == 0, "a roll-back empties the log");
  }
  reset(input);
}

template <class T>
void replay(const Bytes& input) {
  const auto open = [] { return gpm::RedoLog<T>::open(pool(), kName, target()); };
  if (!succeeds(open)) return require_unchanged(input);
  const Bytes once = target_bytes();
  {
    gpm::RedoLog<T> log = open();
    require(target_bytes() == once, "replaying twice equals replaying once");
    if (succeeds([&] { log.commit(77, 0); })) require(log.tag() == 77, "a commit is the newest");
  }
  reset(input);
}

void use_byte_log(const gpm::ByteLogView log) {
  for (u64 partition = 0; partition < std::min<u64>(log.partitions(), 64); ++partition) {
    std::vector<char> bytes(log.bytes_used(partition) / 2);
    require(log.pop(bytes.data(), bytes.size(), partition), "a log gives the bytes that it holds");
    (void)log.push("three", 3, partition);
  }
}

void open_byte_log(const Bytes& input) {
  const auto open = [] { return gpm::ByteLog::open(pool(), kName); };
  const bool used = succeeds([&] {
    gpm::ByteLog log = open();
    gpm::detail::backend::launch(use_byte_log, 1, 1, {}, log.view());
    gpm::detail::backend::wait({});
  });
  if (!used) return require_unchanged(input);
  require(succeeds(open), "a log that was used opens again");
  reset(input);
}

/// The buffers that a file asks for, each in its own allocation.
struct Buffers {
  std::vector<std::vector<char>> memory;
  std::vector<gpm::Buffer> list;

  gpm::Buffer add(u64 size, const Bytes& input) {
    auto& bytes = memory.emplace_back(std::min<u64>(size, input.size()), kUntouched);
    const auto where = list.size() % 2 == 0 ? gpm::Memory::gpu : gpm::Memory::host;
    return list.emplace_back(gpm::Buffer{bytes.data(), bytes.size(), where});
  }

  template <class Restore>
  bool restored_by(Restore restore) {
    const auto before = memory;
    const bool restored = succeeds(restore);
    require(restored || memory == before, "a refusal changes no buffer");
    return restored;
  }
};

void restore_group(const Bytes& input, Buffers& buffers, const std::string& label) {
  std::optional<gpm::CheckpointGroup> group;
  const auto open = [&] { return gpm::CheckpointGroup::open(pool(), kName, buffers.list, label); };
  if (!succeeds([&] { group.emplace(open()); })) return require_unchanged(input);

  for (const gpm::OnDamage on_damage : {gpm::OnDamage::fail, gpm::OnDamage::take_older}) {
    buffers.restored_by([&] { group->restore(on_damage); });
    require_unchanged(input);
  }
  if (succeeds([&] { group->save(77); })) {
    u64 step = 0;
    succeeds([&] { step = group->restore(); });
    require(step == 77, "a save can be restored");
  }
  group.reset();
  reset(input);
}

/// As after a reboot: the pool is empty, and the input is the disk's copy.
void restore_from_disk(const Bytes& input, Buffers& buffers, const std::string& label) {
  bool whole = false;
  const bool readable = succeeds([&] {
    const gpm::CheckpointFile file(pool(), kName);
    const std::vector<gpm::SlotInfo> saved = file.checkpoints();
    for (auto info = saved.rbegin(); info != saved.rend(); ++info) whole = file.is_whole(*info);
    whole = whole && file.sizes() == gpm::detail::sizes_of(buffers.list);
  });
  succeeds([&] {
    auto group = gpm::CheckpointGroup::create(pool(), "empty", buffers.list, 2, label);
    const bool restored = buffers.restored_by([&] {
      group.keep_on_disk(pool().path_of(kName));
      group.restore();
    });
    require(restored == (readable && whole), "the GPU and the CPU agree on what is whole");
  });
  std::filesystem::remove(pool().path_of("empty"));
  require_unchanged(input);
}

void restore(const Bytes& input) {
  gpm::detail::Description saved{};
  succeeds([&] { saved = Access::description(Access::open(pool(), kName, Kind::checkpoint)); });
  Buffers buffers;
  for (u64 i = 2; i < std::min<u64>(saved.shape.size(), 64); ++i)
    buffers.add(saved.shape[i], input);
  restore_group(input, buffers, saved.label);
  restore_from_disk(input, buffers, saved.label);
}

/// A `libgpm.Checkpoint`'s file, as a reader copies it and as its writer restores it.
void read_saves(const Bytes& input) {
  using namespace gpm::detail;
  succeeds([&] {
    SaveFile file = SaveFile::open(pool(), kName, true);
    Link link;
    SlotPages pages(file, link.context());
    std::vector<Segment> table(1);
    link.lend(reinterpret_cast<std::byte*>(table.data()), sizeof(Segment));
    for (const SaveInfo& info : file.published()) {
      if (info.damaged) continue;
      const u64 size = info.record.image_size;
      require(info.record.size() < input.size(), "a save lies inside its file");
      std::vector<std::byte> text(info.record.text_size), copied(size), restored(size);
      read_text(file, info, text.data());
      const bool whole = read_image(file, info, {{copied.data(), 0, size}});
      Restorer restorer(link, file, pages, info);
      restorer.start(size);
      require(restorer.is_whole() == whole, "the GPU and the CPU agree on what is whole");
      restorer.fill({{{restored.data(), 0, size}, gpm::Memory::gpu}}, {nullptr});
      require(restored == copied, "the GPU and the CPU read the same");
    }
  });
  require_unchanged(input);
}

/// Registers the buffers that the file lists, and one more in each group.
void restore_set(const Bytes& input) {
  std::optional<gpm::CheckpointSet> set;
  if (!succeeds([&] { set.emplace(gpm::CheckpointSet::open(pool(), kName)); })) {
    return require_unchanged(input);
  }
  const auto [groups, most, _] = set->shape();
  const u64 payload = gpm::detail::payload_offset(
      Access::description(Access::open_to_read(pool(), kName, Kind::checkpoint_set)));
  std::vector<Buffers> buffers(std::min<u64>(groups, 3));
  std::vector<u64> saved;
  for (u64 group = 0; group < buffers.size(); ++group) {
    for (u64 i = 0; i < std::min<u64>(most, 4); ++i) {
      gpm::detail::Sealed size_plus_one;
      std::memcpy(&size_plus_one, &input[payload + 128 * groups + 16 * (group * most + i) + 8], 8);
      if (size_plus_one.word == 0) buffers[group].restored_by([&] { set->restore(group); });
      const u64 size = size_plus_one.word == 0 ? 5 : size_plus_one.value() - 1;
      const gpm::Buffer buffer = buffers[group].add(size, input);
      if (!succeeds([&] { set->add(group, buffer.address, size); }) || size_plus_one.word == 0)
        break;
    }
    buffers[group].restored_by([&] { set->restore(group); });
    char fill = 16 * group;
    for (auto& bytes : buffers[group].memory) std::fill(bytes.begin(), bytes.end(), ++fill);
    if (succeeds([&] { set->save(group, 77); })) saved.push_back(group);
  }
  for (const u64 group : saved) {
    require(succeeds([&] { set->restore(group); }) && set->step(group) == 77,
            "each group's save can be restored");
  }
  set.reset();
  reset(input);
}

void open_heap(const Bytes& input) {
  succeeds([&] {
    const gpm::PersistentHeap heap = gpm::PersistentHeap::open(pool(), kName);
    require(heap.used() <= heap.size(), "a heap's blocks fit in it");
  });
  require_unchanged(input);
}

template <class AnyTable>
std::pair<std::vector<u64>, Bytes> pairs_of(AnyTable&& table) {
  std::vector<u64> keys(table.size());
  Bytes values(keys.size() * table.format().value_size(), 0);
  table.items(keys.data(), values.data());
  return {keys, values};
}

void open_hash_table(const Bytes& input) {
  const auto open = [] { return gpm::Table::open(pool(), kName); };
  std::pair<std::vector<u64>, Bytes> on_gpu, on_cpu;
  const bool opened = succeeds([&] { on_gpu = pairs_of(open()); });
  const bool read = succeeds([&] { on_cpu = pairs_of(gpm::TableFile(pool(), kName)); });
  require(opened == read && on_gpu == on_cpu, "the GPU and the CPU read the same table");
  require_unchanged(input);
  if (!opened) return;
  {
    gpm::Table table = open();
    const u64 some = std::min<u64>(table.size(), 3);
    table.erase(on_gpu.first.data(), some);
    succeeds([&] { table.put(on_gpu.first.data(), on_gpu.second.data(), some); });
    on_gpu = pairs_of(table);
  }
  require(succeeds([&] { on_cpu = pairs_of(open()); }) && on_cpu == on_gpu,
          "a table that was used opens again, as it was");
  reset(input);
}

void append_a_byte(const gpm::QueueView queue, u64* number) { *number = queue.append("!", 1); }

/// Reads all, skipping what is damaged, and then sends one message more.
void open_queue(const Bytes& input) {
  std::optional<gpm::QueueReader> reader;
  const bool whole = succeeds([&] { gpm::QueueFile(pool(), kName).verify(); });
  if (!succeeds([&] { reader.emplace(pool(), kName); })) {
    require(!whole && !succeeds([] { gpm::Queue::open(pool(), kName); }), "both ends refuse alike");
    return require_unchanged(input);
  }
  u64 damaged = 0, number = reader->acknowledged();
  while (++number <= reader->appended()) {
    damaged += !succeeds([&] { require(reader->read()->number == number, "none is left out"); });
    reader->acknowledge(number);
  }
  require(whole == (damaged == 0), "a reader and a check agree on what is whole");
  {
    gpm::Queue queue = gpm::Queue::open(pool(), kName);
    u64 given = 0;
    gpm::launch(append_a_byte, 1, 1, {}, queue.view(), &given);
    gpm::wait({});
    require(given == (number < gpm::detail::Sealed::kMax ? number : 0), "an empty queue has room");
    require(!given || reader->read()->data[0] == std::byte{'!'}, "what is appended can be read");
  }
  reader.reset();
  reset(input);
}

/// A table is mostly free entries, so the input leaves out all but their first page.
void open_device(Bytes image) {
  constexpr u64 kKind = offsetof(gpm::detail::Header, kind);
  if (image.size() < 2 * kPage || image[kKind] != static_cast<char>(Kind::table)) return;
  image.insert(2 * kPage, gpm::detail::Table::kBytes - 2 * kPage, 0);
  std::ofstream(pool().path_of("device"), std::ios::binary) << image;
  std::optional<gpm::Pool> device;
  if (!succeeds([&] { device.emplace(pool().path_of("device")); })) {
    return require(file_bytes("device") == image, "a refusal changes no device");
  }
  require(device->free_bytes() < image.size(), "the free room lies inside the device");
  const std::vector<std::string> names = device->names();
  const auto contents = [&] {
    std::vector<Bytes> found;
    for (const std::string& name : names) {
      succeeds([&] {
        const gpm::Region region = gpm::Region::open(*device, name);
        found.emplace_back(reinterpret_cast<char*>(region.data()), region.size());
      });
    }
    return found;
  };
  const std::vector<Bytes> before = contents();
  succeeds([&] { std::memset(gpm::Region::create(*device, "new", kPage).data(), 1, kPage); });
  require(contents() == before, "a new region overlaps no other");
  for (const std::string& name : names) {
    require(succeeds([&] { device->remove(name); }), "what a device lists can be removed");
  }
}

}  // namespace

// A fiber's frames then stay on its own stack, where their red zones are checked like any others.
// No exception crosses a fiber, so AddressSanitizer need not be told of the switches.
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=0"; }

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const Bytes input(data, size);
  emulator::set_schedule(1);
  reset(input);
  open_region(input);
  roll_back<u32>(input);
  roll_back<u64>(input);
  roll_back<Chunk>(input);
  replay<u32>(input);
  replay<u64>(input);
  replay<Chunk>(input);
  open_byte_log(input);
  restore(input);
  restore_set(input);
  read_saves(input);
  open_heap(input);
  open_hash_table(input);
  open_queue(input);
  open_device(input);
  return 0;
}
