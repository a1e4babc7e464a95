// Waiting for a lock that has outlived its process. CUDA's driver keeps a pinned file open, and so
// locked, until the GPU can no longer write to it. After a kill that takes a moment, or as long as
// the process's forked children live.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <string>
#include <thread>

namespace gpm::detail {

/// How long to wait where the holder has ended. A PyTorch data loader's workers notice within 5 s.
constexpr std::chrono::seconds kForEndedHolder{20};
/// Where Linux does not say who the holder is, as for a lock on a range.
constexpr std::chrono::seconds kForUnknownHolder{1};

/// Repeats `attempt` until it succeeds, or has failed for as long as `patience()` allows.
template <class Attempt, class Patience>
bool keep_trying(Attempt attempt, Patience patience) {
  const auto began = std::chrono::steady_clock::now();
  while (!attempt()) {
    if (std::chrono::steady_clock::now() - began >= patience()) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

template <class Attempt>
bool keep_trying(Attempt attempt) {
  return keep_trying(attempt, [] { return kForUnknownHolder; });
}

inline bool is_alive(int process) {
  std::string facts;  // "PID (NAME) STATE ...", and a name may hold anything
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), facts, '\0');
  return !facts.empty() && facts.compare(facts.rfind(')'), 3, ") Z") != 0;
}

/// How long the `flock` on a file is worth waiting for: not at all while its holder lives.
/// One in another container, or on another machine, cannot be seen and counts as ended.
inline std::chrono::seconds patience_for_flock(int descriptor) {
  struct stat file;
  std::ifstream locks("/proc/locks");
  if (!locks || ::fstat(descriptor, &file) != 0) return kForUnknownHolder;
  for (std::string row; std::getline(locks, row);) {
    int process;
    unsigned long long inode;
    if (std::sscanf(row.c_str(), "%*s FLOCK %*s %*s %d %*x:%*x:%llu", &process, &inode) == 2 &&
        inode == file.st_ino && is_alive(process)) {
      return {};
    }
  }
  return kForEndedHolder;
}

}  // namespace gpm::detail
