#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <vector>

#include "ops/base/error.h"
#include "ops/base/range.h"
#include "ops/device/cpu_target.h"
#include "ops/device/precision_scope.h"
#include "ops/primitives/cpu/avx2_gemm.h"
#include "ops/primitives/cpu/threads.h"
#include "ops/primitives/fixed_order.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {
namespace {

// Computes some rows and columns of one product of the batch.
dnnl_status_t MultiplyTile(const kernels::Gemm<float>& k, int64_t i, Range rows, Range columns) {
  return dnnl_sgemm(
      k.transpose_a ? 'T' : 'N', k.transpose_b ? 'T' : 'N', rows.size(), columns.size(), k.k, 1,
      k.a + i * k.a_stride() + rows.begin * (k.transpose_a ? 1 : k.a_pitch), k.a_pitch,
      k.b + i * k.b_stride() + columns.begin * (k.transpose_b ? k.b_pitch : 1), k.b_pitch, k.beta,
      k.c + i * k.c_stride() + rows.begin * k.c_pitch + columns.begin, k.c_pitch);
}

// Under AVX2, oneDNN is up to twice as slow if a pitch is a multiple of 1,024, as those of many
// layers are. It is the faster on small and narrow matrices.
bool SuitsOwnProduct(const kernels::Gemm<float>& k) {
  return ActiveCpuTarget() == CpuTarget::kAvx2 && k.batch == 1 && (k.beta == 0 || k.beta == 1) &&
         std::min({k.m, k.n, k.k}) >= 192;
}

// Each thread takes a part of the result that is as near to a square as can be, since what it packs
// follows the part's perimeter.
void MultiplyInParts(const kernels::Gemm<float>& k) {
  int threads = ThreadsFor(k.m * k.n);
  if (internal::FixedOrderScope::IsOpen() && omp_in_parallel() == 0)
    threads = internal::FixedOrderScope::threads();
  int across = 1;
  const auto perimeter = [&](int parts) { return k.m * parts / threads + k.n / parts; };
  for (int parts = 2; parts <= threads; ++parts) {
    if (threads % parts == 0 && perimeter(parts) < perimeter(across)) across = parts;
  }
  const auto share = [](int64_t size, int64_t tile, int64_t part, int64_t parts) {
    const int64_t tiles = DivideRoundingUp(size, tile);
    return Range{tiles * part / parts * tile, std::min(tiles * (part + 1) / parts * tile, size)};
  };
  ForEachShare(threads, threads, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const Range columns = share(k.n, kAvx2TileColumns, part % across, across);
      if (columns.size() > 0)
        MultiplyWithAvx2(k, share(k.m, kAvx2TileRows, part / across, threads / across), columns);
    }
  });
}

void Multiply(const kernels::Gemm<float>& k) {
  if (SuitsOwnProduct(k)) return MultiplyInParts(k);
  // oneDNN's sums depend on its threads, so a fixed order needs fixed tiles of one thread each.
  const bool is_tiled = internal::FixedOrderScope::IsOpen();
  const int64_t height = is_tiled ? 256 : k.m;
  const int64_t width = is_tiled ? 512 : k.n;
  const int64_t across = DivideRoundingUp(k.n, width);
  const int64_t tiles = DivideRoundingUp(k.m, height) * across;
  // A large batch is divided among threads here. Otherwise oneDNN parallelizes each product.
  int threads =
      k.batch >= int64_t{4} * omp_get_max_threads() ? ThreadsFor(k.batch * k.m * k.n * k.k) : 1;
  if (is_tiled && omp_in_parallel() == 0)
    threads = static_cast<int>(std::min<int64_t>(internal::FixedOrderScope::threads(), tiles));

  std::atomic<dnnl_status_t> failure = dnnl_success;
  ForEachShare(k.batch * tiles, threads, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i % tiles / across * height;
      const int64_t column = i % across * width;
      const dnnl_status_t status = MultiplyTile(k, i / tiles, {row, std::min(row + height, k.m)},
                                                {column, std::min(column + width, k.n)});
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
