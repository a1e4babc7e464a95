// The start of every file. docs/libgpm/formats.md describes it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "gpm/detail/checksum.cuh"
#include "gpm/detail/file.hpp"

namespace gpm::detail {

enum class Kind : u32 {
  data = 1,
  log = 2,
  checkpoint = 3,
  redo_log = 4,
  byte_log = 5,
  checkpoint_set = 6,
  table = 7,  ///< of a device's regions
  heap = 8,
  saves = 9,        ///< of a `libgpm.Checkpoint`
  hash_table = 10,  ///< a `gpm::Table`
  queue = 11,
};

/// The format version that brought a kind of file. Each is still written as it was then.
constexpr u32 version_of(Kind kind) {
  return kind == Kind::saves || kind == Kind::hash_table || kind == Kind::queue ? 2 : 1;
}

/// What a file's creator fixed for good.
struct Description {
  Kind kind;
  u64 size;                ///< of the payload
  std::vector<u64> shape;  ///< its meaning is the kind's
  std::string label;       ///< its meaning is the caller's
};

/// Every version keeps the magic, the version and the checksum where they are, so that a newer
/// file can be told from a damaged one.
struct Header {
  static constexpr char kMagic[8] = {'L', 'i', 'b', 'G', 'P', 'M', '\r', '\n'};
  static constexpr u64 kMarkOffset = 128;
  static constexpr u64 kShapeOffset = 256;
  static constexpr u64 kMaxSize = 1ull << 46;

  char magic[8];
  u32 version;
  Kind kind;
  u64 size;
  u64 shape_count;
  u64 label_size;
  u64 shape_and_label_sum;
  u64 reserved;
  u64 sum;  ///< of the fields between the magic and this one

  u64 expected_sum() const { return checksum(&version, 48); }
  u64 described_size() const { return 8 * shape_count + label_size; }
  u64 file_size() const { return round_up(kShapeOffset + described_size(), kPage) + size; }
};
static_assert(sizeof(Header) == 64);

inline u64 payload_offset(const Description& description) {
  return round_up(Header::kShapeOffset + 8 * description.shape.size() + description.label.size(),
                  kPage);
}

/// The bytes before the payload, less the padding.
inline std::vector<std::byte> encode(const Description& description) {
  Header header{};
  std::memcpy(header.magic, Header::kMagic, 8);
  header.version = version_of(description.kind);
  header.kind = description.kind;
  header.size = description.size;
  header.shape_count = description.shape.size();
  header.label_size = description.label.size();

  std::vector<std::byte> bytes(Header::kShapeOffset + header.described_size());
  std::byte* const shape = bytes.data() + Header::kShapeOffset;
  std::byte* const label = std::copy_n(reinterpret_cast<const std::byte*>(description.shape.data()),
                                       8 * header.shape_count, shape);
  std::copy_n(reinterpret_cast<const std::byte*>(description.label.data()), header.label_size,
              label);
  header.shape_and_label_sum = checksum(shape, header.described_size());
  header.sum = header.expected_sum();
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

/// Trusts nothing in the `size` bytes of `file`.
inline Description decode(const std::byte* file, u64 size, Kind kind, const std::string& name) {
  const auto refuse = [&](Errc code, const std::string& why) { throw Error(code, name + why); };
  Header header{};
  std::memcpy(&header, file, std::min<u64>(size, sizeof header));
  const bool ours = std::memcmp(header.magic, Header::kMagic, std::min<u64>(size, 8)) == 0;
  const bool summed = header.sum == header.expected_sum();

  if (!ours && !summed) refuse(Errc::foreign, " is not a LibGPM file");
  if (size < sizeof header) refuse(Errc::truncated, " is truncated inside its header");
  if (!ours || !summed) refuse(Errc::damaged_header, " has a damaged header");
  if (header.version > version_of(header.kind)) {
    refuse(Errc::newer_version, " has format version " + std::to_string(header.version) +
                                    ", which needs a newer LibGPM");
  }
  if (std::max({header.size, header.shape_count, header.label_size}) > Header::kMaxSize) {
    refuse(Errc::damaged_header, " has a header with impossible sizes");
  }
  if (size < header.file_size()) {
    refuse(Errc::truncated, " is truncated: it has " + std::to_string(size) + " of its " +
                                std::to_string(header.file_size()) + " bytes");
  }
  const std::byte* const shape = file + Header::kShapeOffset;
  if (checksum(shape, header.described_size()) != header.shape_and_label_sum ||
      !reinterpret_cast<const Sealed*>(file + Header::kMarkOffset)->whole()) {
    refuse(Errc::damaged_header, " has a damaged header");
  }
  if (header.kind != kind) refuse(Errc::wrong_kind, " is another kind of LibGPM file");

  const auto* words = reinterpret_cast<const u64*>(shape);
  return {kind,
          header.size,
          {words, words + header.shape_count},
          {reinterpret_cast<const char*>(words + header.shape_count), header.label_size}};
}

}  // namespace gpm::detail
