#include <oneapi/dnnl/dnnl.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <vector>

#include "ops/base/error.h"
#include "ops/device/precision_scope.h"
#include "ops/primitives/cpu/threads.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {
namespace {

void Multiply(const kernels::Gemm<float>& k) {
  std::atomic<dnnl_status_t> failure = dnnl_success;
  // A large batch is divided among threads here. Otherwise oneDNN parallelizes each product.
  const int threads =
      k.batch >= int64_t{4} * omp_get_max_threads() ? ThreadsFor(k.batch * k.m * k.n * k.k) : 1;
  ForEachShare(k.batch, threads, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const dnnl_status_t status =
          dnnl_sgemm(k.transpose_a ? 'T' : 'N', k.transpose_b ? 'T' : 'N', k.m, k.n, k.k, 1,
                     k.a + i * k.a_stride(), k.a_pitch, k.b + i * k.b_stride(), k.b_pitch, k.beta,
                     k.c + i * k.c_stride(), k.c_pitch);
      if (status != dnnl_success) failure = status;
    }
  });
  if (failure != dnnl_success)
    throw Failure("oneDNN failed to multiply matrices, with status ",
                  static_cast<int>(failure.load()));
}

// Copies a matrix, rounding each value to `dropped` fewer mantissa bits, with ties to even.
std::vector<float> Rounded(const float* matrix, int64_t rows, int64_t columns, int64_t pitch,
                           int dropped) {
  std::vector<float> rounded(matrix, matrix + (rows - 1) * pitch + columns);
  for (float& value : rounded) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t half = (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
    if (!std::isnan(value)) value = std::bit_cast<float>((bits + half) >> dropped << dropped);
  }
  return rounded;
}

}  // namespace

// On a CPU, a lower precision is emulated by rounding the operands. That is slower than float32,
// and serves to show what the setting would do to a model.
void Run(const kernels::Gemm<float>& k) {
  const Precision precision = internal::CurrentPrecision();
  if (precision == Precision::kFloat32) return Multiply(k);
  const int dropped = precision == Precision::kTf32 ? 13 : 16;
  const std::vector<float> a = Rounded(k.a, k.batch * (k.transpose_a ? k.k : k.m),
                                       k.transpose_a ? k.m : k.k, k.a_pitch, dropped);
  const std::vector<float> b = Rounded(k.b, k.batch * (k.transpose_b ? k.n : k.k),
                                       k.transpose_b ? k.k : k.n, k.b_pitch, dropped);
  kernels::Gemm<float> rounded = k;
  rounded.a = a.data();
  rounded.b = b.data();
  Multiply(rounded);
}

}  // namespace lockstep::cpu
