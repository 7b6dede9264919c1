#include "ops/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/attention/attend.h"
#include "ops/attention/attention_call.h"
#include "ops/attention/fused_kernels.h"
#include "ops/autograd/tape.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace internal {
namespace {

constexpr std::string_view kAttention = "Attention";

AttentionBackward AttendFused(const AttentionCall& call) {
  const int64_t rows = call.out.matrix.size(0);
  const Tensor log_sums = Tensor::Empty({call.problem.heads, rows});
  const auto forward = [call, log_sums, rows] {
    return kernels::FusedAttention{call.problem,
                                   call.in.queries.heads<float>(),
                                   call.in.keys.heads<float>(),
                                   call.in.values.heads<float>(),
                                   call.out.heads<float>(),
                                   log_sums.data<float>(),
                                   rows};
  };
  EnterCpu(forward());
  return [forward](const Columns& d_out, const AttentionOperands& d_in) {
    EnterCpu(kernels::FusedAttentionGradient{forward(), d_out.heads<float>(),
                                             d_in.queries.heads<float>(), d_in.keys.heads<float>(),
                                             d_in.values.heads<float>()});
  };
}

AttentionOperands OperandsIn(const std::vector<Tensor>& matrices,
                             const kernels::AttentionProblem& problem) {
  if (matrices.size() == 3) return {{matrices[0]}, {matrices[1]}, {matrices[2]}};
  const int64_t first_key = matrices.size() == 1 ? problem.heads * problem.head_width : 0;
  return {{matrices.front()},
          {matrices.back(), first_key},
          {matrices.back(), first_key + problem.key_heads * problem.head_width}};
}

// The width of a head. Throws unless the matrices' columns are whole heads of one width.
int64_t HeadWidthOf(const std::vector<Tensor>& matrices, int64_t heads, int64_t key_heads) {
  constexpr int64_t kMostHeads = 1 << 15;
  if (key_heads < 1 || heads < 1 || heads > kMostHeads || heads % key_heads != 0) {
    throw BadInput(kAttention, ": heads must be from 1 to ", kMostHeads,
                   " and a multiple of key_heads, not ", heads, " for ", key_heads);
  }
  const std::vector<std::vector<int64_t>> layouts = {
      {heads + 2 * key_heads}, {heads, 2 * key_heads}, {heads, key_heads, key_heads}};
  const std::vector<int64_t>& heads_in = layouts[matrices.size() - 1];
  const int64_t width = matrices[0].rank() == 2 ? matrices[0].size(1) / heads_in[0] : 0;
  for (size_t i = 0; i < matrices.size(); ++i) {
    RequireFloating(kAttention, matrices[i]);
    RequireAlike(kAttention, matrices[0], matrices[i]);
    if (width > 0 && matrices[i].rank() == 2 && matrices[i].size(1) == heads_in[i] * width)
      continue;
    throw BadInput(kAttention, ": ", matrices[i].shape(), " is not [tokens, ", heads_in[i],
                   " x head width]",
                   i > 0 ? absl::StrCat(" for the queries' width of ", width) : "");
  }
  return width;
}

kernels::AttentionProblem ProblemOf(const std::vector<Tensor>& matrices,
                                    const AttentionLengths& lengths,
                                    const AttentionOptions& options) {
  // Dropout's counter has 24 bits for a step.
  constexpr int64_t kMostSteps = 1 << 24;
  const int64_t key_heads = options.key_heads.value_or(options.heads);
  const int64_t width = HeadWidthOf(matrices, options.heads, key_heads);
  const int64_t sequences = lengths.queries.starts.size(0) - 1;
  if (lengths.keys.starts.size(0) - 1 != sequences) {
    throw BadInput(kAttention, ": there are ", sequences, " sequences of queries and ",
                   lengths.keys.starts.size(0) - 1, " of keys");
  }
  if (std::max(lengths.queries.bounds.steps, lengths.keys.bounds.steps) > kMostSteps)
    throw BadInput(kAttention, ": a sequence has more than ", kMostSteps, " tokens");
  if (!(options.dropout >= 0 && options.dropout < 1))
    throw BadInput(kAttention, ": the dropout rate must be in [0, 1), not ", options.dropout);
  kernels::AttentionProblem problem{
      .query_starts = lengths.queries.starts.data<int64_t>(),
      .key_starts = lengths.keys.starts.data<int64_t>(),
      .sequences = sequences,
      .heads = options.heads,
      .key_heads = key_heads,
      .head_width = width,
      .causal = options.causal,
      .scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(width)))};
  const Tensor& positions = options.noise.positions;
  if (options.dropout == 0 || !positions.defined()) return problem;
  RequireIndices(kAttention, positions, matrices[0]);
  if (positions.shape() != Shape{sequences}) {
    throw BadInput(kAttention, ": ", sequences, " sequences do not match the batch's positions ",
                   positions.shape());
  }
  problem.dropped_below = static_cast<uint32_t>(options.dropout * 0x1p32);
  problem.kept_factor = 1 / (1 - options.dropout);
  problem.noise_key = options.noise.key.bits();
  problem.positions = IndicesOf(positions);
  return problem;
}

// Room for a result. Only a GPU's matrices have rows after the last token, which must be zeros.
Tensor RoomForTokens(const Shape& shape, TensorOptions options) {
  return options.device == Device::kCpu ? Tensor::Empty(shape, options)
                                        : Tensor::Zeros(shape, options);
}

}  // namespace

DeviceLengths EqualLengths(int64_t sequences, int64_t steps, Device device) {
  const TensorOptions options{DType::kInt64, device};
  return {steps == 0 ? Tensor::Zeros({sequences + 1}, options)
                     : Arange(0, sequences * steps + 1, steps, options),
          {.steps = steps}};
}

Tensor Attend(const std::vector<Tensor>& matrices, const AttentionLengths& lengths,
              const AttentionOptions& options) {
  const kernels::AttentionProblem problem = ProblemOf(matrices, lengths, options);
  const Tensor out = RoomForTokens({matrices[0].size(0), problem.heads * problem.head_width},
                                   matrices[0].options());
  const AttentionCall call{
      OperandsIn(matrices, problem), lengths, options.noise.positions, problem, {out.Detach()}};
  const AttentionBackward backward = out.options() == TensorOptions{DType::kFloat32, Device::kCpu}
                                         ? AttendFused(call)
                                         : AttendInTiles(call);
  Record({out}, matrices, [=](const std::vector<Tensor>& dy) {
    std::vector<Tensor> gradients;
    gradients.reserve(matrices.size());
    for (const Tensor& matrix : matrices)
      gradients.push_back(RoomForTokens(matrix.shape(), matrix.options()));
    backward({dy[0]}, OperandsIn(gradients, problem));
    return gradients;
  });
  return out;
}

}  // namespace internal

Ragged Attention(const Ragged& queries, const Ragged& keys, const Ragged& values,
                 const AttentionOptions& options) {
  // In a captured graph only the device has the lengths. An eager run has checked them before.
  const bool has_host_lengths =
      !keys.lengths().state().lengths && !values.lengths().state().lengths;
  if (keys.size() != values.size() ||
      (has_host_lengths && !std::ranges::equal(keys.starts(), values.starts())))
    throw BadInput("Attention: the keys and the values must be sequences of the same lengths");
  const auto [whole, count] = internal::Unwrap(queries.values());
  const Tensor out = internal::Attend(
      {whole, internal::Unwrap(keys.values()).whole, internal::Unwrap(values.values()).whole},
      {queries.on_device(), keys.on_device()}, options);
  return queries.With(internal::Wrap({out, count}));
}

Tensor Attention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                 const AttentionOptions& options) {
  if (queries.rank() != 3 || keys.rank() != 3 || keys.shape() != values.shape()) {
    throw BadInput("Attention: queries ", queries.shape(), ", keys ", keys.shape(), " and values ",
                   values.shape(), " are not [sequences, steps, columns], with the last two alike");
  }
  const auto rows = [](const Tensor& x) { return Reshape(x, {x.size(0) * x.size(1), x.size(2)}); };
  const auto lengths = [](const Tensor& x) {
    return internal::EqualLengths(x.size(0), x.size(1), x.device());
  };
  return Reshape(internal::Attend({rows(queries), rows(keys), rows(values)},
                                  {lengths(queries), lengths(keys)}, options),
                 queries.shape());
}

Ragged SelfAttention(const Ragged& joined, const AttentionOptions& options) {
  const auto [whole, count] = internal::Unwrap(joined.values());
  const internal::DeviceLengths lengths = joined.on_device();
  return joined.With(
      internal::Wrap({internal::Attend({whole}, {lengths, lengths}, options), count}));
}

}  // namespace lockstep
