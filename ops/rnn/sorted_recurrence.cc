#include "ops/rnn/sorted_recurrence.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "ops/broadcast/fold.h"
#include "ops/device/graph.h"
#include "ops/linalg/gemm.h"
#include "ops/rnn/cell_kernels.h"
#include "ops/tensor/in_place.h"

namespace lockstep {
namespace {

// A matrix of gates has a row for each token, with those of both directions side by side. Its rows
// past the last token are zeros, since the large products read them.
template <typename T>
class SortedRecurrence {
 public:
  SortedRecurrence(const Layer& layer, Tensor inputs, internal::DeviceLengths lengths)
      : is_lstm_(layer.kind == CellKind::kLstm),
        weights_(layer.weights.begin(), layer.weights.end()),
        initial_(layer.initial),
        inputs_(std::move(inputs)),
        lengths_(std::move(lengths)),
        options_(inputs_.options()),
        tokens_(inputs_.size(0)),
        directions_(std::ssize(weights_)),
        sequences_(initial_.hidden.size(1)),
        hidden_(initial_.hidden.size(2)),
        gate_width_(GateCount(layer.kind) * hidden_),
        gate_pitch_(directions_ * gate_width_) {}

  LayerResult Forward(bool keep_for_backward) {
    const Tensor outputs = Tensor::Empty({tokens_, directions_ * hidden_}, options_);
    if (keep_for_backward) {
      kept_hidden_ = Tensor::Empty({directions_, tokens_, hidden_}, options_);
      kept_extra_ = Tensor::Empty({directions_, tokens_, hidden_}, options_);
    }
    StackWeightsAndClearPadding(outputs);
    SortByLength();
    const Tensor projections = Product({inputs_}, Transposed(weight_ih_));
    // Each cell overwrites the projections that it has read.
    if (keep_for_backward) kept_gates_ = projections;

    const RecurrentState state = Moved(initial_, /*to_sorted=*/true);
    const Tensor products = Tensor::Empty({directions_ * sequences_, gate_width_}, options_);
    const auto cells_of = [&](int64_t direction) {
      return kernels::CellForward<T>{.step = CellsOf(direction, state, products),
                                     .projections = projections.data<T>() + direction * gate_width_,
                                     .bias_ih = weights_[direction].bias_ih.data<T>(),
                                     .bias_hh = weights_[direction].bias_hh.data<T>(),
                                     .outputs = outputs.data<T>() + direction * hidden_};
    };
    kernels::MaskedForward<T> cells{cells_of(0), cells_of(directions_ - 1), order_, directions_};
    for (int64_t step = 0; step < lengths_.bounds.steps; ++step) {
      cells.step = step;
      cells.rows = lengths_.bounds.MostRunningAt(step, sequences_);
      MultiplyLongest(cells.rows, state.hidden, products, /*is_backward=*/false);
      Launch(options_.device, cells);
    }
    return {outputs, Moved(state, /*to_sorted=*/false)};
  }

  // It overwrites what Forward kept, so it runs once.
  LayerGradients Backward(const Tensor& d_outputs, const RecurrentState& d_last) const {
    // An LSTM's two products have the same gradient.
    const Tensor d_projections =
        is_lstm_ ? kept_gates_ : Tensor::Empty(kept_gates_.shape(), options_);
    if (!is_lstm_) Fill(PaddingOf(d_projections), 0);
    LayerGradients gradients{.initial = BackThroughSteps(d_outputs, d_last, d_projections)};

    const Tensor d_weight_ih = Product(Transposed(d_projections), {inputs_});
    const Tensor d_bias_ih = SumToShape(d_projections, {gate_pitch_});
    const Tensor d_bias_hh = is_lstm_ ? d_bias_ih : SumToShape(kept_gates_, {gate_pitch_});
    for (int64_t direction = 0; direction < directions_; ++direction) {
      gradients.weights.push_back({ShareOf(direction, d_weight_ih), HiddenWeightGradient(direction),
                                   ShareOf(direction, d_bias_ih), ShareOf(direction, d_bias_hh)});
    }
    if (inputs_.requires_gradient()) gradients.inputs = Product({d_projections}, {weight_ih_});
    return gradients;
  }

 private:
  // Returns the gradient of the initial state, if it is wanted.
  RecurrentState BackThroughSteps(const Tensor& d_outputs, const RecurrentState& d_last,
                                  const Tensor& d_projections) const {
    const bool to_initial =
        initial_.hidden.requires_gradient() || (is_lstm_ && initial_.cell.requires_gradient());
    const RecurrentState d_state = Moved(d_last, /*to_sorted=*/true);
    // A row may take part in the products before its own last step is reached.
    const Tensor d_products = Tensor::Zeros({directions_ * sequences_, gate_width_}, options_);
    const auto cells_of = [&](int64_t direction) {
      return kernels::CellBackward<T>{
          .step = CellsOf(direction, d_state, d_products),
          .d_outputs = DataOrNull<T>(d_outputs, direction * hidden_),
          .d_projections = d_projections.data<T>() + direction * gate_width_};
    };
    kernels::MaskedBackward<T> cells{cells_of(0), cells_of(directions_ - 1), order_, directions_};
    for (int64_t step = lengths_.bounds.steps - 1; step >= 0; --step) {
      cells.step = step;
      cells.rows = lengths_.bounds.MostRunningAt(step, sequences_);
      Launch(options_.device, cells);
      if (step > 0 || to_initial)
        MultiplyLongest(cells.rows, d_products, d_state.hidden, /*is_backward=*/true);
    }
    return to_initial ? Moved(d_state, /*to_sorted=*/false) : RecurrentState();
  }

  // With the weights of both directions in one matrix, one product serves both.
  void StackWeightsAndClearPadding(const Tensor& outputs) {
    weight_ih_ = Tensor::Empty({gate_pitch_, inputs_.size(1)}, options_);
    weight_hh_ = Tensor::Empty({gate_pitch_, hidden_}, options_);
    const Tensor nothing = outputs.View({0});
    std::vector<Tensor> to = {PaddingOf(outputs)};
    std::vector<Tensor> from = {nothing};
    for (int64_t direction = 0; direction < directions_; ++direction) {
      to.insert(to.end(), {ShareOf(direction, weight_ih_), ShareOf(direction, weight_hh_)});
      from.insert(from.end(), {weights_[direction].weight_ih, weights_[direction].weight_hh});
      if (!kept_hidden_.defined()) continue;
      to.push_back(PaddingOf(kept_hidden_.View({tokens_, hidden_}, direction * tokens_ * hidden_)));
      from.push_back(nothing);
    }
    CopyAll(to, from);
  }

  void SortByLength() {
    const auto bits_for = [](int64_t most) {
      return std::max<int>(1, std::bit_width(static_cast<uint64_t>(most)));
    };
    const int sequence_bits = bits_for(sequences_);
    const int64_t steps = lengths_.bounds.steps;
    const Tensor keys = Tensor::Empty({sequences_}, lengths_.starts.options());
    sorted_keys_ = Tensor::Empty({sequences_}, keys.options());
    order_ = {lengths_.starts.data<int64_t>(), sequences_, sorted_keys_.data<int64_t>(),
              sequence_bits};
    Launch(options_.device, kernels::LengthKeys{order_, steps, keys.data<int64_t>()});
    LaunchPrimitive(options_.device,
                    kernels::SortKeys{keys.data<int64_t>(), sorted_keys_.data<int64_t>(),
                                      sequences_, sequence_bits, sequence_bits + bits_for(steps)});
  }

  // A copy of a state, to or from the rows of kernels::LengthOrder. An undefined part is zero.
  RecurrentState Moved(const RecurrentState& state, bool to_sorted) const {
    const RecurrentState moved = MapState(
        initial_, [&](const Tensor& like) { return Tensor::Empty(like.shape(), options_); });
    Launch(options_.device,
           kernels::MoveState<T>{.order = order_,
                                 .directions = directions_,
                                 .width = hidden_,
                                 .to_sorted = to_sorted,
                                 .from = {DataOrNull<T>(state.hidden), DataOrNull<T>(state.cell)},
                                 .to = {moved.hidden.data<T>(), DataOrNull<T>(moved.cell)}});
    return moved;
  }

  // For the longest `rows` of each direction: `to` is `from` times the transposed hidden weights,
  // or going backward, gains `from` times the hidden weights.
  void MultiplyLongest(int64_t rows, const Tensor& from, const Tensor& to, bool is_backward) const {
    const int64_t first_row = sequences_ - rows;
    LaunchGemm<T>(options_.device, {.a = from.data<T>() + first_row * from.size(-1),
                                    .b = weight_hh_.data<T>(),
                                    .c = to.data<T>() + first_row * to.size(-1),
                                    .transpose_b = !is_backward,
                                    .batch = directions_,
                                    .m = rows,
                                    .n = to.size(-1),
                                    .k = from.size(-1),
                                    .a_pitch = from.size(-1),
                                    .b_pitch = hidden_,
                                    .c_pitch = to.size(-1),
                                    .beta = is_backward ? T{1} : T{0}});
  }

  Tensor HiddenWeightGradient(int64_t direction) const {
    const Tensor gradient = Tensor::Empty({gate_width_, hidden_}, options_);
    LaunchGemm<T>(options_.device, {.a = kept_gates_.data<T>() + direction * gate_width_,
                                    .b = kept_hidden_.data<T>() + direction * tokens_ * hidden_,
                                    .c = gradient.data<T>(),
                                    .transpose_a = true,
                                    .m = gate_width_,
                                    .n = hidden_,
                                    .k = tokens_,
                                    .a_pitch = gate_pitch_,
                                    .b_pitch = hidden_,
                                    .c_pitch = hidden_});
    return gradient;
  }

  kernels::CellStep<T> CellsOf(int64_t direction, const RecurrentState& state,
                               const Tensor& products) const {
    return {.is_lstm = is_lstm_,
            .width = hidden_,
            .gate_pitch = gate_pitch_,
            .product_pitch = gate_width_,
            .output_pitch = directions_ * hidden_,
            .hidden = state.hidden.data<T>(),
            .cell = DataOrNull<T>(state.cell),
            .products = products.data<T>(),
            .kept_gates = DataOrNull<T>(kept_gates_, direction * gate_width_),
            .kept_hidden = DataOrNull<T>(kept_hidden_, direction * tokens_ * hidden_),
            .kept_extra = DataOrNull<T>(kept_extra_, direction * tokens_ * hidden_)};
  }

  // One direction's rows of a tensor that has a row for each gate of all directions.
  Tensor ShareOf(int64_t direction, const Tensor& stacked) const {
    const Shape shape = stacked.shape().With(0, gate_width_);
    return stacked.View(shape, direction * shape.elements());
  }

  // The rows of a matrix that may lie past the last token, where no cell writes.
  Tensor PaddingOf(const Tensor& by_token) const {
    const int64_t rows = MostPaddingIn(tokens_);
    return by_token.View({rows, by_token.size(1)}, (tokens_ - rows) * by_token.size(1));
  }

  const bool is_lstm_;
  const std::vector<CellWeights> weights_;
  const RecurrentState initial_;
  const Tensor inputs_;
  const internal::DeviceLengths lengths_;
  const TensorOptions options_;
  const int64_t tokens_;
  const int64_t directions_;
  const int64_t sequences_;
  const int64_t hidden_;
  const int64_t gate_width_;
  const int64_t gate_pitch_;

  Tensor weight_ih_;
  Tensor weight_hh_;
  Tensor sorted_keys_;
  kernels::LengthOrder order_{};
  // See kernels::CellStep. The last two are [directions, tokens, hidden].
  Tensor kept_gates_;
  Tensor kept_hidden_;
  Tensor kept_extra_;
};

}  // namespace

LayerResult RecurSorted(const Layer& layer, const Tensor& inputs,
                        const internal::DeviceLengths& lengths) {
  LayerResult result;
  WithFloatingType(inputs.dtype(), [&]<typename T>() {
    result =
        RunCaptured(std::make_shared<SortedRecurrence<T>>(layer, inputs, lengths), layer, inputs);
  });
  return result;
}

}  // namespace lockstep
