// The files of `libgpm.Checkpoint`, and the moving of arrays to and from them.
#pragma once

#include "binding/guard.cuh"
#include "gpm/detail/restorer.cuh"
#include "gpm/detail/save_copy.cuh"
#include "gpm/detail/saver.cuh"

namespace saves {

using namespace gpm::detail;

struct Mover {
  Mover(SaveFile& file, Link& link)
      : file(file), pages(file, link.context()), saver(file, pages, link) {}

  SaveFile& file;
  SlotPages pages;
  Saver saver;
};

template <class T>
std::vector<T> list_of(const T* first, u64 count) {
  return {first, first + count};
}

extern "C" {

int gpmc_saves_draft(gpm::Pool* pool, const char* name, const char* label, u64 count, u64 capacity,
                     u64 replaces, SaveFile** file) {
  return guard([&] {
    *file = new SaveFile(
        SaveFile::draft(*pool, name, label, count, capacity, static_cast<Replaces>(replaces != 0)));
  });
}

int gpmc_saves_publish_file(SaveFile* file) {
  return guard([&] { file->publish_file(); });
}

int gpmc_saves_open(gpm::Pool* pool, const char* name, u64 to_write, SaveFile** file) {
  return guard([&] { *file = new SaveFile(SaveFile::open(*pool, name, to_write)); });
}

int gpmc_saves_close(SaveFile* file) {
  return guard([&] { delete file; });
}

int gpmc_saves_facts(SaveFile* file, u64* label, u64* label_size, u64* count, u64* capacity,
                     u64* data, u64* descriptor) {
  return guard([&] {
    *label = address_of(file->label().data());
    *label_size = file->label().size();
    *count = file->count();
    *capacity = file->capacity();
    *data = address_of(file->data(0));
    *descriptor = Access::keep_from_children(file->region());
  });
}

int gpmc_saves_list(SaveFile* file, SaveInfo* rows, u64* count) {
  return guard([&] {
    const std::vector<SaveInfo> found = file->published();
    *count = std::copy(found.begin(), found.end(), rows) - rows;
  });
}

int gpmc_saves_note(SaveFile* file, u64 index, u64* value) {
  return guard([&] { *value = file->note(index); });
}

int gpmc_saves_set_note(SaveFile* file, u64 index, u64 value) {
  return guard([&] { file->set_note(index, value); });
}

int gpmc_saves_withdraw(SaveFile* file, u64 slot) {
  return guard([&] { file->withdraw(slot); });
}

int gpmc_saves_release(SaveFile* file, u64 slot) {
  return guard([&] { file->release(slot); });
}

int gpmc_saves_read_text(SaveFile* file, const SaveInfo* info, std::byte* to, u64* whole) {
  return guard([&] { *whole = read_text(*file, *info, to); });
}

int gpmc_saves_read_image(SaveFile* file, const SaveInfo* info, const PlacedBuffer* targets,
                          u64 count, u64* whole) {
  return guard([&] {
    *whole = read_image(*file, *info, segments_in(gpm::Memory::host, list_of(targets, count)));
  });
}

int gpmc_saves_sum(const PlacedBuffer* buffers, u64 count, u64 size, u64* sum) {
  return guard(
      [&] { *sum = sum_of_image(segments_in(gpm::Memory::host, list_of(buffers, count)), size); });
}

int gpmc_saves_write_copy(const char* path, const char* parked, const char* keep_as,
                          const char* label, const SaveRecord* record, const PlacedBuffer* buffers,
                          u64 count, const std::byte* text) {
  return guard([&] {
    write_copy({path, parked, keep_as}, label, *record,
               segments_in(gpm::Memory::host, list_of(buffers, count)), text);
  });
}

int gpmc_sync_directory(const char* path) {
  return guard([&] { sync_directory(path); });
}

int gpmc_is_interleaving(u64* interleaving) {
  return guard([&] { *interleaving = backend::interleaving(); });
}

int gpmc_link_create(Link** link) {
  return guard([&] { *link = new Link; });
}

int gpmc_link_destroy(Link* link) {
  return guard([&] { delete link; });
}

int gpmc_link_adopt(Link* link, std::byte* address, const gpm::StreamHandle* streams,
                    u64 stream_count) {
  return guard([&] {
    link->adopt({{address, 0, 1}});
    const backend::Scope scope(link->context());
    Link::refuse_capture(list_of(streams, stream_count));
  });
}

int gpmc_link_lend(Link* link, std::byte* address, u64 size) {
  return guard([&] { link->lend(address, size); });
}

int gpmc_link_free_memory(Link* link, u64* size) {
  return guard([&] {
    const backend::Scope scope(link->context());
    *size = backend::free_memory();
  });
}

/// The address is 0 if there is no room.
int gpmc_link_allocate(Link* link, u64 size, void** address) {
  return guard([&] {
    const backend::Scope scope(link->context());
    *address = try_allocate(size).release();
  });
}

int gpmc_link_release(Link* link, void* address) {
  return guard([&] {
    const backend::Scope scope(link->context());
    backend::release(address);
  });
}

int gpmc_link_wait(Link* link, gpm::StreamHandle stream) {
  return guard([&] {
    const backend::Scope scope(link->context());
    backend::wait(stream);
  });
}

/// Each row of `copies` is where to, where from, and how many bytes. Waits.
int gpmc_link_copy(Link* link, const u64 (*copies)[3], u64 count, const gpm::StreamHandle* streams,
                   u64 stream_count) {
  return guard([&] {
    const backend::Scope scope(link->context());
    const gpm::StreamHandle stream = Link::join(list_of(streams, stream_count));
    for (const auto* row = copies; row != copies + count; ++row) {
      const auto [to, from, size] = *row;
      backend::copy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), size, stream);
    }
    backend::wait(stream);
  });
}

int gpmc_await_copies(const PlacedBuffer* buffers, u64 count) {
  return guard(
      [&] { Link::await_copies(segments_in(gpm::Memory::host, list_of(buffers, count))); });
}

int gpmc_mover_create(SaveFile* file, Link* link, Mover** mover) {
  return guard([&] { *mover = new Mover(*file, *link); });
}

int gpmc_mover_destroy(Mover* mover) {
  return guard([&] { delete mover; });
}

int gpmc_mover_bind(Mover* mover, const PlacedBuffer* buffers, u64 count) {
  return guard([&] { mover->saver.bind(list_of(buffers, count)); });
}

int gpmc_mover_begin(Mover* mover, u64 slot, const std::byte* text, u64 text_size,
                     const gpm::StreamHandle* streams, u64 stream_count, std::byte* snapshot,
                     u64 snapshot_begin, u64 in_background, u64 only_changes) {
  return guard([&] {
    mover->saver.begin(slot, text, text_size, list_of(streams, stream_count),
                       {snapshot, snapshot_begin, in_background, only_changes});
  });
}

/// The stream is null if it could not.
int gpmc_mover_queue_snapshot(Mover* mover, gpm::StreamHandle* stream) {
  return guard([&] { *stream = mover->saver.queue_snapshot().value_or(nullptr); });
}

int gpmc_mover_finish(Mover* mover, u64* unchanged) {
  return guard([&] { *unchanged = mover->saver.finish(); });
}

int gpmc_mover_publish(Mover* mover, SaveRecord* record, u64* written) {
  return guard([&] {
    *record = mover->saver.publish(*record);
    *written = mover->saver.written();
  });
}

int gpmc_mover_distrust(Mover* mover, u64 slot) {
  return guard([&] { mover->saver.distrust(slot); });
}

int gpmc_mover_prepare_slots(Mover* mover) {
  return guard([&] { mover->saver.prepare_slots(); });
}

int gpmc_restorer_of_slot(Link* link, Mover* mover, const SaveInfo* info, Restorer** restorer) {
  return guard([&] { *restorer = new Restorer(*link, mover->file, mover->pages, *info); });
}

int gpmc_restorer_of_image(Link* link, const std::byte* image, u64 size, Restorer** restorer) {
  return guard([&] { *restorer = new Restorer(*link, image, size); });
}

int gpmc_restorer_destroy(Restorer* restorer) {
  return guard([&] { delete restorer; });
}

int gpmc_restorer_start(Restorer* restorer, u64 for_gpu) {
  return guard([&] { restorer->start(for_gpu); });
}

int gpmc_restorer_is_whole(Restorer* restorer, u64* whole) {
  return guard([&] { *whole = restorer->is_whole(); });
}

int gpmc_restorer_fill(Restorer* restorer, const PlacedBuffer* targets, u64 count,
                       const gpm::StreamHandle* streams, u64 stream_count) {
  return guard([&] { restorer->fill(list_of(targets, count), list_of(streams, stream_count)); });
}

}  // extern "C"
}  // namespace saves
