#include "ops/ragged/ragged.h"

#include <utility>
#include <vector>

#include "ops/device/graph.h"
#include "ops/ragged/device_lengths.h"
#include "ops/ragged/token_numbers.h"
#include "ops/random/dropout_at_steps.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

Tensor HostVector(std::string_view op, std::string_view what, const Tensor& integers) {
  RequireDense(op, integers);
  RequireNotCapturing(op);
  if (IsFloating(integers.dtype()) || integers.rank() != 1) {
    throw BadInput(op, ": the ", what, " must be an int32 or int64 vector, not ",
                   integers.Describe());
  }
  return Converted(integers.To(Device::kCpu), DType::kInt64).Clone();
}

// Throws unless each length is from 0 to `most`, which `limit` explains.
void RequireLengths(std::string_view op, const Tensor& lengths, int64_t most,
                    std::string_view limit) {
  const int64_t* const length = lengths.data<int64_t>();
  for (int64_t i = 0, count = lengths.size(0); i < count; ++i) {
    if (length[i] < 0) throw BadInput(op, ": sequence ", i, " has the negative length ", length[i]);
    if (length[i] > most) {
      throw BadInput(op, ": sequence ", i, " has length ", length[i], ", beyond the ", most, " ",
                     limit);
    }
  }
}

// The int64 vector of number(sequence, step) for each token in order, on `device`.
template <typename Number>
Tensor ForTokens(const Tensor& lengths, Device device, const Number& number) {
  std::vector<int64_t> numbers;
  const int64_t* const length = lengths.data<int64_t>();
  for (int64_t sequence = 0, count = lengths.size(0); sequence < count; ++sequence) {
    for (int64_t step = 0; step < length[sequence]; ++step)
      numbers.push_back(number(sequence, step));
  }
  return Tensor::FromVector(std::move(numbers)).To(device);
}

}  // namespace

Ragged::Ragged(Tensor values, const Tensor& lengths)
    : values_(std::move(values)), lengths_(lengths) {
  if (lengths.state().lengths) return;
  lengths_ = HostVector("Ragged", "lengths", lengths);
  RequireLengths("Ragged", lengths_, values_.size(values_.shape().Axis("Ragged", 0)),
                 "rows of the values");
  std::vector<int64_t> starts = {0};
  for (const int64_t length : std::span(lengths_.data<int64_t>(), size()))
    starts.push_back(starts.back() + length);
  starts_ = Tensor::FromVector(std::move(starts));
  RequireARowForEachToken();
}

std::span<const int64_t> Ragged::starts() const {
  RequireNotCapturing("an operator that needs the lengths of sequences on the host");
  if (!starts_.defined())
    throw BadInput("an operator in MapTokens needs the lengths on the host; call it outside");
  return {starts_.data<int64_t>(), static_cast<size_t>(size() + 1)};
}

Ragged Ragged::With(Tensor values) const {
  Ragged other = *this;
  other.values_ = std::move(values);
  other.RequireARowForEachToken();
  return other;
}

internal::DeviceLengths Ragged::on_device() const {
  if (lengths_.state().lengths) return *lengths_.state().lengths;
  return {starts_.To(values_.device()),
          internal::LengthBounds::Of(std::span(lengths_.data<int64_t>(), size()))};
}

void Ragged::RequireARowForEachToken() const {
  RequireDense("Ragged", values_);
  // A graph capture cannot read the lengths. An eager run on a batch like this one came first.
  if (lengths_.state().lengths) return;
  if (values_.rank() == 0 || values_.size(0) != starts().back()) {
    throw BadInput("Ragged: the lengths sum to ", starts().back(), ", and the values have shape ",
                   values_.shape());
  }
}

Ragged Unpad(const Tensor& padded, const Tensor& lengths) {
  const Tensor host_lengths = HostVector("Unpad", "lengths", lengths);
  if (padded.rank() < 2 || padded.size(0) != lengths.size(0)) {
    throw BadInput("Unpad: ", padded.shape(), " is not [sequences, steps, ...] for ",
                   lengths.size(0), " lengths");
  }
  const int64_t steps = padded.size(1);
  RequireLengths("Unpad", host_lengths, steps, "steps of the tensor");
  const Tensor slots = Reshape(padded, padded.shape().Without(1).With(0, padded.size(0) * steps));
  const Tensor filled =
      ForTokens(host_lengths, padded.device(),
                [&](int64_t sequence, int64_t step) { return sequence * steps + step; });
  return {TakeRows(slots, filled), host_lengths};
}

Tensor Pad(const Ragged& x, int64_t steps) {
  RequireNotCapturing("Pad");
  RequireLengths("Pad", x.lengths(), steps, "steps asked for");
  const Tensor& values = x.values();
  const Shape shape = values.shape().With(0, x.size()).Inserting(1, steps);
  const std::span<const int64_t> starts = x.starts();
  // Every empty slot reads one row of zeros, put after the tokens.
  std::vector<int64_t> rows(x.size() * steps, values.size(0));
  for (int64_t i = 0; i < x.size(); ++i) {
    for (int64_t token = starts[i]; token < starts[i + 1]; ++token)
      rows[i * steps + token - starts[i]] = token;
  }
  const Tensor zeros = Tensor::Zeros(values.shape().With(0, 1), values.options());
  return Reshape(TakeRows(Concatenate({values, zeros}),
                          Tensor::FromVector(std::move(rows)).To(values.device())),
                 shape);
}

Ragged TakeRows(const Ragged& x, const Tensor& rows) {
  const Tensor chosen = HostVector("TakeRows", "rows", rows);
  // This read throws if a row is out of range.
  const Tensor lengths = Tensor::FromVector(TakeRows(x.lengths(), chosen).ToVector<int64_t>());
  const int64_t* const row = chosen.data<int64_t>();
  const std::span<const int64_t> starts = x.starts();
  const Tensor tokens = ForTokens(lengths, x.values().device(),
                                  [&](int64_t i, int64_t step) { return starts[row[i]] + step; });
  return {TakeRows(x.values(), tokens), lengths};
}

Ragged TokenPositions(const Ragged& x) {
  const auto [values, count] = internal::Unwrap(x.values());
  return x.With(internal::Wrap(
      {NumberTokens(x.on_device().starts, values.size(0), {}, /*stride=*/1), count}));
}

Ragged Dropout(const Ragged& x, double rate, const Noise& noise) {
  const auto [values, count] = internal::Unwrap(x.values());
  if (rate == 0 || !noise.positions.defined())
    return x.With(internal::Wrap({Dropout(values, rate, {}), count}));
  RequireIndices("Dropout", noise.positions, values);
  if (noise.positions.shape() != x.lengths().shape()) {
    throw BadInput("Dropout: ", x.size(), " sequences do not match the batch's positions ",
                   noise.positions.shape());
  }
  const Tensor starts = x.on_device().starts;
  const Tensor positions = NumberTokens(starts, values.size(0), noise.positions, /*stride=*/0);
  const Tensor steps = NumberTokens(starts, values.size(0), {}, /*stride=*/1);
  return x.With(internal::Wrap(
      {internal::DropoutAtSteps(values, rate, {noise.key, positions}, steps), count}));
}

}  // namespace lockstep
