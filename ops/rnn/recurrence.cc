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
      : kind_(layer.kind),
        cell_clip_(layer.cell_clip),
        weights_(layer.weights.begin(), layer.weights.end()),
        initial_(layer.initial),
        inputs_(std::move(inputs)),
        schedule_(std::move(schedule)),
        tokens_((inputs_.sharing ? inputs_.sharing->row_of_token : inputs_.rows).size(0)),
        options_(inputs_.rows.options()),
        directions_(std::ssize(weights_)),
        sequences_(initial_.hidden.size(1)),
        hidden_(WidthsOf(weights_.front()).hidden),
        outputs_(WidthsOf(weights_.front()).outputs),
        gate_width_(GateCount(layer.kind) * hidden_),
        gate_pitch_(gate_width_ + kRowPadding),
        kept_(directions_) {}

  LayerResult Forward(bool keep_for_backward) {
    std::vector<Tensor> input_products(directions_);
    const Tensor transposed = Tensor::Empty({directions_, outputs_, gate_pitch_}, options_);
    ForEachDirection([&](int64_t direction) {
      input_products[direction] = InputProducts(weights_[direction].weight_ih);
      CopyIntoPadded(transposed, direction, Transpose(weights_[direction].weight_hh.Detach()));
      Kept& kept = kept_[direction];
      if (keep_for_backward)
        kept = {PerToken(gate_pitch_), PerToken(outputs_),
                GateCount(kind_) > 1 ? PerToken(hidden_) : Tensor()};
      if (projects()) kept.unprojected = PerToken(hidden_);
    });
    const LayerResult result{PerToken(directions_ * outputs_),
                             MapState(initial_, std::mem_fn(&Tensor::Clone))};
    const Buffers buffers = BuffersFor(result.last);
    std::vector<StepStage<kernels::CellForward<T>>> stages = {{.weights = transposed}};
    if (projects())
      stages.push_back({.weights = Tensor::Empty({directions_, hidden_, outputs_}, options_)});
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const CellWeights& w = weights_[direction];
      T* const outputs = result.outputs.data<T>() + direction * outputs_;
      stages[0].cells.push_back(
          {.step = CellsOf(direction, buffers),
           .input_products = input_products[direction].data<T>(),
           .row_of_token =
               inputs_.sharing ? inputs_.sharing->row_of_token.data<int64_t>() : nullptr,
           .bias_ih = w.bias_ih.data<T>(),
           .bias_hh = w.bias_hh.data<T>(),
           .outputs = projects() ? DataOrNull<T>(kept_[direction].unprojected) : outputs});
      if (!projects()) continue;
      CopyIntoPadded(stages[1].weights, direction, Transpose(w.weight_hr.Detach()));
      stages[1].cells.push_back({.step = ProjectionOf(direction, buffers), .outputs = outputs});
    }
    StepForward(schedule_, stages);
    return result;
  }

  // It overwrites what Forward kept, so it runs once.
  LayerGradients Backward(const Tensor& d_outputs, const RecurrentState& d_last) {
    const auto copy_or_zeros = [&](const Tensor& gradient, const Tensor& like) {
      if (!like.defined()) return Tensor();
      return gradient.defined() ? gradient.Clone() : Tensor::Zeros(like.shape(), options_);
    };
    LayerGradients gradients{.initial = {copy_or_zeros(d_last.hidden, initial_.hidden),
                                         copy_or_zeros(d_last.cell, initial_.cell)},
                             .weights = std::vector<CellWeights>(directions_)};
    // Except in a GRU, the products with the inputs and with the hidden state have one gradient.
    const bool is_gru = kind_ == CellKind::kGru;
    for (Kept& kept : kept_) {
      kept.d_input_products = is_gru ? PerToken(gate_pitch_) : kept.gates;
      if (projects()) kept.d_projected = PerToken(outputs_);
    }
    ThroughSteps(d_outputs, gradients.initial);

    std::vector<Tensor> d_inputs(directions_);
    ForEachDirection([&](int64_t direction) {
      const Kept kept = std::move(kept_[direction]);
      const Tensor by_row = SumOverSharingTokens(kept.d_input_products);
      const Tensor d_bias_ih = SumOfRows(by_row);
      gradients.weights[direction] = {
          WeightGradient(by_row, inputs_.rows), WeightGradient(kept.gates, kept.hidden_before),
          d_bias_ih, is_gru ? SumOfRows(kept.gates) : d_bias_ih,
          projects() ? Product(Transposed(kept.d_projected), {kept.unprojected}) : Tensor()};
      if (inputs_.rows.requires_gradient())
        d_inputs[direction] = InputGradient(by_row, weights_[direction].weight_ih);
    });
    gradients.inputs = d_inputs.front();
    if (directions_ == 2 && gradients.inputs.defined()) AddInto(gradients.inputs, d_inputs.back());
    return gradients;
  }

 private:
  // What one direction keeps for each token. kernels::CellStep describes the first three.
  struct Kept {
    Tensor gates;
    Tensor hidden_before;
    Tensor extra;
    Tensor d_input_products;
    // With a projection: its input, and the gradient of its output.
    Tensor unprojected;
    Tensor d_projected;
  };

  // What the steps update for each sequence, or in the backward pass its gradient.
  struct Buffers {
    RecurrentState state;
    Tensor products;
    // With a projection: its input and its output.
    Tensor unprojected;
    Tensor projected;
  };

  bool projects() const { return weights_.front().weight_hr.defined(); }

  Buffers BuffersFor(const RecurrentState& state) const {
    const Tensor products = Tensor::Empty({directions_, sequences_, gate_pitch_}, options_);
    if (!projects()) return {state, products};
    return {state, products, Tensor::Zeros(state.cell.shape(), options_),
            Tensor::Empty(state.hidden.shape(), options_)};
  }

  void ThroughSteps(const Tensor& d_outputs, const RecurrentState& d_state) const {
    const Buffers buffers = BuffersFor(d_state);
    const auto stage_of = [&](int64_t rows, int64_t columns) {
      return StepStage<kernels::CellBackward<T>>{
          std::vector<kernels::CellBackward<T>>(directions_),
          Tensor::Empty({directions_, rows, columns + kRowPadding}, options_)};
    };
    std::vector stages = {stage_of(gate_width_, outputs_)};
    if (projects()) stages.push_back(stage_of(outputs_, hidden_));
    ForEachDirection([&](int64_t direction) {
      CopyIntoPadded(stages[0].weights, direction, weights_[direction].weight_hh);
      stages[0].cells[direction] = {
          .step = CellsOf(direction, buffers),
          .d_input_products = DataOrNull<T>(kept_[direction].d_input_products)};
      if (projects()) {
        CopyIntoPadded(stages[1].weights, direction, weights_[direction].weight_hr);
        stages[1].cells[direction].step = ProjectionOf(direction, buffers);
      }
      stages.back().cells[direction].d_outputs = DataOrNull<T>(d_outputs, direction * outputs_);
    });
    StepBack(schedule_, stages, initial_.hidden.requires_gradient());
  }

  void ForEachDirection(const std::function<void(int64_t)>& body) const {
    RunTasks(directions_, omp_get_max_threads() == directions_, body);
  }

  kernels::CellStep<T> CellsOf(int64_t direction, const Buffers& buffers) const {
    const int64_t row = direction * sequences_;
    const Kept& kept = kept_[direction];
    return {.type = CellTypeOf(kind_),
            .limits = LimitsOf<T>(cell_clip_),
            .width = hidden_,
            .gate_pitch = gate_pitch_,
            .product_pitch = gate_pitch_,
            .output_pitch = projects() ? hidden_ : directions_ * hidden_,
            .hidden = DataOrNull<T>(projects() ? buffers.unprojected : buffers.state.hidden,
                                    row * hidden_),
            .cell = DataOrNull<T>(buffers.state.cell, row * hidden_),
            .products = DataOrNull<T>(buffers.products, row * gate_pitch_),
            .kept_gates = DataOrNull<T>(kept.gates),
            .kept_hidden = projects() ? nullptr : DataOrNull<T>(kept.hidden_before),
            .kept_extra = DataOrNull<T>(kept.extra)};
  }

  kernels::CellStep<T> ProjectionOf(int64_t direction, const Buffers& buffers) const {
    const int64_t offset = direction * sequences_ * outputs_;
    return {.type = kernels::CellType::kProjection,
            .width = outputs_,
            .gate_pitch = outputs_,
            .product_pitch = outputs_,
            .output_pitch = directions_ * outputs_,
            .hidden = DataOrNull<T>(buffers.state.hidden, offset),
            .products = DataOrNull<T>(buffers.projected, offset),
            .kept_gates = DataOrNull<T>(kept_[direction].d_projected),
            .kept_hidden = DataOrNull<T>(kept_[direction].hidden_before)};
  }

  Tensor PerToken(int64_t width) const { return Tensor::Empty({tokens_, width}, options_); }

  void Multiply(const kernels::Gemm<T>& product) const { LaunchGemm(options_.device, product); }

  void CopyIntoPadded(const Tensor& stack, int64_t direction, const Tensor& matrix) const {
    const int64_t width = matrix.size(1);
    T* const padded = stack.data<T>() + direction * stack.shape().Product(1, 3);
    Launch(options_.device, kernels::CopyBlock<T>{matrix.data<T>(), width, padded, stack.size(2),
                                                  matrix.size(0), width});
  }

  // In the functions below, a matrix of gates has rows of `gate_pitch_` elements. The padding at
  // the end of each row is uninitialized, and never reaches a result.

  Tensor InputProducts(const Tensor& weight) const {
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

  const CellKind kind_;
  const CellClip cell_clip_;
  const std::vector<CellWeights> weights_;
  const RecurrentState initial_;
  const InputRows inputs_;
  const PackedSchedule schedule_;
  const int64_t tokens_;
  const TensorOptions options_;
  const int64_t directions_;
  const int64_t sequences_;
  const int64_t hidden_;
  const int64_t outputs_;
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
        RunOnTape(std::make_shared<Recurrence<T>>(layer, std::move(inputs), std::move(schedule)),
                  layer, rows);
  });
  return result;
}

}  // namespace lockstep
