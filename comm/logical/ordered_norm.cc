#include "comm/logical/ordered_norm.h"

#include <bit>
#include <cmath>
#include <span>

#include "comm/logical/squares_kernels.h"
#include "comm/sparse/slices.h"
#include "ops/base/range.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

// A dense gradient is cut into rows of this many elements.
constexpr int64_t kDenseRow = 1024;

// A square is kept to its leading 24 bits, and counted in the bin of its exponent's upper bits. It
// then takes at most 31 bits of the bin, which so holds 2^32 squares.
constexpr int kKeptBits = 23;
constexpr int kExponentsInABin = 8;
constexpr int kBins = 2048 / kExponentsInABin;
// The bin after the last counts the squares that are not finite.
constexpr int kNotFinite = kBins;

void AddToBins(std::span<const double> squares, int64_t* bins) {
  for (const double square : squares) {
    const auto bits = std::bit_cast<uint64_t>(square);
    const uint64_t exponent = bits >> 52 & 2047;
    if (exponent == 0) continue;
    const uint64_t mantissa = (bits >> (52 - kKeptBits) & ((1 << kKeptBits) - 1)) | 1 << kKeptBits;
    bins[exponent == 2047 ? kNotFinite : exponent / kExponentsInABin] +=
        static_cast<int64_t>(mantissa << exponent % kExponentsInABin);
  }
}

double SumOfBins(const int64_t* bins) {
  double sum = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    if (bins[bin] != 0)
      sum += std::ldexp(static_cast<double>(bins[bin]), bin * kExponentsInABin - 1023 - kKeptBits);
  }
  return bins[kNotFinite] != 0 ? INFINITY : sum;
}

// The rows of a gradient whose squares this rank sums. Each row is summed by one rank.
struct Rows {
  Tensor values;
  int64_t width;
  Range mine;
  const int64_t* count_on_device = nullptr;
};

Rows RowsOf(const Communicator& communicator, const Parameter& parameter, const Tensor& gradient) {
  const Tensor& values = internal::StoredValues(gradient);
  if (parameter.is_table) {
    const bool is_counted = parameter.is_sharded() || communicator.rank() == 0;
    return {values,
            values.size(1),
            {0, is_counted ? values.size(0) : 0},
            internal::RowCount(gradient).data<int64_t>()};
  }
  const int64_t rows = DivideRoundingUp(values.elements(), kDenseRow);
  return {values, kDenseRow, EqualShare(rows, communicator.rank(), communicator.size())};
}

}  // namespace

Tensor OrderedNormTotals(Communicator& communicator, const std::vector<Parameter>& parameters,
                         const std::vector<Tensor>& sums) {
  const Device device = sums.front().device();
  std::vector<Rows> all;
  int64_t count = 0;
  for (size_t i = 0; i < sums.size(); ++i)
    count += all.emplace_back(RowsOf(communicator, parameters[i], sums[i])).mine.size();
  const Tensor squares = Tensor::Empty({count}, {DType::kFloat64, device});
  for (double* next = squares.data<double>(); const Rows& rows : all) {
    if (rows.mine.size() == 0) continue;
    const int64_t skipped = rows.mine.begin * rows.width;
    LaunchLike(rows.values, [&]<typename T>() {
      return kernels::RowSquares<T>{rows.values.data<T>() + skipped,
                                    {rows.mine.size(), rows.count_on_device},
                                    rows.width,
                                    rows.values.elements() - skipped,
                                    next};
    });
    next += rows.mine.size();
  }
  const Tensor bins = Tensor::Zeros({kBins + 1}, {DType::kInt64});
  // Reading throws if a kernel has met a bad index, so no rank applies such a step.
  AddToBins(squares.ToVector<double>(), bins.data<int64_t>());
  communicator.AllReduce(bins);
  return Tensor::FromVector<double>({SumOfBins(bins.data<int64_t>()), 0}).To(device);
}

}  // namespace lockstep
