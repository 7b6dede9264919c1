#include "ops/rnn/recurrence.h"

#include <omp.h>

#include <functional>
#include <memory>
#include <utility>

#include "ops/broadcast/fold.h"
#include "ops/linalg/gemm.h"
#include "ops/rnn/cell_kernels.h"
#include "ops/shape/shape_kernels.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

// Rows a power of two apart fall into the same cache sets, which costs a product a third of its
// speed.
constexpr int64_t kRowPadding = 16;

template <typename T>
class Recurrence {
 public:
  Recurrence(const Layer& layer, InputRows inputs, PackedSchedule schedule)
      : is_lstm_(layer.kind == CellKind::kLstm),
        weights_(layer.weights.begin(), layer.weights.end()),
        initial_(layer.initial),
        inputs_(std::move(inputs)),
        schedule_(std::move(schedule)),
        tokens_((inputs_.sharing ? inputs_.sharing->row_of_token : inputs_.rows).size(0)),
        options_(inputs_.rows.options()),
        directions_(std::ssize(weights_)),
        sequences_(initial_.hidden.size(1)),
        hidden_(initial_.hidden.size(2)),
        gate_width_(GateCount(layer.kind) * hidden_),
        gate_pitch_(gate_width_ + kRowPadding),
        kept_(directions_) {}

  LayerResult Forward(bool keep_for_backward) {
    std::vector<Tensor> projections(directions_);
    const Tensor transposed = Tensor::Empty({directions_, hidden_, gate_pitch_}, options_);
    ForEachDirection([&](int64_t direction) {
      projections[direction] = Project(weights_[direction].weight_ih);
      CopyIntoPadded(transposed, direction, Transpose(weights_[direction].weight_hh.Detach()));
      if (keep_for_backward)
        kept_[direction] = {PerToken(gate_pitch_), PerToken(hidden_), PerToken(hidden_)};
    });
    const LayerResult result{PerToken(directions_ * hidden_),
                             MapState(initial_, std::mem_fn(&Tensor::Clone))};
    const Tensor products = Tensor::Empty({directions_, sequences_, gate_pitch_}, options_);
    std::vector<kernels::CellForward<T>> cells(directions_);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      cells[direction] = {
          .step = CellsOf(direction, result.last, products),
          .projections = projections[direction].data<T>(),
          .row_of_token = inputs_.sharing ? inputs_.sharing->row_of_token.data<int64_t>() : nullptr,
          .bias_ih = weights_[direction].bias_ih.data<T>(),
          .bias_hh = weights_[direction].bias_hh.data<T>(),
          .outputs = result.outputs.data<T>() + direction * hidden_};
    }
    StepForward(schedule_, cells, transposed);
    return result;
  }

  // It overwrites what Forward kept, so it runs once.
  LayerGradients Backward(const Tensor& d_outputs, const RecurrentState& d_last) const {
    const auto copy_or_zeros = [&](const Tensor& gradient) {
      return gradient.defined() ? gradient.Clone()
                                : Tensor::Zeros(initial_.hidden.shape(), options_);
    };
    LayerGradients gradients{
        .initial = {copy_or_zeros(d_last.hidden), is_lstm_ ? copy_or_zeros(d_last.cell) : Tensor()},
        .weights = std::vector<CellWeights>(directions_)};
    // By token. An LSTM's two products have the same gradient.
    std::vector<Tensor> d_projections;
    d_projections.reserve(directions_);
    for (const Kept& kept : kept_)
      d_projections.push_back(is_lstm_ ? kept.gates : PerToken(gate_pitch_));
    ThroughSteps(d_outputs, gradients.initial, d_projections);

    std::vector<Tensor> d_inputs(directions_);
    ForEachDirection([&](int64_t direction) {
      const Kept& kept = kept_[direction];
      const Tensor by_row = SumOverSharingTokens(d_projections[direction]);
      const Tensor d_bias_ih = SumOfRows(by_row);
      gradients.weights[direction] = {WeightGradient(by_row, inputs_.rows),
                                      WeightGradient(kept.gates, kept.hidden_before), d_bias_ih,
                                      is_lstm_ ? d_bias_ih : SumOfRows(kept.gates)};
      if (inputs_.rows.requires_gradient())
        d_inputs[direction] = InputGradient(by_row, weights_[direction].weight_ih);
    });
    gradients.inputs = d_inputs.front();
    if (directions_ == 2 && gradients.inputs.defined()) AddInto(gradients.inputs, d_inputs.back());
    return gradients;
  }

 private:
  // For each token of one direction: see kernels::CellStep.
  struct Kept {
    Tensor gates;
    Tensor hidden_before;
    Tensor extra;
  };

  void ThroughSteps(const Tensor& d_outputs, const RecurrentState& d_state,
                    const std::vector<Tensor>& d_projections) const {
    const Tensor d_products = Tensor::Empty({directions_, sequences_, gate_pitch_}, options_);
    const Tensor weights =
        Tensor::Empty({directions_, gate_width_, hidden_ + kRowPadding}, options_);
    std::vector<kernels::CellBackward<T>> cells(directions_);
    ForEachDirection([&](int64_t direction) {
      CopyIntoPadded(weights, direction, weights_[direction].weight_hh);
      cells[direction] = {.step = CellsOf(direction, d_state, d_products),
                          .d_outputs = DataOrNull<T>(d_outputs, direction * hidden_),
                          .d_projections = d_projections[direction].data<T>()};
    });
    StepBack(schedule_, cells, weights, initial_.hidden.requires_gradient());
  }

  void ForEachDirection(const std::function<void(int64_t)>& body) const {
    RunTasks(directions_, omp_get_max_threads() == directions_, body);
  }

  kernels::CellStep<T> CellsOf(int64_t direction, const RecurrentState& state,
                               const Tensor& products) const {
    const int64_t row = direction * sequences_;
    const Kept& kept = kept_[direction];
    return {.is_lstm = is_lstm_,
            .width = hidden_,
            .gate_pitch = gate_pitch_,
            .product_pitch = gate_pitch_,
            .output_pitch = directions_ * hidden_,
            .rows = sequences_,
            .hidden = DataOrNull<T>(state.hidden, row * hidden_),
            .cell = DataOrNull<T>(state.cell, row * hidden_),
            .products = DataOrNull<T>(products, row * gate_pitch_),
            .kept_gates = DataOrNull<T>(kept.gates),
            .kept_hidden = DataOrNull<T>(kept.hidden_before),
            .kept_extra = DataOrNull<T>(kept.extra)};
  }

  Tensor PerToken(int64_t width) const { return Tensor::Empty({tokens_, width}, options_); }

  void Multiply(const kernels::Gemm<T>& product) const { LaunchGemm(options_.device, product); }

  void CopyIntoPadded(const Tensor& stack, int64_t direction, const Tensor& matrix) const {
    const int64_t width = matrix.size(1);
    T* const padded = stack.data<T>() + direction * stack.shape().Product(1, 3);
    Launch(options_.device, kernels::CopyBlock<T>{matrix.data<T>(), width, padded, stack.size(2),
                                                  matrix.size(0), width});
  }

  // Below, a matrix of gates has padded rows. What the padding holds is carried along, and never
  // used.

  Tensor Project(const Tensor& weight) const {
    const Tensor& x = inputs_.rows;
    const Tensor gates = Tensor::Empty({x.size(0), gate_pitch_}, options_);
    Multiply({.a = x.data<T>(),
              .b = weight.data<T>(),
              .c = gates.data<T>(),
              .transpose_b = true,
              .m = x.size(0),
              .n = gate_width_,
              .k = x.size(1),
              .a_pitch = x.size(1),
              .b_pitch = x.size(1),
              .c_pitch = gate_pitch_});
    return gates;
  }

  Tensor SumOverSharingTokens(const Tensor& by_token) const {
    if (!inputs_.sharing) return by_token;
    const Tensor by_row = Tensor::Empty({inputs_.rows.size(0), gate_pitch_}, options_);
    SumGroupsInto(by_row, inputs_.sharing->tokens_of_row, {by_token, by_token.View({0})});
    return by_row;
  }

  Tensor SumOfRows(const Tensor& d_gates) const {
    return SumToShape(d_gates, {gate_pitch_}).View({gate_width_});
  }

  // The product is faster with the padded matrix on the right.
  Tensor WeightGradient(const Tensor& d_gates, const Tensor& x) const {
    if (x.size(0) == 0) return Tensor::Zeros({gate_width_, x.size(1)}, options_);
    const Tensor transposed = Tensor::Empty({x.size(1), gate_pitch_}, options_);
    Multiply({.a = x.data<T>(),
              .b = d_gates.data<T>(),
              .c = transposed.data<T>(),
              .transpose_a = true,
              .m = x.size(1),
              .n = gate_width_,
              .k = x.size(0),
              .a_pitch = x.size(1),
              .b_pitch = gate_pitch_,
              .c_pitch = gate_pitch_});
    return Transpose(transposed).View({gate_width_, x.size(1)});
  }

  Tensor InputGradient(const Tensor& d_gates, const Tensor& weight) const {
    const Tensor dx = Tensor::Empty(inputs_.rows.shape(), options_);
    Multiply({.a = d_gates.data<T>(),
              .b = weight.data<T>(),
              .c = dx.data<T>(),
              .m = dx.size(0),
              .n = dx.size(1),
              .k = gate_width_,
              .a_pitch = gate_pitch_,
              .b_pitch = dx.size(1),
              .c_pitch = dx.size(1)});
    return dx;
  }

  const bool is_lstm_;
  const std::vector<CellWeights> weights_;
  const RecurrentState initial_;
  const InputRows inputs_;
  const PackedSchedule schedule_;
  const int64_t tokens_;
  const TensorOptions options_;
  const int64_t directions_;
  const int64_t sequences_;
  const int64_t hidden_;
  const int64_t gate_width_;
  const int64_t gate_pitch_;
  std::vector<Kept> kept_;
};

}  // namespace

LayerResult Recur(const Layer& layer, InputRows inputs, PackedSchedule schedule) {
  const Tensor rows = inputs.rows;
  LayerResult result;
  WithFloatingType(rows.dtype(), [&]<typename T>() {
    result =
        RunCaptured(std::make_shared<Recurrence<T>>(layer, std::move(inputs), std::move(schedule)),
                    layer, rows);
  });
  return result;
}

}  // namespace lockstep
