#ifndef LOCKSTEP_OPS_PRINT_PRINT_H_
#define LOCKSTEP_OPS_PRINT_PRINT_H_

#include <ostream>
#include <string>

#include "ops/tensor/tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

// A line that describes the tensor, and then its values, or the parts of a sparse matrix:
//
//   float32 [2, 2] on cpu
//   [[ 1.5000, -2.0000],
//    [ 0.2500,  4.0000]]
//
// As in PyTorch, a tensor of more than 1,000 elements shows only the first and last three positions
// of each axis. It waits for the device, and copies only the elements that it shows.
std::string ToString(const Tensor& tensor);

inline std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << ToString(tensor);
}

// Lets absl::StrCat and its relatives take a tensor.
template <typename Sink>
void AbslStringify(Sink& sink, const Tensor& tensor) {
  sink.Append(ToString(tensor));
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRINT_PRINT_H_
