// Makes a __device__ function launchable from Python, by name, on both back ends.
#pragma once

#include "gpm/detail/common.cuh"

namespace gpm::detail {

/// A function's arguments as one block. Each starts on an 8-byte boundary, so that Python can
/// pack them without knowing the signature.
template <class Function>
struct Arguments;

template <class Last>
struct Arguments<void(Last)> {
  alignas(8) Last last;

  template <class Function, class... Before>
  __device__ __forceinline__ void call(Function function, const Before&... before) const {
    function(before..., last);
  }
};

template <class First, class Second, class... Rest>
struct Arguments<void(First, Second, Rest...)> {
  alignas(8) First first;
  Arguments<void(Second, Rest...)> rest;

  template <class Function, class... Before>
  __device__ __forceinline__ void call(Function function, const Before&... before) const {
    rest.call(function, before..., first);
  }
};

struct Exported {
  u64 arguments_size;
  void (*run)(const void* arguments);
};

}  // namespace gpm::detail

#define GPM_CALL_(...) [](const auto&... each) { __VA_ARGS__(each...); }

#ifdef GPM_EMULATED
#define GPM_EXPORT_AS(name, ...)                                                            \
  extern "C" const gpm::detail::Exported kernel_##name = {                                  \
      sizeof(gpm::detail::Arguments<decltype(__VA_ARGS__)>), [](const void* arguments) {    \
        static_cast<const gpm::detail::Arguments<decltype(__VA_ARGS__)>*>(arguments)->call( \
            GPM_CALL_(__VA_ARGS__));                                                        \
      }};
#else
#define GPM_EXPORT_AS(name, ...)                                                                  \
  extern "C" __global__ void kernel_##name(gpm::detail::Arguments<decltype(__VA_ARGS__)> block) { \
    block.call(GPM_CALL_(__VA_ARGS__));                                                           \
  }
#endif

#define GPM_EXPORT(function) GPM_EXPORT_AS(function, function)
