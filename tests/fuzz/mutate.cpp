// Mutates a file where it has content, and often repairs its checksums, to get behind them.
#include <random>

#include "gpm/detail/kv/records.cuh"
#include "gpm/detail/queue_format.cuh"
#include "gpm/detail/save_file.cuh"
#include "gpm/detail/table.hpp"
#include "gpm/log_view.cuh"

extern "C" std::size_t LLVMFuzzerMutate(void* data, std::size_t size, std::size_t max_size);

namespace {

using namespace gpm;
using namespace gpm::detail;

/// Reads beyond its end give zeros, and writes there are lost.
struct Input {
  std::byte* bytes;
  u64 size;

  bool holds(u64 at, u64 length) const { return at <= size && length <= size - at; }
  u64 get(u64 at, u64 length = 8) const {
    u64 value = 0;
    if (holds(at, length)) std::memcpy(&value, bytes + at, length);
    return value;
  }
  void put(u64 at, u64 value, u64 length = 8) {
    if (holds(at, length)) std::memcpy(bytes + at, &value, length);
  }
  u64 sum(u64 at, u64 length) const { return holds(at, length) ? checksum(bytes + at, length) : 0; }
  void seal(u64 at) { put(at, Sealed::of(get(at) & Sealed::kMax).word); }

  Kind kind() const { return static_cast<Kind>(get(offsetof(Header, kind), 4)); }
  u64 shape_count() const { return get(offsetof(Header, shape_count)); }
  u64 shape(u64 i) const { return get(Header::kShapeOffset + 8 * i); }
  u64 described() const { return 8 * shape_count() + get(offsetof(Header, label_size)); }
  u64 payload() const { return round_up(Header::kShapeOffset + described(), kPage); }
};

void repair_head(Input& file, u64 head, u64 data_sum) {
  file.seal(head);
  file.put(head + 8, file.get(head) & Sealed::kMax);
  file.put(head + 32, data_sum);
  file.put(head + 40, file.sum(head + 8, 32));
}

/// These return the size of payload that the shape implies.
u64 repair_log(Input& file) {
  const LogGeometry log{file.shape(0), file.shape(1), file.shape(2) % 64};
  const u64 records = round_up(256 + log.tail_size() * log.partitions, 256);
  file.seal(file.payload());
  file.seal(file.payload() + 8);
  for (u64 partition = 0; partition < std::min<u64>(log.partitions, 256); ++partition) {
    const u64 at = file.payload() + 256 + partition * log.tail_size();
    const Tail tail{file.get(at, log.tail_size())};
    u64 sum = 0;
    for (u64 i = 0; i < std::min<u64>(tail.words(), 256); ++i) {
      const u64 word = file.payload() + records + 8 * log.index(partition, i);
      sum += Tail::term(file.get(word, std::min<u64>(tail.bytes() - 8 * i, 8)), i);
    }
    file.put(at, Tail::of_bytes(tail.generation(), tail.bytes(), sum).word, log.tail_size());
  }
  return records + 8 * log.partitions * log.words;
}

u64 repair_slots(Input& file) {
  u64 image = 0;
  const u64 buffers_end = file.kind() == Kind::checkpoint ? std::min(file.shape_count(), 64ull) : 0;
  for (u64 i = 2; i < buffers_end; ++i) image += round_up(file.shape(i), 16);
  if (image != 0) file.put(Header::kShapeOffset + 8, image);

  const u64 count = file.shape(0), heads = round_up(64 * count, kPage);
  const u64 stride = round_up(file.shape(1), kPage);
  for (u64 slot = 0; slot < std::min<u64>(count, 16); ++slot) {
    const u64 head = file.payload() + 64 * slot, data = file.payload() + heads + slot * stride;
    u64 sum = image == 0 ? file.sum(data, file.get(head + 24)) : 0;
    for (u64 i = 2, at = 0; i < buffers_end; at += round_up(file.shape(i++), 16)) {
      if (file.holds(data + at, file.shape(i))) {
        sum += checksum(file.bytes + (data + at), file.shape(i), at / 8);
      }
    }
    repair_head(file, head, sum);
  }
  return heads + count * stride;
}

u64 repair_saves(Input& file) {
  for (u64 slot = 0; slot < std::min<u64>(file.shape(0), 8); ++slot) {
    const u64 head = file.payload() + (1 + slot) * sizeof(SaveHead), record = head + 8;
    const u64 image = file.payload() + file.shape(2) + slot * file.shape(1);
    file.put(head, Sealed::of(file.get(record) & Sealed::kMax).word);
    const u64 size = file.get(record + offsetof(SaveRecord, image_size));
    file.put(record + offsetof(SaveRecord, image_sum), file.sum(image, size));
    file.put(record + offsetof(SaveRecord, sum), file.sum(record, sizeof(SaveRecord) - 8));
  }
  return file.shape(2) + file.shape(0) * file.shape(1);
}

u64 repair_set(Input& file) {
  const u64 groups = file.shape(0), most = file.shape(1), entries = file.payload() + 128 * groups;
  const u64 data = round_up(128 * groups + 16 * groups * most, kPage);
  const u64 stride = round_up(file.shape(2) + 16 * groups * most, kPage);
  for (u64 head = 0; head < std::min<u64>(2 * groups, 16); ++head) {
    u64 sum = 0;
    for (u64 i = 0, offset = 0; i < std::min<u64>(most, 16); ++i) {
      const u64 entry = entries + 16 * (head / 2 * most + i);
      file.seal(entry);
      file.seal(entry + 8);
      const u64 at = file.payload() + data + head % 2 * stride + (file.get(entry) & Sealed::kMax);
      const u64 size = (file.get(entry + 8) & Sealed::kMax) - 1;
      if (!file.holds(at, size)) continue;
      sum += checksum(file.bytes + at, size, offset / 8);
      offset += round_up(size, 16);
    }
    repair_head(file, file.payload() + 64 * head, sum);
  }
  return data + 2 * stride;
}

/// Any word may be an owner.
u64 repair_heap(Input& file) {
  for (u64 at = file.payload(); at < file.size; at += 8) file.seal(at);
  return round_up(8 * file.shape(0), 256) + (file.shape(1) << file.shape(2) % 64);
}

/// Any word that is its own position in the ring starts a record.
u64 repair_hash_table(Input& file) {
  const u64 size = file.get(offsetof(Header, size)), words = size / 8;
  const u64 width = 1 + ceil_div(4 * file.shape(1), 8);  // as for the seed's float32
  if (!file.holds(file.payload(), size)) return size;
  const auto at = [&](u64 position) { return file.payload() + 8 * (position % words); };
  for (u64 place = 0; place < words; ++place) {
    u64 head[kv::Head::kWords];
    for (u64 i = 0; i < std::size(head); ++i) head[i] = file.get(at(place + i));
    const auto fields = __builtin_bit_cast(kv::Head, head);
    const u64 body = fields.end(width) - fields.slice_at();
    if (fields.position % words != place || body > words) continue;
    head[6] = 0;
    for (u64 i = 0, position = fields.slice_at(); i < body; ++i, ++position) {
      head[6] += checksum_term(file.get(at(position)), position);
    }
    file.put(at(place + 6), head[6]);
    file.put(at(place + 7), checksum(head, 56));
  }
  return size;
}

u64 repair_queue(Input& file) {
  const QueueGeometry queue{file.shape(0), file.shape(1)};
  file.seal(file.payload() + QueueGeometry::kAcknowledgedOffset);
  file.seal(file.payload() + QueueGeometry::kReleasedOffset);
  const u64 acknowledged = file.get(file.payload()) & Sealed::kMax;
  for (u64 number = acknowledged + 1; number <= acknowledged + std::min(queue.capacity, 16ull);
       ++number) {
    const u64 head = file.payload() + queue.head_offset(queue.slot_of(number));
    const u64 data = file.payload() + queue.data_offset(queue.slot_of(number));
    const u64 size = file.get(head);
    if (!file.holds(data, size)) continue;
    const u64 sum = checksum(file.bytes + data, size, MessageHead::kFirstWord);
    file.put(head + 8, MessageHead::of(number, size, sum).sum);
  }
  return queue.payload_size();
}

void repair_header(Input& file) {
  file.seal(Header::kMarkOffset);
  file.put(offsetof(Header, shape_and_label_sum), file.sum(Header::kShapeOffset, file.described()));
  file.put(offsetof(Header, sum), file.sum(8, 48));
}

/// The input has one page of the table's entries, and then the regions.
void repair_device(Input& file) {
  for (u64 at = kPage; at + sizeof(TableEntry) <= 2 * kPage; at += sizeof(TableEntry)) {
    if (file.get(at) == 0) continue;
    file.put(at + offsetof(TableEntry, sum), file.sum(at + 8, sizeof(TableEntry) - 16));
  }
  for (u64 at = 2 * kPage; at < file.size; at += kPage) {
    Input region{file.bytes + at, file.size - at};
    if (region.get(0) == file.get(0)) repair_header(region);
  }
}

void repair_payload(Input& file, u64 max_size) {
  u64 size = 0;
  switch (file.kind()) {
    case Kind::log:
    case Kind::byte_log:
      size = repair_log(file);
      break;
    case Kind::checkpoint:
    case Kind::redo_log:
      size = repair_slots(file);
      break;
    case Kind::checkpoint_set:
      size = repair_set(file);
      break;
    case Kind::saves:
      size = repair_saves(file);
      break;
    case Kind::heap:
      size = repair_heap(file);
      break;
    case Kind::hash_table:
      size = repair_hash_table(file);
      break;
    case Kind::queue:
      size = repair_queue(file);
      break;
    case Kind::table:
      return repair_device(file);
    default:
      return;
  }
  file.put(offsetof(Header, size), size);
  const u64 end = file.payload() + size;
  if (end > file.size && end <= max_size) {
    std::memset(file.bytes + file.size, 0, end - file.size);
    file.size = end;
  }
}

void mutate_a_word(Input& file, std::minstd_rand& random) {
  std::vector<u64> used{0};
  for (u64 at = 8; at < file.size; at += 8) {
    if (file.get(at) != 0 || file.get(at - 8) != 0) used.push_back(at);
  }
  const u64 at = used[random() % used.size()];
  u64 word = file.get(at);
  const u64 edges[] = {0,
                       word + 1,
                       word - 1,
                       word + 16,
                       word - 16,
                       word - kPage,
                       Sealed::kMax,
                       word ^ 1ull << random() % 64,
                       (1ull << random() % 64) - 1,
                       -u64{random() % 32},
                       kPage - random() % 32};
  if (random() % 2 == 0) {
    word = edges[random() % std::size(edges)];
  } else {
    LLVMFuzzerMutate(&word, 8, 8);
  }
  file.put(at, word);
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::byte* data, std::size_t size,
                                               std::size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  Input file{data, size};
  if (random() % 16 == 0) {
    file.size = LLVMFuzzerMutate(data, size, max_size);
  } else {
    mutate_a_word(file, random);
  }
  const unsigned repairs = random() % 4;
  if (repairs >= 2) repair_payload(file, max_size);
  if (repairs >= 1) repair_header(file);
  return file.size;
}
