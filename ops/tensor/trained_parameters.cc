#include "ops/tensor/trained_parameters.h"

#include <utility>

#include "ops/tensor/tensor_state.h"

namespace lockstep::internal {
namespace {

thread_local const TrainedParameters* trained_here = nullptr;

}  // namespace

void MarkAsParameter(const Tensor& leaf) { ValuesOf(leaf).state().is_parameter = true; }

TrainedParameters::TrainedParameters(const std::vector<Tensor>& parameters) {
  for (const Tensor& parameter : parameters) slots_.insert(ValuesOf(parameter).state().slot.get());
}

TrainedParameters::Scope::Scope(const TrainedParameters& trained)
    : outer_(std::exchange(trained_here, &trained)) {}

TrainedParameters::Scope::~Scope() { trained_here = outer_; }

bool TrainedParameters::Excludes(const Tensor& parameter) {
  return trained_here != nullptr &&
         !trained_here->slots_.contains(ValuesOf(parameter).state().slot.get());
}

}  // namespace lockstep::internal
