#include "runtime/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "absl/strings/str_join.h"
#include "ops/tensor/storage.h"
#include "runtime/train/training_run.h"

namespace lockstep {
namespace {

// A CPU scalar that shares the memory of `variable`.
template <typename T>
Tensor ScalarAt(T* variable) {
  if (variable == nullptr) return {};
  return internal::TensorOver({std::shared_ptr<void>(), reinterpret_cast<std::byte*>(variable)}, {},
                              {DTypeOf<T>()});
}

void RequireRate(std::string_view call, double rate) {
  if (!std::isfinite(rate) || rate < 0)
    throw BadInput(call, ": needs a finite number of 0 or more, not ", rate);
}

}  // namespace

const Batch& Trainer::Loop::Iterator::operator*() const { return run->batch(); }

Trainer::Loop::Iterator& Trainer::Loop::Iterator::operator++() {
  run->Advance();
  return *this;
}

bool Trainer::Loop::Iterator::operator==(std::default_sentinel_t /*end*/) const {
  return !run->is_looping();
}

Trainer::Loop::Loop(TrainingRun& run) : run_(run), exceptions_before_(std::uncaught_exceptions()) {
  run_.EnterLoop();
}

// NOLINTNEXTLINE(bugprone-exception-escape): a failed save must not pass in silence.
Trainer::Loop::~Loop() noexcept(false) {
  run_.LeaveLoop(/*saves=*/std::uncaught_exceptions() == exceptions_before_);
}

Trainer::Trainer(const World& world, Module model, TrainOptions options)
    : world_(world), model_(std::move(model)), options_(std::move(options)) {}

Trainer::~Trainer() = default;

void Trainer::AddState(const std::string& name, const Tensor& tensor) {
  if (run_)
    throw BadInput("AddState: call it before Batches, which restores \"", name,
                   "\" when a run resumes");
  if (!tensor.defined() || tensor.storage() == Storage::kRowSparse)
    throw BadInput("AddState: \"", name, "\" must be a dense or CSR tensor, a model or a variable");
  if (std::ranges::count(extra_state_, name, &NamedTensor::name) > 0)
    throw BadInput("AddState: \"", name, "\" has been added already");
  extra_state_.push_back({name, tensor});
}

void Trainer::AddState(const std::string& name, const Module& model) {
  for (const auto& [part, tensor] : model.state()) AddState(absl::StrCat(name, ".", part), tensor);
}

void Trainer::AddState(const std::string& name, double* variable) {
  AddState(name, ScalarAt(variable));
}

void Trainer::AddState(const std::string& name, int64_t* variable) {
  AddState(name, ScalarAt(variable));
}

Trainer::Loop Trainer::Batches(const Dataset& data) {
  if (!run_) run_ = std::make_unique<TrainingRun>(world_, model_, data, options_, extra_state_);
  if (&run_->data() != &data)
    throw BadInput("Batches: a Trainer keeps to one data set; make another Trainer for other data");
  if (run_->is_looping()) throw BadInput("Batches: this Trainer is already in a loop");
  return Loop(*run_);
}

StepResult Trainer::Step(const Batch& batch, const LossFunction& loss) {
  return Running("Step").Step(batch, loss);
}

void Trainer::Stop() { Running("Stop").choices().stopped_early = true; }

void Trainer::SetLearningRate(double rate, std::string_view group) {
  RequireRate("SetLearningRate", rate);
  const auto found = std::ranges::find(options_.groups, group, &ParameterGroup::parameters);
  const bool has_table_group = options_.table_optimizer.has_value();
  // The tables' group follows those that have globs.
  if (!group.empty() && found == options_.groups.end() && !(group == "tables" && has_table_group))
    throw BadInput("SetLearningRate: no parameter group has the glob \"", group, "\"");
  const size_t index = group.empty() ? 0 : 1 + (found - options_.groups.begin());
  TrainingRun& run = Running("SetLearningRate");
  if (index == 0 && !run.TrainsGroup(0)) {
    std::vector<std::string> names(options_.groups.size());
    std::ranges::transform(options_.groups, names.begin(), &ParameterGroup::parameters);
    if (has_table_group) names.emplace_back("tables");
    throw BadInput("SetLearningRate: every trained parameter is in a group, so name one of \"",
                   absl::StrJoin(names, "\", \""), "\", or scale all rates with SetRateFactor");
  }
  run.choices().learning_rates[index] = rate;
}

void Trainer::SetRateFactor(double factor) {
  RequireRate("SetRateFactor", factor);
  Running("SetRateFactor").choices().rate_factor = factor;
}

Metrics Trainer::Validate(const std::function<Metrics()>& validate) {
  return Running("Validate").Validate(validate);
}

void Trainer::Log(const std::map<std::string, double>& values) { Running("Log").Log(values); }

void Trainer::SaveModel() { SaveModel(model_); }

void Trainer::SaveModel(const Module& other) { Running("SaveModel").SaveModel(other); }

void Trainer::SaveCheckpoint() { Running("SaveCheckpoint").RequestCheckpoint(); }

int64_t Trainer::steps() const { return Running("steps").result().steps; }

int64_t Trainer::total_steps() const { return Running("total_steps").total_steps(); }

double Trainer::loss() { return Running("loss").LatestLoss(); }

TrainResult Trainer::result() const { return Running("result").result(); }

Profile Trainer::TakeProfile() { return Running("TakeProfile").TakeProfile(); }

TrainingRun& Trainer::Running(std::string_view call) const {
  if (!run_)
    throw BadInput("Trainer::", call,
                   ": the run has not begun; call it in or after a loop over Batches");
  return *run_;
}

}  // namespace lockstep
