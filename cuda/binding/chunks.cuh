#pragma once

#include "binding/guard.cuh"
#include "gpm/chunks.cuh"
#include "gpm/detail/relay.cuh"

extern "C" {

int gpmc_chunks_at(const void* data, u64 size, const u64* bounds, u64 count, gpm::Chunks** chunks) {
  return guard([&] { *chunks = new gpm::Chunks(data, size, {bounds, bounds + count}); });
}

int gpmc_chunks_fixed(const void* data, u64 size, u64 chunk_size, gpm::Chunks** chunks) {
  return guard([&] { *chunks = new gpm::Chunks(gpm::Chunks::fixed(data, size, chunk_size)); });
}

int gpmc_chunks_by_content(const void* data, u64 size, u64 smallest, u64 average, u64 largest,
                           gpm::StreamHandle stream, gpm::Chunks** chunks) {
  return guard([&] {
    *chunks =
        new gpm::Chunks(gpm::Chunks::by_content(data, size, {smallest, average, largest}, stream));
  });
}

int gpmc_chunks_close(gpm::Chunks* chunks) {
  return guard([&] { delete chunks; });
}

int gpmc_chunks_bounds(gpm::Chunks* chunks, u64* address, u64* count) {
  return guard([&] {
    *address = address_of(chunks->bounds().data());
    *count = chunks->bounds().size();
  });
}

int gpmc_chunks_hash(gpm::Chunks* chunks, void* digests, gpm::StreamHandle stream) {
  return guard([&] { chunks->hash(digests, stream); });
}

int gpmc_relay_create(gpm::detail::Relay** relay) {
  return guard([&] { *relay = new gpm::detail::Relay; });
}

int gpmc_relay_destroy(gpm::detail::Relay* relay) {
  return guard([&] { delete relay; });
}

/// From the host's memory to the GPU's. Waits.
int gpmc_relay_copy(gpm::detail::Relay* relay, std::byte* to, const std::byte* from, u64 size) {
  return guard([&] {
    backend::Context context{};
    backend::adopt_context_of(to, context);
    relay->send(context, from, 0, size,
                [&](u64 at, u64 count, const std::byte* buffer, gpm::StreamHandle stream) {
                  backend::copy(to + at, buffer, count, stream);
                });
  });
}

}  // extern "C"
