// What the programs share. A run prints a line after each step that must then be durable, and
// recovery reads the lines that came before the crash.
#pragma once

#include <fstream>
#include <map>
#include <string>

#include "gpm/undo.cuh"
#include "libgpm.cuh"

constexpr int kThreads = 3, kBlocks = 2, kAll = kThreads * kBlocks;
constexpr int kSaves = 6, kCells = 2 * kAll;

inline bool recovering;
inline int acknowledged = 0;                 ///< the number of lines
inline std::map<std::string, int> promised;  ///< each word's last number, or 0

inline void promise(const std::string& word, int number) {
  printf("%s %d\n", word.c_str(), number);
}
inline void acknowledge() { promise("durable", 1); }

inline void read_promises() {
  std::ifstream printed(getenv("GPM_PRINTED"));
  for (std::string word; printed >> word; ++acknowledged) printed >> promised[word];
}

inline void require(bool holds, const char* otherwise = nullptr) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise ? otherwise : gpm_last_error());
  exit(1);
}

inline cudaStream_t side_stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

inline int* new_cells() {
  int* cells;
  cudaMalloc(&cells, kCells * sizeof(int));
  return cells;
}

__global__ void set_cells(int* cells, int step) {
  for (int i = gpm::thread_index(); i < kCells; i += kAll) cells[i] = 100 * step + i;
}

/// Reads them at once, whatever work may still be on its way to them.
inline void require_cells(const void* cells, int step, int count = kCells) {
  for (int i = 0; i < count; ++i) {
    require(static_cast<const int*>(cells)[i] == 100 * step + i, "a cell is wrong");
  }
}

__global__ void count_up(gpm::UndoView<int> view, int step) {
  if (view.write(gpm::thread_index(), step - 1, step)) gpm::persist();
}

/// A plain file in place of a devdax device.
inline void make_device(const std::filesystem::path& path) {
  std::ofstream{path};
  std::filesystem::resize_file(path, gpm::detail::Table::kBytes + 16 * gpm::detail::kPage);
  gpm::Pool::format(path);
}
