// The arguments of every kernel of this study, generated or written by hand.
#include "gpm/export.cuh"
#include "gpm/persist.cuh"

struct Streams {
  const float* in[8];
  float* out;
  // These are null unless the run is durable.
  float* saved;          // the output again, in the pool
  unsigned* marks;       // in the pool: how many passes each tile has finished
  const unsigned* done;  // the marks as recovery found them, in GPU memory
};
