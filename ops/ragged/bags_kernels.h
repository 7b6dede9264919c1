#ifndef LOCKSTEP_OPS_RAGGED_BAGS_KERNELS_H_
#define LOCKSTEP_OPS_RAGGED_BAGS_KERNELS_H_

#include <cstdint>

#include "ops/device/fault.h"
#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

// Where one field's bags are among its ids, and among the rows of the bag matrix.
struct FieldBags {
  const int64_t* starts;  // Null if each bag has `length` ids.
  int64_t length;
  int64_t samples;
  int64_t field;
  int64_t fields;
  // The matrix's offsets. MeasureBags leaves the lengths there, for a scan to add up.
  int64_t* offsets;

  LOCKSTEP_INLINE int64_t start(int64_t sample) const {
    return starts != nullptr ? starts[sample] : sample * length;
  }
};

struct MeasureBags {
  FieldBags bags;
};

template <typename T>
struct CopyBags {
  FieldBags bags;
  Indices ids;
  const T* weights;  // Null for ones.
  int64_t first_row;
  int64_t limit;
  bool is_mean;
  int64_t* columns;
  T* values;
  FaultReport fault;
};

// Finds where each field starts in each row of a CSR matrix.
struct FindBags {
  const int64_t* row_offsets;
  Indices columns;
  int64_t samples;
  const int64_t* fields;
  int64_t field_count;
  int64_t* offsets;
};

template <typename T>
struct ScaleMeans {
  const int64_t* offsets;
  int64_t bags;
  const int64_t* fields;
  int64_t field_count;
  const T* weights;
  T* values;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
LOCKSTEP_DEVICE void DivideByTheirSum(T* values, int64_t count) {
  T sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += values[i];
  for (int64_t i = 0; i < count; ++i) values[i] = sum != 0 ? values[i] / sum : 0;
}

void Run(Queue queue, const kernels::MeasureBags& k) {
  ParallelFor(queue, k.bags.samples, [=] LOCKSTEP_DEVICE(int64_t sample) {
    const kernels::FieldBags& bags = k.bags;
    bags.offsets[sample * bags.fields + bags.field] = bags.start(sample + 1) - bags.start(sample);
  });
}

template <typename T>
void Run(Queue queue, const kernels::CopyBags<T>& k) {
  const auto copy_bag = [=] LOCKSTEP_DEVICE(int64_t sample) {
    const int64_t from = k.bags.start(sample);
    const int64_t count = k.bags.start(sample + 1) - from;
    const int64_t to = k.bags.offsets[sample * k.bags.fields + k.bags.field];
    for (int64_t i = 0; i < count; ++i) {
      const bool is_valid = InRange(k.ids[from + i], k.limit, k.fault);
      k.columns[to + i] = k.first_row + (is_valid ? k.ids[from + i] : 0);
      k.values[to + i] = k.weights != nullptr ? k.weights[from + i] : 1;
    }
    if (k.is_mean) DivideByTheirSum(k.values + to, count);
  };
  ParallelFor(queue, k.bags.samples, copy_bag, /*cost=*/8);
}

void Run(Queue queue, const kernels::FindBags& k) {
  const auto find = [=] LOCKSTEP_DEVICE(int64_t sample) {
    int64_t entry = k.row_offsets[sample];
    int64_t* const offsets = k.offsets + sample * k.field_count;
    offsets[0] = entry;
    if (sample == k.samples) return;
    const int64_t end = k.row_offsets[sample + 1];
    for (int64_t field = 1; field < k.field_count; ++field) {
      while (entry < end && k.columns[entry] < k.fields[2 * field]) ++entry;
      offsets[field] = entry;
    }
  };
  ParallelFor(queue, k.samples + 1, find, 4 * k.field_count);
}

template <typename T>
void Run(Queue queue, const kernels::ScaleMeans<T>& k) {
  const auto scale = [=] LOCKSTEP_DEVICE(int64_t bag) {
    const int64_t begin = k.offsets[bag];
    const int64_t end = k.offsets[bag + 1];
    for (int64_t i = begin; i < end; ++i) k.values[i] = k.weights[i];
    if (k.fields[2 * (bag % k.field_count) + 1] != 0)
      DivideByTheirSum(k.values + begin, end - begin);
  };
  ParallelFor(queue, k.bags, scale, /*cost=*/8);
}

LOCKSTEP_EXPORT(kernels::MeasureBags);
LOCKSTEP_EXPORT_FLOATING(kernels::CopyBags);
LOCKSTEP_EXPORT(kernels::FindBags);
LOCKSTEP_EXPORT_FLOATING(kernels::ScaleMeans);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET

#endif  // LOCKSTEP_OPS_RAGGED_BAGS_KERNELS_H_
