#pragma once

#include <string>

#include "gpm/device.cuh"
#include "gpm/error.hpp"

using gpm::u64;
namespace backend = gpm::detail::backend;

inline thread_local std::string last_error;

/// No exception may cross into Python.
template <class Body>
int guard(Body body) noexcept {
  try {
    body();
    return 0;
  } catch (const gpm::Error& error) {
    last_error = error.what();
    return static_cast<int>(error.code());
  } catch (const std::exception& error) {
    last_error = error.what();
    return static_cast<int>(gpm::Errc::io);
  }
}

template <class T>
u64 address_of(T* pointer) {
  return reinterpret_cast<u64>(pointer);
}

/// Copies a kernel argument to `out`, which has room for 256 bytes.
template <class View>
void export_view(const View& view, void* out, u64* size) {
  static_assert(sizeof view <= 256);
  std::memcpy(out, &view, *size = sizeof view);
}

/// Weak, because the binding may be several translation units.
extern "C" __attribute__((weak)) const char* gpmc_last_error() { return last_error.c_str(); }
