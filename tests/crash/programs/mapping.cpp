// It takes longer to compile than the rest of a program, so all programs share this file's object.
#include "libgpm.cuh"

void* map_bytes(const char* name, size_t size) { return gpm_map_file(name, size, true); }
