// Makes bag matrices: CSR [samples x fields, table rows], with a row for each field of each sample.
// The product of one with a table pools all fields at once. A mean divides by the sum of its bag's
// weights, and is 0 if that is.

#ifndef LOCKSTEP_OPS_RAGGED_BAGS_H_
#define LOCKSTEP_OPS_RAGGED_BAGS_H_

#include <cstdint>
#include <vector>

#include "ops/base/range.h"
#include "ops/tensor/tensor.h"

namespace lockstep {

// One field's bag of ids for each sample.
struct BagIds {
  // Integer ids, which count from the first of `rows`. They may be padded.
  Tensor ids;
  // An int64 [samples + 1] on the device. If it is undefined, the samples have equal shares.
  Tensor starts;
  // A weight for each id, or undefined.
  Tensor weights;
  Range rows;
  bool is_mean = false;
};

// The bag matrix of `fields`, for a table like `table`. A bad id throws at the host's next read.
Tensor JoinBags(const std::vector<BagIds>& fields, int64_t samples, const Tensor& table);

// The bag matrix of CSR x [samples, table rows], whose columns it shares. `fields` is an int64
// [fields, 2] on the device, with each field's first row and whether it takes means.
Tensor SplitIntoBags(const Tensor& x, const Tensor& fields, bool has_means);

// Puts `first` [samples, width] in place of the first field of `pooled` [samples, fields, width],
// whose bags must be empty. Unlike Concatenate, it copies nothing else in either pass, and so it
// changes `pooled`.
Tensor FillFirstField(const Tensor& pooled, const Tensor& first);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RAGGED_BAGS_H_
