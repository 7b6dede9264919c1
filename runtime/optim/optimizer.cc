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
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

using kernels::GroupControl;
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

bool IsRowwise(const OptimizerOptions& options, bool is_table) {
  return options.kind == OptimizerKind::kRowwiseAdagrad && is_table;
}

void RequireBelow(std::string_view name, double value, double limit) {
  if (!(value >= 0 && value < limit)) {
    throw BadInput("the optimizer's ", name, " must be in [0, ", limit, "), not ", value);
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
Tensor SquaresByBlock(std::vector<Tensor> gradients, Device device) {
  std::ranges::stable_partition(gradients, IsDense);
  std::vector<kernels::SumSquares<T>> launches;
  int64_t blocks = 0;
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Tensor rows = internal::RowCount(gradients[i]);
    const Tensor& values = internal::StoredValues(gradients[i]);
    // A CPU's threads take equal parts of a launch, so there each table has a launch of its own.
    if (launches.empty() || launches.back().gradients.count == kernels::kMostTensors ||
        (rows.defined() && device == Device::kCpu))
      launches.emplace_back();
    const int64_t first = std::exchange(blocks, blocks + BlocksIn(values));
    if (i + 1 < gradients.size() && !IsDense(gradients[i + 1]))
      blocks = DivideRoundingUp(blocks, kWarpLanes) * kWarpLanes;
    launches.back().gradients.Append({values.data<T>(), DataOrNull<int64_t>(rows),
                                      rows.defined() ? values.size(1) : values.elements()},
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
  const bool is_adagrad = HasSecondMoment(options) && !IsAdam(options);
  return options.learning_rate.value_or(is_adagrad ? 0.01 : 0.001);
}

double EpsilonOf(const OptimizerOptions& options) {
  return options.epsilon.value_or(
      IsAdam(options) || options.kind == OptimizerKind::kRowwiseAdagrad ? 1e-8 : 1e-10);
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

int64_t StateElements(const OptimizerOptions& options, const Tensor& weights, bool is_table) {
  if (IsRowwise(options, is_table)) return weights.size(0);
  return weights.elements() *
         ((HasFirstMoment(options) ? 1 : 0) + (HasSecondMoment(options) ? 1 : 0));
}

void RequireValid(const OptimizerOptions& options) {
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

Optimizer::Optimizer(const std::vector<Parameter>& parameters, std::vector<OptimizerOptions> groups)
    : groups_(std::move(groups)), last_rates_(groups_.size()) {
  const Device device = parameters.at(0).tensor.device();
  const Tensor controls = ZeroedStructs<GroupControl>(std::ssize(groups_), Device::kCpu);
  GroupControl* control = BitsOf<GroupControl>(controls);
  for (const OptimizerOptions& options : groups_) {
    RequireValid(options);
    *control++ = {.weight_decay = options.weight_decay,
                  .beta1 = IsAdam(options) ? options.beta1 : 0,
                  .beta2 = IsAdam(options) ? options.beta2 : 0};
  }
  std::vector<int64_t> group_of;
  for (const Parameter& parameter : parameters) {
    const OptimizerOptions& options = groups_.at(parameter.group);
    Slot& slot = slots_.emplace_back(parameter, parameter.updated_values());
    const Shape shape =
        IsRowwise(options, parameter.is_table) ? Shape{slot.weights.size(0)} : slot.weights.shape();
    if (HasFirstMoment(options)) slot.first_moment = Tensor::Zeros(shape, slot.weights.options());
    if (HasSecondMoment(options)) slot.second_moment = Tensor::Zeros(shape, slot.weights.options());
    group_of.push_back(static_cast<int64_t>(parameter.group));
  }
  if (std::ranges::any_of(parameters, &Parameter::is_updated_in_parts))
    split_totals_ = Tensor::Zeros({2}, {DType::kFloat64, device});
  stats_ = ZeroedStructs<StepStats>(1, device);
  group_of_ = Tensor::FromVector(std::move(group_of)).To(device);
  group_controls_ = controls.To(device);
  parameter_controls_ = ZeroedStructs<ParameterControl>(std::ssize(parameters), device);
}

void Optimizer::SetRate(size_t group, double learning_rate) {
  static_assert(offsetof(GroupControl, learning_rate) == 0);
  if (std::exchange(last_rates_[group], learning_rate) != learning_rate)
    Fill(group_controls_.View({}, static_cast<int64_t>(group) * group_controls_.size(1)),
         learning_rate);
}

std::vector<Tensor> Optimizer::GradientsOf(const ReducedGradients& gradients, bool split) const {
  std::vector<Tensor> chosen;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].parameter.is_updated_in_parts() == split) chosen.push_back(gradients.sums[i]);
  }
  return chosen;
}

Tensor Optimizer::TotalsOfOwnParts(const ReducedGradients& gradients) {
  if (!split_totals_.defined()) return {};
  const Device device = stats_.device();
  WithFloatingType(gradients.loss_sum.dtype(), [&]<typename T>() {
    const Tensor squares = SquaresByBlock<T>(GradientsOf(gradients, /*split=*/true), device);
    Launch(device, kernels::SumOwnParts{squares.data<double>(), squares.elements(),
                                        FaultWord(device), split_totals_.data<double>()});
  });
  return split_totals_;
}

void Optimizer::Step(const ReducedGradients& gradients) {
  WithFloatingType(gradients.loss_sum.dtype(), [&]<typename T>() {
    Decide<T>(gradients);
    for (size_t group = 0; group < groups_.size(); ++group) Update<T>(group, gradients.sums);
  });
}

template <typename T>
void Optimizer::Decide(const ReducedGradients& gradients) {
  const bool is_known = gradients.norm_totals.defined();
  const Tensor squares = SquaresByBlock<T>(
      is_known ? std::vector<Tensor>() : GradientsOf(gradients, /*split=*/false), stats_.device());
  Launch(squares.device(),
         kernels::DecideStep<T>{
             .block_sums = squares.data<double>(),
             .blocks = squares.elements(),
             .split_totals = DataOrNull<double>(is_known ? gradients.norm_totals : split_totals_),
             .loss_sum = gradients.loss_sum.data<T>(),
             .loss_count = gradients.loss_count.data<T>(),
             .reached = gradients.reached.data<T>(),
             .parameter_count = std::ssize(slots_),
             .group_of = group_of_.data<int64_t>(),
             .groups = BitsOf<GroupControl>(group_controls_),
             .clip_norm = groups_.front().clip_norm,
             .fault = FaultWord(squares.device()),
             .stats = BitsOf<StepStats>(stats_),
             .parameters = BitsOf<ParameterControl>(parameter_controls_)});
}

template <typename T>
void Optimizer::Update(size_t group, const std::vector<Tensor>& gradients) {
  const Device device = stats_.device();
  const OptimizerOptions& options = groups_[group];
  const kernels::UpdateRule<T> rule{.kind = options.kind,
                                    .momentum = static_cast<T>(options.momentum),
                                    .weight_decay = static_cast<T>(options.weight_decay),
                                    .beta1 = options.beta1,
                                    .beta2 = options.beta2,
                                    .epsilon = EpsilonOf(options)};
  kernels::UpdateDense<T> dense{rule};
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].parameter.group != group) continue;
    const Tensor ids = internal::RowIds(gradients[i]);
    const Tensor& values = internal::StoredValues(gradients[i]);
    const kernels::UpdateTarget<T> target{
        .control = BitsOf<ParameterControl>(parameter_controls_) + i,
        .gradient = values.data<T>(),
        .weights = slots_[i].weights.data<T>(),
        .first_moment = DataOrNull<T>(slots_[i].first_moment),
        .second_moment = DataOrNull<T>(slots_[i].second_moment),
        .width = ids.defined() ? values.size(1) : values.elements()};
    if (ids.defined()) {
      const Count rows{ids.size(0), internal::RowCount(gradients[i]).data<int64_t>()};
      Launch(device, kernels::UpdateTable<T>{rule, target, ids.data<int64_t>(), rows});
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
      {"corrections", parameter_controls_.View({2}, static_cast<int64_t>(at / sizeof(double)))}};
  const Slot& slot = slots_[parameter];
  const bool is_rowwise = IsRowwise(groups_[slot.parameter.group], slot.parameter.is_table);
  for (const auto& [name, moment] :
       {std::pair("first_moment", slot.first_moment),
        {is_rowwise ? "row_second_moment" : "second_moment", slot.second_moment}}) {
    if (moment.defined()) state[name] = slot.parameter.WholeState(moment);
  }
  return state;
}

}  // namespace lockstep
