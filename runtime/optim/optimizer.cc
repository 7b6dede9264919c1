#include "runtime/optim/optimizer.h"

#include <cmath>
#include <cstddef>
#include <cstring>
#include <numbers>
#include <string_view>
#include <utility>

#include "ops/engine/in_place.h"
#include "ops/engine/launch.h"
#include "ops/engine/tensor_state.h"
#include "ops/sparse/row_merge.h"

namespace lockstep {
namespace {

using kernels::ParameterControl;
using kernels::StepControl;

bool IsAdam(const OptimizerOptions& options) {
  return options.kind == OptimizerKind::kAdam || options.kind == OptimizerKind::kAdamW;
}

bool HasFirstMoment(const OptimizerOptions& options) {
  return IsAdam(options) || options.momentum != 0;
}

bool HasSecondMoment(const OptimizerOptions& options) {
  return options.kind != OptimizerKind::kSgd;
}

void RequireBelow(std::string_view name, double value, double limit) {
  if (!(value >= 0 && value < limit)) {
    throw BadInput("the optimizer's ", name, " must be in [0, ", limit, "), not ", value);
  }
}

void Validate(const OptimizerOptions& options) {
  RequireBelow("learning_rate", options.learning_rate.value_or(0), INFINITY);
  RequireBelow("momentum", options.momentum, 1);
  RequireBelow("weight_decay", options.weight_decay, INFINITY);
  RequireBelow("clip_norm", options.clip_norm, INFINITY);
  RequireBelow("beta1", options.beta1, 1);
  RequireBelow("beta2", options.beta2, 1);
  RequireBelow("epsilon", options.epsilon.value_or(0), INFINITY);
  RequireBelow("warmup_steps", static_cast<double>(options.warmup_steps), INFINITY);
  if (options.momentum != 0 && options.kind != OptimizerKind::kSgd) {
    throw BadInput("momentum is for SGD; Adam's counterpart is beta1");
  }
}

template <typename Struct>
Tensor ZeroedStructs(int64_t count, Device device) {
  return Tensor::Zeros({count, sizeof(Struct) / sizeof(double)}, {DType::kFloat64, device});
}

// A gradient's stored values. A dense one is a single row.
struct StoredRows {
  Tensor values;
  const int64_t* ids;
  Count count;
  int64_t width;
};

StoredRows StoredRowsOf(const Tensor& gradient) {
  const internal::TensorState& state = gradient.state();
  if (!state.rows) return {gradient, nullptr, 1, gradient.elements()};
  return {state.values, state.rows->ids.data<int64_t>(), CountOf(*state.rows), gradient.size(1)};
}

void AddSquares(const Tensor& gradient, StepControl* control) {
  const StoredRows rows = StoredRowsOf(gradient);
  const int64_t blocks = DivideRoundingUp(rows.values.elements(), kernels::kNormBlock);
  const Tensor partials = Tensor::Empty({blocks, kernels::kNormLanes}, gradient.options());
  const Tensor group_sums =
      Tensor::Empty({DivideRoundingUp(blocks, kernels::kNormGroup), kernels::kNormLanes},
                    {DType::kFloat64, gradient.device()});
  LaunchLike(gradient, [&]<typename T>() {
    return kernels::AddSquares<T>{
        rows.values.data<T>(),     rows.count, rows.width, partials.data<T>(),
        group_sums.data<double>(), control};
  });
}

}  // namespace

double BaseRate(const OptimizerOptions& options) {
  return options.learning_rate.value_or(options.kind == OptimizerKind::kAdagrad ? 0.01 : 0.001);
}

double EpsilonOf(const OptimizerOptions& options) {
  return options.epsilon.value_or(IsAdam(options) ? 1e-8 : 1e-10);
}

double ScheduledRate(const OptimizerOptions& options, int64_t step, int64_t total_steps) {
  const double rate = BaseRate(options);
  const int64_t warmup = options.warmup_steps;
  if (step < warmup) return rate * static_cast<double>(step + 1) / static_cast<double>(warmup);
  if (options.schedule == Schedule::kConstant) return rate;
  const double done =
      static_cast<double>(step - warmup) / static_cast<double>(total_steps - warmup);
  if (options.schedule == Schedule::kLinear) return rate * (1 - done);
  // Maths libraries differ in a cosine's last bit. Rounding it off keeps mixed nodes together.
  return rate * static_cast<float>((1 + std::cos(std::numbers::pi * done)) / 2);
}

int MomentCount(const OptimizerOptions& options) {
  return static_cast<int>(HasFirstMoment(options)) + static_cast<int>(HasSecondMoment(options));
}

Optimizer::Optimizer(const std::vector<Tensor>& parameters, const OptimizerOptions& options)
    : options_(options) {
  Validate(options);
  if (parameters.empty()) throw BadInput("the model has no parameters to train");
  const Device device = parameters.front().device();
  learning_rate_ = Tensor::Empty({}, {DType::kFloat64, device});
  step_control_ = ZeroedStructs<StepControl>(1, device);
  parameter_controls_ = ZeroedStructs<ParameterControl>(std::ssize(parameters), device);
  for (const Tensor& weights : parameters) {
    Slot& slot = slots_.emplace_back(internal::ValuesOf(weights));
    const auto zeros = [&] { return Tensor::Zeros(slot.weights.shape(), slot.weights.options()); };
    if (HasFirstMoment(options)) slot.first_moment = zeros();
    if (HasSecondMoment(options)) slot.second_moment = zeros();
  }
}

void Optimizer::SetRate(double learning_rate) { Fill(learning_rate_, learning_rate); }

void Optimizer::Step(const ReducedGradients& gradients) {
  auto* const control = BitsOf<StepControl>(step_control_);
  for (const Tensor& gradient : gradients.sums) AddSquares(gradient, control);
  LaunchLike(gradients.loss_sum, [&]<typename T>() {
    return kernels::DecideStep<T>{.loss_sum = gradients.loss_sum.data<T>(),
                                  .loss_count = gradients.loss_count.data<T>(),
                                  .reached = gradients.reached.data<T>(),
                                  .parameter_count = std::ssize(slots_),
                                  .learning_rate = learning_rate_.data<double>(),
                                  .weight_decay = options_.weight_decay,
                                  .clip_norm = options_.clip_norm,
                                  .beta1 = IsAdam(options_) ? options_.beta1 : 0,
                                  .beta2 = IsAdam(options_) ? options_.beta2 : 0,
                                  .fault = FaultWord(learning_rate_.device()),
                                  .control = control,
                                  .parameters = BitsOf<ParameterControl>(parameter_controls_)};
  });
  for (size_t i = 0; i < slots_.size(); ++i) Update(i, gradients.sums[i]);
}

void Optimizer::Update(size_t index, const Tensor& gradient) {
  const Slot& slot = slots_[index];
  const StoredRows rows = StoredRowsOf(gradient);
  const double epsilon = EpsilonOf(options_);
  LaunchLike(slot.weights, [&]<typename T>() {
    return kernels::Update<T>{.kind = options_.kind,
                              .momentum = static_cast<T>(options_.momentum),
                              .weight_decay = static_cast<T>(options_.weight_decay),
                              .beta1 = options_.beta1,
                              .beta2 = options_.beta2,
                              .epsilon = epsilon,
                              .parameter = BitsOf<ParameterControl>(parameter_controls_) + index,
                              .ids = rows.ids,
                              .rows = rows.count,
                              .width = rows.width,
                              .gradient = rows.values.data<T>(),
                              .weights = slot.weights.data<T>(),
                              .first_moment = DataOrNull<T>(slot.first_moment),
                              .second_moment = DataOrNull<T>(slot.second_moment)};
  });
}

UpdateTally Optimizer::ReadTally() const {
  StepControl control{};
  std::memcpy(&control, step_control_.ToVector<double>().data(), sizeof(control));
  return control.tally;
}

void Optimizer::WriteTally(const UpdateTally& tally) {
  const StepControl control{.tally = tally};
  const Tensor host = ZeroedStructs<StepControl>(1, Device::kCpu);
  std::memcpy(host.bytes(), &control, sizeof(control));
  step_control_.CopyFrom(host);
}

std::map<std::string, Tensor> Optimizer::StateOf(size_t parameter) const {
  const size_t at = parameter * sizeof(ParameterControl) + offsetof(ParameterControl, correction1);
  std::map<std::string, Tensor> state = {
      {"corrections", parameter_controls_.View({2}, static_cast<int64_t>(at / sizeof(double)))},
      {"first_moment", slots_[parameter].first_moment},
      {"second_moment", slots_[parameter].second_moment}};
  std::erase_if(state, [](const auto& entry) { return !entry.second.defined(); });
  return state;
}

}  // namespace lockstep
