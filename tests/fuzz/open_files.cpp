// A libFuzzer target. Its input is a file, which it opens as every kind and then recovers from.
// Only gpm::Error may come of that, and a refusal must change nothing.
#include <cstdlib>
#include <fstream>

#include "gpm/checkpoint.cuh"
#include "gpm/redo_log.cuh"
#include "gpm/undo.cuh"

namespace {

using gpm::u32;
using gpm::u64;
using gpm::detail::Chunk;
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
  static gpm::Region region = gpm::Region::create(pool(), "target", gpm::detail::kPage);
  return region;
}

Bytes target_bytes() { return {reinterpret_cast<char*>(target().data()), target().size()}; }

Bytes file_bytes() {
  Bytes bytes(std::filesystem::file_size(pool().path_of(kName)), 0);
  std::ifstream(pool().path_of(kName), std::ios::binary).read(bytes.data(), bytes.size());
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
    require(region.size() + gpm::detail::kPage <= input.size(), "a region lies inside its file");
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

/// Offers the buffers that the file asks for, each in its own allocation.
void restore(const Bytes& input) {
  using gpm::detail::Access;
  gpm::detail::Description saved{};
  succeeds([&] {
    saved = Access::description(Access::open(pool(), kName, gpm::detail::Kind::checkpoint));
  });
  std::vector<std::vector<char>> memory;
  std::vector<gpm::Buffer> buffers;
  for (u64 i = 2; i < std::min<u64>(saved.shape.size(), 64); ++i) {
    auto& bytes = memory.emplace_back(std::min<u64>(saved.shape[i], input.size()), kUntouched);
    buffers.push_back({bytes.data(), bytes.size()});
  }
  std::optional<gpm::CheckpointGroup> group;
  const auto open = [&] { return gpm::CheckpointGroup::open(pool(), kName, buffers, saved.label); };
  if (!succeeds([&] { group.emplace(open()); })) return require_unchanged(input);

  for (const gpm::OnDamage on_damage : {gpm::OnDamage::fail, gpm::OnDamage::take_older}) {
    const auto before = memory;
    if (!succeeds([&] { group->restore(on_damage); })) {
      require(memory == before, "a refusal changes no buffer");
    }
    require_unchanged(input);
  }
  if (succeeds([&] { group->save(77); })) {
    u64 step = 0;
    succeeds([&] { step = group->restore(); });
    require(step == 77, "a save can be restored");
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
  restore(input);
  return 0;
}
