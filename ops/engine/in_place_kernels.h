#ifndef LOCKSTEP_OPS_ENGINE_IN_PLACE_KERNELS_H_
#define LOCKSTEP_OPS_ENGINE_IN_PLACE_KERNELS_H_

#include <cstdint>

#include "ops/engine/dtype.h"

namespace lockstep::kernels {

template <typename T>
struct Fill {
  T* out;
  int64_t count;
  T value;
};

template <typename T>
struct AddInto {
  T* total;
  const T* term;
  int64_t count;
};

template <typename T>
struct Convert {
  T* out;
  const void* in;
  DType in_type;
  int64_t count;
};

struct CopyAll {
  static constexpr int kMost = 6;
  struct Part {
    int32_t* to;
    int64_t to_words;
    const int32_t* from;
    int64_t from_words;
  };
  Part parts[kMost];
  int64_t longest;
};

struct Iota {
  int64_t* out;
  int64_t count;
};

}  // namespace lockstep::kernels

#endif  // LOCKSTEP_OPS_ENGINE_IN_PLACE_KERNELS_H_
