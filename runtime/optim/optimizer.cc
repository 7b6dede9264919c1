#include "runtime/optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <numbers>
#include <string_view>
#include <utility>

#include "ops/primitives/row_lanes.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using kernels::ParameterControl;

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

bool IsDense(const Tensor& gradient) { return gradient.storage() == Storage::kDense; }

int64_t BlocksIn(const Tensor& values) {
  return DivideRoundingUp(values.elements(), kernels::kOptimizerBlock);
}

// The sum of the squares in each block of all gradients. The dense ones come first, and each table
// starts at a multiple of kWarpLanes, so that no table's capacity changes the norm's bits.
template <typename T>
Tensor SquaresByBlock(std::vector<Tensor> gradients) {
  const Device device = gradients.front().device();
  std::ranges::stable_partition(gradients, IsDense);
  std::vector<kernels::SumSquares<T>> launches;
  int64_t blocks = 0;
  for (size_t i = 0; i < gradients.size(); ++i) {
    const auto& rows = gradients[i].state().rows;
    const Tensor& values = rows ? gradients[i].state().values : gradients[i];
    // A CPU's threads take equal parts of a launch, so there each table has a launch of its own.
    if (launches.empty() || launches.back().gradients.count == kernels::kMostTensors ||
        (rows && device == Device::kCpu))
      launches.emplace_back();
    const int64_t first = std::exchange(blocks, blocks + BlocksIn(values));
    if (i + 1 < gradients.size() && !IsDense(gradients[i + 1]))
      blocks = DivideRoundingUp(blocks, kWarpLanes) * kWarpLanes;
    launches.back().gradients.Append(
        {values.data<T>(), rows ? rows->count.data<int64_t>() : nullptr,
         rows ? values.size(1) : values.elements()},
        blocks - first);
  }
  const Tensor sums = Tensor::Empty({blocks}, {DType::kFloat64, device});
  double* next = sums.data<double>();
  for (kernels::SumSquares<T>& launch : launches) {
    launch.block_sums = std::exchange(next, next + launch.gradients.blocks());
    Launch(device, launch);
  }
  return sums;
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
  stats_ = ZeroedStructs<StepStats>(1, device);
  parameter_controls_ = ZeroedStructs<ParameterControl>(std::ssize(parameters), device);
  for (const Tensor& weights : parameters) {
    Slot& slot = slots_.emplace_back(internal::ValuesOf(weights));
    const auto zeros = [&] { return Tensor::Zeros(slot.weights.shape(), slot.weights.options()); };
    if (HasFirstMoment(options)) slot.first_moment = zeros();
    if (HasSecondMoment(options)) slot.second_moment = zeros();
  }
}

void Optimizer::SetRate(double learning_rate) {
  if (std::exchange(last_rate_, learning_rate) != learning_rate)
    Fill(learning_rate_, learning_rate);
}

void Optimizer::Step(const ReducedGradients& gradients) {
  WithFloatingType(gradients.loss_sum.dtype(), [&]<typename T>() {
    Decide<T>(gradients);
    Update<T>(gradients.sums);
  });
}

template <typename T>
void Optimizer::Decide(const ReducedGradients& gradients) {
  const Tensor squares = SquaresByBlock<T>(gradients.sums);
  Launch(squares.device(),
         kernels::DecideStep<T>{.block_sums = squares.data<double>(),
                                .blocks = squares.elements(),
                                .loss_sum = gradients.loss_sum.data<T>(),
                                .loss_count = gradients.loss_count.data<T>(),
                                .reached = gradients.reached.data<T>(),
                                .parameter_count = std::ssize(slots_),
                                .learning_rate = learning_rate_.data<double>(),
                                .weight_decay = options_.weight_decay,
                                .clip_norm = options_.clip_norm,
                                .beta1 = IsAdam(options_) ? options_.beta1 : 0,
                                .beta2 = IsAdam(options_) ? options_.beta2 : 0,
                                .fault = FaultWord(squares.device()),
                                .stats = BitsOf<StepStats>(stats_),
                                .parameters = BitsOf<ParameterControl>(parameter_controls_)});
}

template <typename T>
void Optimizer::Update(const std::vector<Tensor>& gradients) {
  const Device device = learning_rate_.device();
  const kernels::UpdateRule<T> rule{.kind = options_.kind,
                                    .momentum = static_cast<T>(options_.momentum),
                                    .weight_decay = static_cast<T>(options_.weight_decay),
                                    .beta1 = options_.beta1,
                                    .beta2 = options_.beta2,
                                    .epsilon = EpsilonOf(options_)};
  kernels::UpdateDense<T> dense{rule};
  for (size_t i = 0; i < slots_.size(); ++i) {
    const auto& rows = gradients[i].state().rows;
    const Tensor& values = rows ? gradients[i].state().values : gradients[i];
    const kernels::UpdateTarget<T> target{
        .control = BitsOf<ParameterControl>(parameter_controls_) + i,
        .gradient = values.data<T>(),
        .weights = slots_[i].weights.data<T>(),
        .first_moment = DataOrNull<T>(slots_[i].first_moment),
        .second_moment = DataOrNull<T>(slots_[i].second_moment),
        .width = rows ? values.size(1) : values.elements()};
    if (rows) {
      Launch(device,
             kernels::UpdateTable<T>{rule, target, rows->ids.data<int64_t>(), CountOf(*rows)});
      continue;
    }
    if (dense.targets.count == kernels::kMostTensors) Launch(device, std::exchange(dense, {rule}));
    dense.targets.Append(target, BlocksIn(values));
  }
  if (dense.targets.count > 0) Launch(device, dense);
}

std::vector<size_t> Optimizer::NeverUpdated() const {
  const Tensor controls = parameter_controls_.To(Device::kCpu);
  std::vector<size_t> parameters;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (BitsOf<ParameterControl>(controls)[i].correction1 == 0) parameters.push_back(i);
  }
  return parameters;
}

StepStats Optimizer::ReadStats() const {
  StepStats stats{};
  std::memcpy(&stats, stats_.ToVector<double>().data(), sizeof(stats));
  return stats;
}

void Optimizer::WriteStats(const StepStats& stats) {
  const Tensor host = ZeroedStructs<StepStats>(1, Device::kCpu);
  std::memcpy(host.bytes(), &stats, sizeof(stats));
  stats_.CopyFrom(host);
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
