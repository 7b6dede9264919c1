// Matrix product, sort and scan, which each device implements in its own way. Start them with
// LaunchPrimitive.

#ifndef LOCKSTEP_OPS_PRIMITIVES_PRIMITIVES_H_
#define LOCKSTEP_OPS_PRIMITIVES_PRIMITIVES_H_

#include <cstdint>

namespace lockstep {
namespace kernels {

// A batch of row-major matrix products, c[m, n] = op(a)[m, k] * op(b)[k, n] + beta * c, where m, n
// and k are positive. A pitch is the distance between stored rows: BLAS's leading dimension.
template <typename T>
struct Gemm {
  const T* a;
  const T* b;
  T* c;
  bool transpose_a = false;
  bool transpose_b = false;
  int64_t batch = 1;
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t a_pitch;
  int64_t b_pitch;
  int64_t c_pitch;
  T beta = 0;

  // The number of elements from one matrix of the batch to the next.
  int64_t a_stride() const { return (transpose_a ? k : m) * a_pitch; }
  int64_t b_stride() const { return (transpose_b ? n : k) * b_pitch; }
  int64_t c_stride() const { return m * c_pitch; }
};

// A stable sort of non-negative keys by their bits [first_bit, last_bit) into `sorted`. It may
// overwrite `keys`.
struct SortKeys {
  int64_t* keys;
  int64_t* sorted;
  int64_t count;
  int first_bit;
  int last_bit;
  // If not 0, a promise that `keys` consists of at most this many ascending runs, and that tied
  // keys ascend too. A CPU then merges the runs instead of sorting.
  int runs = 0;
};

// Finds the runs of keys that are equal from `first_bit` up. It writes where each begins to
// `starts`, which needs room for `count` + 1, and their number to `runs`.
struct FindRuns {
  const int64_t* keys;
  int64_t count;
  int first_bit;
  int64_t* starts;
  int64_t* runs;
};

// Replaces each value by the sum of those before it.
struct ExclusiveScan {
  int64_t* values;
  int64_t count;
};

}  // namespace kernels

namespace cpu {

void Run(const kernels::Gemm<float>& k);
void Run(const kernels::Gemm<double>& k);
void Run(const kernels::SortKeys& k);
void Run(const kernels::FindRuns& k);
void Run(const kernels::ExclusiveScan& k);

}  // namespace cpu
}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PRIMITIVES_PRIMITIVES_H_
