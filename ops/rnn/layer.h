#ifndef LOCKSTEP_OPS_RNN_LAYER_H_
#define LOCKSTEP_OPS_RNN_LAYER_H_

#include <memory>
#include <span>
#include <vector>

#include "ops/autograd/tape.h"
#include "ops/rnn/cell_kernels.h"
#include "ops/rnn/recurrent.h"

namespace lockstep {

// One layer of a stack, with its shapes already checked.
struct Layer {
  CellKind kind;
  // The layer's weights, one set for each direction.
  std::span<const CellWeights> weights;
  // The state before the first token. Each of its tensors is [directions, sequences, its width].
  RecurrentState initial;
  CellClip cell_clip;

  Layer StartingFrom(const RecurrentState& state) const {
    return {kind, weights, state, cell_clip};
  }
};

struct CellWidths {
  // The width of each gate, and of an LSTM's cell state.
  int64_t hidden;
  // The width of the hidden state. It differs from `hidden` only with a projection.
  int64_t outputs;
};

inline CellWidths WidthsOf(const CellWeights& weights) {
  return {(weights.weight_hr.defined() ? weights.weight_hr : weights.weight_hh).size(1),
          weights.weight_hh.size(1)};
}

// The kernels' name for a kind of cell.
kernels::CellType CellTypeOf(CellKind kind);

template <typename T>
kernels::CellLimits<T> LimitsOf(const CellClip& clip) {
  return {clip != CellClip(), static_cast<T>(clip.min), static_cast<T>(clip.max)};
}

struct LayerResult {
  Tensor outputs;
  RecurrentState last;
};

// Runs a layer with Lockstep's own kernels. If `table` is defined, x holds ids of its rows.
LayerResult RunLayer(const Layer& layer, const Ragged& x, const Tensor& table = {});

struct LayerGradients {
  Tensor inputs;
  RecurrentState initial;
  std::vector<CellWeights> weights;
};

// A layer's inputs, or their gradients, as the tape lists them.
std::vector<Tensor> InTapeOrder(CellKind kind, const Tensor& inputs, const RecurrentState& initial,
                                std::span<const CellWeights> weights);

// Runs `engine->Forward(keep_for_backward)`, and puts `engine->Backward(d_outputs, d_last)` on the
// tape.
template <typename Engine>
LayerResult RunOnTape(const std::shared_ptr<Engine>& engine, const Layer& layer,
                      const Tensor& inputs) {
  const std::vector<Tensor> recorded =
      InTapeOrder(layer.kind, inputs, layer.initial, layer.weights);
  const LayerResult result = engine->Forward(WouldRecord(recorded));
  Record(InTapeOrder(layer.kind, result.outputs, result.last, {}), recorded,
         [engine, kind = layer.kind](const std::vector<Tensor>& d) {
           const LayerGradients gradients =
               engine->Backward(d[0], {d[1], kind == CellKind::kLstm ? d[2] : Tensor()});
           return InTapeOrder(kind, gradients.inputs, gradients.initial, gradients.weights);
         });
  return result;
}

// Applies `function` to the hidden state, and to the cell state if there is one.
template <typename Function>
RecurrentState MapState(const RecurrentState& state, const Function& function) {
  return {function(state.hidden), state.cell.defined() ? function(state.cell) : Tensor()};
}

RecurrentState ConcatenateStates(const std::vector<RecurrentState>& states, int axis);

// The state whose sequence i is sequence `order[i]` of the given one.
RecurrentState Reorder(const RecurrentState& state, const std::vector<int64_t>& order);

std::vector<int64_t> InverseOf(const std::vector<int64_t>& permutation);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RNN_LAYER_H_
