#include "ops/rnn/recurrent.h"

#include <cmath>
#include <span>

#include "ops/device/graph.h"
#include "ops/rnn/cudnn_layer.h"
#include "ops/rnn/layer.h"
#include "ops/rnn/packed_layer.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

void RequireShape(std::string_view op, std::string_view name, const Tensor& tensor,
                  const Shape& shape, const Tensor& like) {
  RequireFloating(op, tensor);
  RequireAlike(op, like, tensor);
  if (tensor.shape() != shape)
    throw BadInput(op, ": ", name, " has shape ", tensor.shape(), ", and must have ", shape);
}

// `rows` are the inputs, or the table that holds them.
void RequireWeights(std::string_view op, CellKind kind, const Tensor& rows,
                    const std::vector<CellWeights>& weights, int64_t directions) {
  RequireFloating(op, rows);
  if (rows.rank() != 2 || rows.size(1) == 0)
    throw BadInput(op, ": the inputs ", rows.shape(), " are not [tokens, width]");
  if (weights.empty() || weights.size() % directions != 0) {
    throw BadInput(op, ": needs ", directions, " sets of weights for each layer, and has ",
                   weights.size());
  }
  const Shape& first = weights[0].weight_hh.shape();
  if (first.rank() != 2 || first[1] == 0)
    throw BadInput(op, ": weight_hh ", first, " is not [gates * hidden, hidden]");
  const Tensor& projection = weights[0].weight_hr;
  if (projection.defined() && kind != CellKind::kLstm)
    throw BadInput(op, ": only an LSTM has a projection, weight_hr");
  if (projection.defined() && (projection.rank() != 2 || projection.size(1) == 0))
    throw BadInput(op, ": weight_hr ", projection.shape(), " is not [outputs, hidden]");
  const auto [hidden, outputs] = WidthsOf(weights[0]);
  const int64_t gate_width = GateCount(kind) * hidden;
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    const int64_t inputs = i < directions ? rows.size(1) : directions * outputs;
    const std::string layer =
        absl::StrCat("_l", i / directions, i % directions == 1 ? "_reverse" : "");
    RequireShape(op, "weight_ih" + layer, weights[i].weight_ih, {gate_width, inputs}, rows);
    RequireShape(op, "weight_hh" + layer, weights[i].weight_hh, {gate_width, outputs}, rows);
    RequireShape(op, "bias_ih" + layer, weights[i].bias_ih, {gate_width}, rows);
    RequireShape(op, "bias_hh" + layer, weights[i].bias_hh, {gate_width}, rows);
    if (weights[i].weight_hr.defined() != projection.defined())
      throw BadInput(op, ": weight_hr_l0 and weight_hr", layer, " must both be given, or neither");
    if (projection.defined())
      RequireShape(op, "weight_hr" + layer, weights[i].weight_hr, {outputs, hidden}, rows);
  }
}

void RequireOptions(std::string_view op, CellKind kind, const RecurrentOptions& options,
                    const CellWeights& weights) {
  const CellClip& clip = options.cell_clip;
  const bool clips = clip != CellClip();
  if (kind != CellKind::kLstm && (options.initial.cell.defined() || clips))
    throw BadInput(op, ": has no cell state", clips ? " to clip" : "");
  if (!std::islessequal(clip.min, clip.max))
    throw BadInput(op, ": cell_clip needs min <= max, and has ", clip.min, " and ", clip.max);
  if (!options.use_cudnn) return;
  if (clips || weights.weight_hr.defined())
    throw BadInput(op, ": use_cudnn takes no projection and no cell_clip; turn it off");
  if (weights.weight_hh.device() != Device::kCuda)
    throw BadInput(op, ": cuDNN needs tensors on a GPU");
  // A graph of it would keep the first batch's lengths.
  RequireNotCapturing("cuDNN's RNN");
}

}  // namespace

RecurrentResult Recurrent(CellKind kind, const Ragged& x, const std::vector<CellWeights>& weights,
                          const RecurrentOptions& options) {
  const std::string_view op = kind == CellKind::kLstm  ? "Lstm"
                              : kind == CellKind::kGru ? "Gru"
                                                       : "Recurrent";
  const int64_t directions = options.bidirectional ? 2 : 1;
  const bool reads_table = options.table.defined();
  const Tensor values = internal::Unwrap(x.values()).whole;
  const Tensor& rows = reads_table ? options.table : values;
  RequireWeights(op, kind, rows, weights, directions);
  if (reads_table) {
    RequireIndices(op, values, rows);
    if (values.rank() != 1) throw BadInput(op, ": the ids ", values.shape(), " are not a vector");
  }
  RequireOptions(op, kind, options, weights[0]);

  Tensor zeros;
  const auto given_or_zero = [&](std::string_view name, const Tensor& given, int64_t width) {
    const Shape shape{std::ssize(weights), x.size(), width};
    if (given.defined()) {
      RequireShape(op, name, given, shape, rows);
      return given;
    }
    if (!zeros.defined() || zeros.shape() != shape) zeros = Tensor::Zeros(shape, rows.options());
    return zeros;
  };
  const auto [hidden, outputs] = WidthsOf(weights[0]);
  const RecurrentState initial{
      given_or_zero("the initial hidden state", options.initial.hidden, outputs),
      kind == CellKind::kLstm
          ? given_or_zero("the initial cell state", options.initial.cell, hidden)
          : Tensor()};

  Ragged sequences = x;
  std::vector<RecurrentState> last;
  for (int64_t first = 0; first < std::ssize(weights); first += directions) {
    const Layer layer{kind, std::span(weights).subspan(first, directions),
                      MapState(initial,
                               [&](const Tensor& all) {
                                 return all.size(0) == directions
                                            ? all
                                            : Slice(all, 0, first, first + directions);
                               }),
                      options.cell_clip};
    if (first > 0) sequences = Dropout(sequences, options.dropout, options.noise.Fork(first));
    const Tensor table = first == 0 ? options.table : Tensor();
    if (options.use_cudnn && table.defined())
      sequences = sequences.With(Lookup(table, sequences.values()));
    const LayerResult result = options.use_cudnn ? RunPacked(RunCudnnLayer, layer, sequences)
                                                 : RunLayer(layer, sequences, table);
    sequences = sequences.With(result.outputs);
    last.push_back(result.last);
  }
  return {sequences, ConcatenateStates(last, 0)};
}

RecurrentResult Lstm(const Ragged& x, const std::vector<CellWeights>& weights,
                     const RecurrentOptions& options) {
  return Recurrent(CellKind::kLstm, x, weights, options);
}

RecurrentResult Gru(const Ragged& x, const std::vector<CellWeights>& weights,
                    const RecurrentOptions& options) {
  return Recurrent(CellKind::kGru, x, weights, options);
}

}  // namespace lockstep
