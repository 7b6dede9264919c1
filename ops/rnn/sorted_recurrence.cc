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
      : kind_(layer.kind),
        cell_clip_(layer.cell_clip),
        weights_(layer.weights.begin(), layer.weights.end()),
        initial_(layer.initial),
        inputs_(std::move(inputs)),
        lengths_(std::move(lengths)),
        options_(inputs_.options()),
        tokens_(inputs_.size(0)),
        directions_(std::ssize(weights_)),
        sequences_(initial_.hidden.size(1)),
        hidden_(WidthsOf(weights_.front()).hidden),
        outputs_(WidthsOf(weights_.front()).outputs),
        gate_width_(GateCount(layer.kind) * hidden_),
        gate_pitch_(directions_ * gate_width_) {}

  LayerResult Forward(bool keep_for_backward) {
    const Tensor outputs = Tensor::Empty({tokens_, directions_ * outputs_}, options_);
    if (keep_for_backward) kept_hidden_ = PerDirectionAndToken(outputs_);
    if (keep_for_backward && GateCount(kind_) > 1) kept_extra_ = PerDirectionAndToken(hidden_);
    if (projects()) unprojected_ = PerDirectionAndToken(hidden_);
    StackWeightsAndClearPadding(outputs);
    SortByLength();
    const Tensor input_products = Product({inputs_}, Transposed(weight_ih_));
    // Each cell overwrites the input products that it has read.
    if (keep_for_backward) kept_gates_ = input_products;

    const Buffers buffers = BuffersFor(initial_, Tensor::Empty);
    const auto outputs_of = [&](int64_t direction) {
      return outputs.data<T>() + direction * outputs_;
    };
    auto cells = MaskedOf([&](int64_t direction) {
      return kernels::CellForward<T>{
          .step = CellsOf(direction, buffers),
          .input_products = input_products.data<T>() + direction * gate_width_,
          .bias_ih = weights_[direction].bias_ih.data<T>(),
          .bias_hh = weights_[direction].bias_hh.data<T>(),
          .outputs = projects() ? DataOf(direction, unprojected_) : outputs_of(direction)};
    });
    auto projection = MaskedOf([&](int64_t direction) {
      return kernels::CellForward<T>{.step = ProjectionOf(direction, buffers),
                                     .outputs = outputs_of(direction)};
    });
    for (int64_t step = 0; step < lengths_.bounds.steps; ++step) {
      const int64_t rows = lengths_.bounds.MostRunningAt(step, sequences_);
      MultiplyLongest(rows, buffers.state.hidden, weight_hh_, buffers.products,
                      /*is_backward=*/false);
      LaunchStep(cells, step, rows);
      if (!projects()) continue;
      MultiplyLongest(rows, buffers.unprojected, weight_hr_, buffers.projected,
                      /*is_backward=*/false);
      LaunchStep(projection, step, rows);
    }
    return {outputs, Moved(buffers.state, /*to_sorted=*/false)};
  }

  // It overwrites what Forward kept, so it runs once.
  LayerGradients Backward(const Tensor& d_outputs, const RecurrentState& d_last) {
    // Except in a GRU, the products with the inputs and with the hidden state have one gradient.
    const bool is_gru = kind_ == CellKind::kGru;
    const Tensor d_input_products =
        is_gru ? Tensor::Empty(kept_gates_.shape(), options_) : kept_gates_;
    if (is_gru) Fill(PaddingOf(d_input_products), 0);
    if (projects()) d_projected_ = Tensor::Zeros(kept_hidden_.shape(), options_);
    LayerGradients gradients{.initial = BackThroughSteps(d_outputs, d_last, d_input_products)};

    const Tensor d_weight_ih = Product(Transposed(d_input_products), {inputs_});
    const Tensor d_bias_ih = SumToShape(d_input_products, {gate_pitch_});
    const Tensor d_bias_hh = is_gru ? SumToShape(kept_gates_, {gate_pitch_}) : d_bias_ih;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      gradients.weights.push_back({ShareOf(direction, d_weight_ih), HiddenWeightGradient(direction),
                                   ShareOf(direction, d_bias_ih), ShareOf(direction, d_bias_hh)});
      if (!projects()) continue;
      gradients.weights.back().weight_hr =
          Product(Transposed(ShareOf(direction, d_projected_)), {ShareOf(direction, unprojected_)});
    }
    if (inputs_.requires_gradient()) gradients.inputs = Product({d_input_products}, {weight_ih_});
    return gradients;
  }

 private:
  // What the steps update for each sequence, or in the backward pass its gradient. The rows are
  // those of kernels::LengthOrder.
  struct Buffers {
    RecurrentState state;
    Tensor products;
    // With a projection: its input and its output.
    Tensor unprojected;
    Tensor projected;
  };

  bool projects() const { return weights_.front().weight_hr.defined(); }

  // `make` allocates the results of the steps' matrix products.
  Buffers BuffersFor(const RecurrentState& state, decltype(Tensor::Zeros) make) const {
    const int64_t rows = directions_ * sequences_;
    return {Moved(state, /*to_sorted=*/true), make({rows, gate_width_}, options_),
            projects() ? Tensor::Zeros({rows, hidden_}, options_) : Tensor(),
            projects() ? make({rows, outputs_}, options_) : Tensor()};
  }

  // The masked kernel for the cells that `cells_of(direction)` gives.
  template <typename CellsOfDirection>
  auto MaskedOf(const CellsOfDirection& cells_of) const {
    return kernels::Masked<decltype(cells_of(0))>{cells_of(0), cells_of(directions_ - 1), order_,
                                                  directions_};
  }

  template <typename Cell>
  void LaunchStep(kernels::Masked<Cell>& cells, int64_t step, int64_t rows) const {
    cells.step = step;
    cells.rows = rows;
    Launch(options_.device, cells);
  }

  // Returns the gradient of the initial state, if it is wanted.
  RecurrentState BackThroughSteps(const Tensor& d_outputs, const RecurrentState& d_last,
                                  const Tensor& d_input_products) const {
    const bool to_initial = initial_.hidden.requires_gradient() ||
                            (initial_.cell.defined() && initial_.cell.requires_gradient());
    // Zeros, since a row may take part in the products before its own last step is reached.
    const Buffers d = BuffersFor(d_last, Tensor::Zeros);
    const auto d_outputs_of = [&](int64_t direction) {
      return DataOrNull<T>(d_outputs, direction * outputs_);
    };
    auto cells = MaskedOf([&](int64_t direction) {
      return kernels::CellBackward<T>{
          .step = CellsOf(direction, d),
          .d_outputs = projects() ? nullptr : d_outputs_of(direction),
          .d_input_products = d_input_products.data<T>() + direction * gate_width_};
    });
    auto projection = MaskedOf([&](int64_t direction) {
      return kernels::CellBackward<T>{.step = ProjectionOf(direction, d),
                                      .d_outputs = d_outputs_of(direction)};
    });
    for (int64_t step = lengths_.bounds.steps - 1; step >= 0; --step) {
      const int64_t rows = lengths_.bounds.MostRunningAt(step, sequences_);
      if (projects()) {
        LaunchStep(projection, step, rows);
        MultiplyLongest(rows, d.projected, weight_hr_, d.unprojected, /*is_backward=*/true);
      }
      LaunchStep(cells, step, rows);
      if (step > 0 || to_initial)
        MultiplyLongest(rows, d.products, weight_hh_, d.state.hidden, /*is_backward=*/true);
    }
    return to_initial ? Moved(d.state, /*to_sorted=*/false) : RecurrentState();
  }

  // With the weights of both directions in one matrix, one product serves both.
  void StackWeightsAndClearPadding(const Tensor& outputs) {
    weight_ih_ = Tensor::Empty({gate_pitch_, inputs_.size(1)}, options_);
    weight_hh_ = Tensor::Empty({gate_pitch_, outputs_}, options_);
    if (projects()) weight_hr_ = Tensor::Empty({directions_ * outputs_, hidden_}, options_);
    std::vector<Tensor> to;
    std::vector<Tensor> from;
    const auto copy = [&](const Tensor& target, const Tensor& source) {
      to.push_back(target);
      from.push_back(source);
    };
    // CopyAll fills with zeros what a source does not cover.
    const Tensor nothing = outputs.View({0});
    copy(PaddingOf(outputs), nothing);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      copy(ShareOf(direction, weight_ih_), weights_[direction].weight_ih);
      copy(ShareOf(direction, weight_hh_), weights_[direction].weight_hh);
      if (kept_hidden_.defined()) copy(PaddingOf(ShareOf(direction, kept_hidden_)), nothing);
      if (!projects()) continue;
      copy(ShareOf(direction, weight_hr_), weights_[direction].weight_hr);
      copy(PaddingOf(ShareOf(direction, unprojected_)), nothing);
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
    kernels::MoveState<T> move{.order = order_,
                               .directions = directions_,
                               .width = outputs_,
                               .to_sorted = to_sorted,
                               .from = {DataOrNull<T>(state.hidden), DataOrNull<T>(state.cell)},
                               .to = {moved.hidden.data<T>(), DataOrNull<T>(moved.cell)}};
    // One launch moves both parts, unless a projection gives them different widths.
    if (hidden_ != outputs_) {
      Launch(options_.device,
             kernels::MoveState<T>{
                 order_, directions_, hidden_, to_sorted, {move.from[1]}, {move.to[1]}});
      move.to[1] = nullptr;
    }
    Launch(options_.device, move);
    return moved;
  }

  // For the longest `rows` of each direction: `to` becomes `from` times that direction's transposed
  // `weights`. In the backward pass, `from` times the weights is added to it instead.
  void MultiplyLongest(int64_t rows, const Tensor& from, const Tensor& weights, const Tensor& to,
                       bool is_backward) const {
    const int64_t first_row = sequences_ - rows;
    LaunchGemm<T>(options_.device, {.a = from.data<T>() + first_row * from.size(-1),
                                    .b = weights.data<T>(),
                                    .c = to.data<T>() + first_row * to.size(-1),
                                    .transpose_b = !is_backward,
                                    .batch = directions_,
                                    .m = rows,
                                    .n = to.size(-1),
                                    .k = from.size(-1),
                                    .a_pitch = from.size(-1),
                                    .b_pitch = weights.size(1),
                                    .c_pitch = to.size(-1),
                                    .beta = is_backward ? T{1} : T{0}});
  }

  Tensor HiddenWeightGradient(int64_t direction) const {
    const Tensor gradient = Tensor::Empty({gate_width_, outputs_}, options_);
    LaunchGemm<T>(options_.device, {.a = kept_gates_.data<T>() + direction * gate_width_,
                                    .b = DataOf(direction, kept_hidden_),
                                    .c = gradient.data<T>(),
                                    .transpose_a = true,
                                    .m = gate_width_,
                                    .n = outputs_,
                                    .k = tokens_,
                                    .a_pitch = gate_pitch_,
                                    .b_pitch = outputs_,
                                    .c_pitch = outputs_});
    return gradient;
  }

  kernels::CellStep<T> CellsOf(int64_t direction, const Buffers& buffers) const {
    return {.type = CellTypeOf(kind_),
            .limits = LimitsOf<T>(cell_clip_),
            .width = hidden_,
            .gate_pitch = gate_pitch_,
            .product_pitch = gate_width_,
            .output_pitch = projects() ? hidden_ : directions_ * hidden_,
            .hidden = DataOrNull<T>(projects() ? buffers.unprojected : buffers.state.hidden),
            .cell = DataOrNull<T>(buffers.state.cell),
            .products = DataOrNull<T>(buffers.products),
            .kept_gates = DataOrNull<T>(kept_gates_, direction * gate_width_),
            .kept_hidden = projects() ? nullptr : DataOf(direction, kept_hidden_),
            .kept_extra = DataOf(direction, kept_extra_)};
  }

  kernels::CellStep<T> ProjectionOf(int64_t direction, const Buffers& buffers) const {
    return {.type = kernels::CellType::kProjection,
            .width = outputs_,
            .gate_pitch = outputs_,
            .product_pitch = outputs_,
            .output_pitch = directions_ * outputs_,
            .hidden = DataOrNull<T>(buffers.state.hidden),
            .products = DataOrNull<T>(buffers.projected),
            .kept_gates = DataOf(direction, d_projected_),
            .kept_hidden = DataOf(direction, kept_hidden_)};
  }

  Tensor PerDirectionAndToken(int64_t width) const {
    return Tensor::Empty({directions_ * tokens_, width}, options_);
  }

  // One direction's rows of a tensor that has those of all directions, one after the other.
  Tensor ShareOf(int64_t direction, const Tensor& stacked) const {
    const Shape shape = stacked.shape().With(0, stacked.size(0) / directions_);
    return stacked.View(shape, direction * shape.elements());
  }

  // The address of ShareOf(direction, stacked), or null if `stacked` is undefined.
  T* DataOf(int64_t direction, const Tensor& stacked) const {
    return stacked.defined() ? stacked.data<T>() + direction * (stacked.elements() / directions_)
                             : nullptr;
  }

  // The rows of a matrix that may lie past the last token, where no cell writes.
  Tensor PaddingOf(const Tensor& by_token) const {
    const int64_t rows = MostPaddingIn(tokens_);
    return by_token.View({rows, by_token.size(1)}, (tokens_ - rows) * by_token.size(1));
  }

  const CellKind kind_;
  const CellClip cell_clip_;
  const std::vector<CellWeights> weights_;
  const RecurrentState initial_;
  const Tensor inputs_;
  const internal::DeviceLengths lengths_;
  const TensorOptions options_;
  const int64_t tokens_;
  const int64_t directions_;
  const int64_t sequences_;
  const int64_t hidden_;
  const int64_t outputs_;
  const int64_t gate_width_;
  const int64_t gate_pitch_;

  // The weights of all directions, one after the other.
  Tensor weight_ih_;
  Tensor weight_hh_;
  Tensor weight_hr_;
  Tensor sorted_keys_;
  kernels::LengthOrder order_{};
  // kernels::CellStep describes these. The last two are [directions * tokens, width].
  Tensor kept_gates_;
  Tensor kept_hidden_;
  Tensor kept_extra_;
  // With a projection: its input, and the gradient of its output, laid out as `kept_hidden_` is.
  Tensor unprojected_;
  Tensor d_projected_;
};

}  // namespace

LayerResult RecurSorted(const Layer& layer, const Tensor& inputs,
                        const internal::DeviceLengths& lengths) {
  LayerResult result;
  WithFloatingType(inputs.dtype(), [&]<typename T>() {
    result =
        RunOnTape(std::make_shared<SortedRecurrence<T>>(layer, inputs, lengths), layer, inputs);
  });
  return result;
}

}  // namespace lockstep
