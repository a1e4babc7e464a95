// Appends rows to a column store. They lie beyond the row count, so moving it commits them all.
#include "common/appends.cuh"
#include "common/random.cuh"

constexpr u32 kColumns = 7;

/// A thread takes four rows, so that it writes 16 bytes of each column. Counts are of such quads.
template <class Policy>
__device__ void insert(const uint4* rows, u64 first, u64 last, uint4* table, uint4* durable,
                       u64 column_length, gpm::MarkView row_count, u32* arrived) {
  for (u64 quad = first + thread_index(); quad < last; quad += thread_count()) {
    u32 fields[4 * kColumns];
    for (u32 i = 0; i < kColumns; ++i) {
      const uint4 loaded = rows[quad * kColumns + i];
      memcpy(&fields[4 * i], &loaded, sizeof loaded);
    }
    for (u32 column = 0; column < kColumns; ++column) {
      const uint4 values{fields[column], fields[kColumns + column], fields[2 * kColumns + column],
                         fields[3 * kColumns + column]};
      table[column * column_length + quad] = values;
      Policy::store(durable, column * column_length + quad, values);
    }
  }
  if (Policy::finish_grid(arrived)) Policy::commit(row_count, 4 * last);
}

EXPORT_APPENDING(insert)
