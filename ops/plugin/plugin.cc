#include "ops/plugin/plugin.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "ops/autograd/tape.h"
#include "ops/device/graph.h"
#include "ops/plugin/plugin_call.h"
#include "ops/plugin/stateful_operator.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

using internal::OperatorInstance;

LockstepAttribute WithValue(const OperatorInstance& instance, LockstepAttribute attribute) {
  attribute.struct_size = sizeof(attribute);
  const auto given = instance.given.find(attribute.name);
  if (given == instance.given.end()) {
    if (attribute.required != 0)
      throw instance.op.Problem("it needs the attribute \"", attribute.name, "\"");
    return attribute;
  }
  const auto* const integer = std::get_if<int64_t>(&given->second);
  const auto* const number = std::get_if<double>(&given->second);
  const auto* const text = std::get_if<std::string>(&given->second);
  if (attribute.kind == LOCKSTEP_INTEGER && integer != nullptr) {
    attribute.integer = *integer;
  } else if (attribute.kind == LOCKSTEP_NUMBER && text == nullptr) {
    attribute.number = number != nullptr ? *number : static_cast<double>(*integer);
  } else if (attribute.kind == LOCKSTEP_TEXT && text != nullptr) {
    attribute.text = text->c_str();
  } else {
    constexpr const char* kKinds[] = {"a whole number", "a number", "text"};
    throw instance.op.Problem("the attribute \"", attribute.name, "\" must be ",
                              kKinds[attribute.kind]);
  }
  return attribute;
}

bool CarriesGradient(const Tensor& output) { return IsFloating(output.dtype()); }

}  // namespace

CustomOperator::CustomOperator(const std::string& name, const OperatorAttributes& attributes)
    : instance_(std::make_shared<OperatorInstance>(FindOperator(name), attributes)) {
  OperatorInstance& instance = *instance_;
  const LockstepOperator& op = *instance.op.description;
  std::vector<std::string> names(op.attribute_count);
  for (int32_t i = 0; i < op.attribute_count; ++i) names[i] = op.attributes[i]->name;
  for (const auto& [given, value] : attributes) {
    if (std::ranges::count(names, given) == 0)
      throw instance.op.Problem("it has no attribute \"", given, "\", only [",
                                absl::StrJoin(names, ", "), "]");
  }
  for (int32_t i = 0; i < op.attribute_count; ++i)
    instance.attributes.push_back(WithValue(instance, *op.attributes[i]));
  for (const LockstepAttribute& attribute : instance.attributes)
    instance.attribute_pointers.push_back(&attribute);
  if (op.create_state == nullptr) return;
  instance.state = {PluginCall(instance, Device::kCpu).CreateState(),
                    [destroy = op.destroy_state](void* state) {
                      if (destroy != nullptr) destroy(state);
                    }};
  if (op.state_is_constant == 0) StatefulOperator::Track(instance_);
}

std::vector<Tensor> CustomOperator::operator()(const std::vector<Tensor>& inputs) const {
  const RegisteredOperator& op = instance_->op;
  // A plug-in cannot be captured: its code may keep state on the host, or wait for the device.
  if (IsCapturing())
    RequireNotCapturing(absl::StrCat("the plug-in operator ", op.description->name));
  if (std::ssize(inputs) != op.description->input_count)
    throw op.Problem("it takes ", op.description->input_count, " inputs, not ", inputs.size());
  const Device device = inputs.front().device();
  for (const Tensor& input : inputs) {
    if (input.device() != device) throw op.Problem("its inputs are on different devices");
  }
  if ((op.description->devices & (device == Device::kCpu ? LOCKSTEP_CPU : LOCKSTEP_CUDA)) == 0)
    throw op.Problem("it does not run on ", NameOf(device));
  std::vector<Tensor> outputs = PluginCall(*instance_, device).Forward(inputs);
  if (!WouldRecord(inputs)) return outputs;

  for (const Tensor& input : inputs) {
    if (input.storage() == Storage::kRowSparse && input.requires_gradient())
      throw op.Problem("no gradient flows into its row-sparse input; pass its Detach()");
  }
  if (std::ranges::count(outputs, Storage::kRowSparse, &Tensor::storage) > 0)
    throw op.Problem("no gradient flows through its row-sparse output; Detach its inputs");
  std::vector<Tensor> captured;
  std::ranges::copy_if(outputs, std::back_inserter(captured), CarriesGradient);
  Record(captured, inputs,
         [instance = instance_, device, inputs, outputs](const std::vector<Tensor>& gradients) {
           std::vector<Tensor> d_outputs(outputs.size());
           auto next = gradients.begin();
           for (size_t i = 0; i < outputs.size(); ++i) {
             if (!CarriesGradient(outputs[i])) continue;
             const Tensor& values = internal::ValuesOf(outputs[i]);
             d_outputs[i] = internal::WithValues(
                 outputs[i],
                 next->defined() ? *next : Tensor::Zeros(values.shape(), values.options()));
             ++next;
           }
           return PluginCall(*instance, device).Backward(inputs, outputs, d_outputs);
         });
  return outputs;
}

}  // namespace lockstep
