#ifndef LOCKSTEP_OPS_LOSS_REPEATED_CLASSES_H_
#define LOCKSTEP_OPS_LOSS_REPEATED_CLASSES_H_

#include "ops/tensor/tensor.h"

namespace lockstep::internal {

// In each row of logits [rows, classes], sets to -infinity the other classes that have the same one
// of int64 `ids` [classes] as the row's int64 label. It works in place and checks nothing. The tape
// need not know, as long as only CrossEntropy reads the logits, since it gives those no gradient.
void MaskRepeatedClasses(const Tensor& logits, const Tensor& ids, const Tensor& labels);

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_LOSS_REPEATED_CLASSES_H_
