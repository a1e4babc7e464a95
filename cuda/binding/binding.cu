// The C ABI under the Python package, which is private to that package. Each header that is listed
// before the #ifdef also compiles by itself, and includes none of the others.
// Integers are 64-bit. A call returns 0, or an error's code with its text in gpmc_last_error().
#include "binding/checkpoint.cuh"
#include "binding/checkpoint_file.cuh"
#include "binding/chunks.cuh"
#include "binding/device.cuh"
#include "binding/heap.cuh"
#include "binding/log.cuh"
#include "binding/queue.cuh"
#include "binding/region.cuh"
#include "binding/saves.cuh"
#include "binding/table.cuh"
#include "binding/tensors.cuh"

#ifdef GPM_EMULATED
#include "binding/emulator.cuh"
#endif
