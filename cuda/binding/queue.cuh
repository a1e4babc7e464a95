#pragma once

#include <variant>

#include "binding/guard.cuh"
#include "gpm/queue.cuh"

using AnyQueue = std::variant<gpm::QueueFile, gpm::Queue, gpm::QueueReader>;

inline const gpm::QueueFile& file_of(const AnyQueue* any) {
  return std::visit([](const gpm::QueueFile& file) -> const gpm::QueueFile& { return file; }, *any);
}

extern "C" {

int gpmc_queue_create(gpm::Pool* pool, const char* name, u64 capacity, u64 message_size,
                      AnyQueue** queue) {
  return guard(
      [&] { *queue = new AnyQueue(gpm::Queue::create(*pool, name, capacity, message_size)); });
}

int gpmc_queue_open(gpm::Pool* pool, const char* name, AnyQueue** queue) {
  return guard([&] { *queue = new AnyQueue(gpm::Queue::open(*pool, name)); });
}

int gpmc_queue_open_reader(gpm::Pool* pool, const char* name, AnyQueue** queue) {
  return guard([&] { *queue = new AnyQueue(gpm::QueueReader(*pool, name)); });
}

int gpmc_queue_open_file(gpm::Pool* pool, const char* name, AnyQueue** queue) {
  return guard([&] { *queue = new AnyQueue(gpm::QueueFile(*pool, name)); });
}

int gpmc_queue_close(AnyQueue* queue) {
  return guard([&] { delete queue; });
}

int gpmc_queue_keep_from_children(AnyQueue* queue, u64* descriptor) {
  *descriptor = gpm::detail::Access::keep_from_children(file_of(queue).region());
  return 0;
}

int gpmc_queue_shape(AnyQueue* queue, u64* capacity, u64* message_size) {
  *capacity = file_of(queue).capacity();
  *message_size = file_of(queue).message_size();
  return 0;
}

int gpmc_queue_counts(AnyQueue* queue, u64* acknowledged, u64* appended) {
  return guard([&] {
    *acknowledged = file_of(queue).acknowledged();
    *appended = file_of(queue).appended();
  });
}

int gpmc_queue_verify(AnyQueue* queue) {
  return guard([&] { file_of(queue).verify(); });
}

int gpmc_queue_view(AnyQueue* queue, void* view, u64* size) {
  return guard([&] { export_view(std::get<gpm::Queue>(*queue).view(), view, size); });
}

int gpmc_queue_wait(AnyQueue* queue) {
  return guard([&] {
    gpm::Queue& writer = std::get<gpm::Queue>(*queue);
    writer.wait();
  });
}

/// The number is 0 if there is no message.
int gpmc_queue_read(AnyQueue* queue, u64 nanoseconds, u64* number, u64* data, u64* size) {
  return guard([&] {
    const gpm::Message message =
        std::get<gpm::QueueReader>(*queue).read(1e-9 * nanoseconds).value_or(gpm::Message{});
    *number = message.number;
    *data = address_of(message.data);
    *size = message.size;
  });
}

int gpmc_queue_acknowledge(AnyQueue* queue, u64 number) {
  return guard([&] { std::get<gpm::QueueReader>(*queue).acknowledge(number); });
}

}  // extern "C"
