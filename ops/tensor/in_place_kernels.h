#ifndef LOCKSTEP_OPS_TENSOR_IN_PLACE_KERNELS_H_
#define LOCKSTEP_OPS_TENSOR_IN_PLACE_KERNELS_H_

#include <cstdint>

#include "ops/tensor/dtype.h"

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
  static constexpr int kMost = 16;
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

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
void Run(Queue queue, const kernels::Fill<T>& k) {
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) { k.out[i] = k.value; });
}

template <typename T>
void Run(Queue queue, const kernels::AddInto<T>& k) {
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) { k.total[i] += k.term[i]; });
}

template <typename From, typename T>
void ConvertFrom(Queue queue, const kernels::Convert<T>& k) {
  const auto* in = static_cast<const From*>(k.in);
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) { k.out[i] = static_cast<T>(in[i]); });
}

template <typename T>
void Run(Queue queue, const kernels::Convert<T>& k) {
  switch (k.in_type) {
    case DType::kFloat32:
      return ConvertFrom<float>(queue, k);
    case DType::kFloat64:
      return ConvertFrom<double>(queue, k);
    case DType::kInt32:
      return ConvertFrom<int32_t>(queue, k);
    case DType::kInt64:
      return ConvertFrom<int64_t>(queue, k);
  }
}

void Run(Queue queue, const kernels::CopyAll& k) {
  ParallelFor(queue, k.longest, [=] LOCKSTEP_DEVICE(int64_t i) {
    for (const kernels::CopyAll::Part& part : k.parts) {
      if (i < part.to_words) part.to[i] = i < part.from_words ? part.from[i] : 0;
    }
  });
}

void Run(Queue queue, const kernels::Iota& k) {
  ParallelFor(queue, k.count, [=] LOCKSTEP_DEVICE(int64_t i) { k.out[i] = i; });
}

LOCKSTEP_EXPORT_FLOATING(kernels::Fill);
LOCKSTEP_EXPORT(kernels::Fill<int32_t>);
LOCKSTEP_EXPORT(kernels::Fill<int64_t>);
LOCKSTEP_EXPORT_FLOATING(kernels::AddInto);
LOCKSTEP_EXPORT_FLOATING(kernels::Convert);
LOCKSTEP_EXPORT(kernels::Convert<int32_t>);
LOCKSTEP_EXPORT(kernels::Convert<int64_t>);
LOCKSTEP_EXPORT(kernels::CopyAll);
LOCKSTEP_EXPORT(kernels::Iota);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_TENSOR_IN_PLACE_KERNELS_H_
