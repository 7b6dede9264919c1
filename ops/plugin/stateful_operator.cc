#include "ops/plugin/stateful_operator.h"

#include <mutex>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "ops/plugin/plugin_call.h"

namespace lockstep {
namespace {

struct TrackedOperators {
  std::mutex mutex;
  // The operators, in the order in which they were made.
  std::vector<std::weak_ptr<internal::OperatorInstance>> instances;
};

TrackedOperators& Tracked() {
  static auto* const tracked = new TrackedOperators;
  return *tracked;
}

std::string NameWithAttributes(const internal::OperatorInstance& instance) {
  const auto format = [](std::string* out, const auto& attribute) {
    std::visit([&](const auto& value) { absl::StrAppend(out, attribute.first, "=", value); },
               attribute.second);
  };
  return absl::CEscape(absl::StrCat(instance.op.description->name, "(",
                                    absl::StrJoin(instance.given, ", ", format), ")"));
}

}  // namespace

void StatefulOperator::Track(const std::shared_ptr<internal::OperatorInstance>& instance) {
  const std::scoped_lock lock(Tracked().mutex);
  std::erase_if(Tracked().instances, [](const auto& other) { return other.expired(); });
  Tracked().instances.push_back(instance);
}

std::map<std::string, StatefulOperator> StatefulOperator::Living() {
  const std::scoped_lock lock(Tracked().mutex);
  std::map<std::string, StatefulOperator> living;
  std::map<std::string, int> counts;
  for (const auto& tracked : Tracked().instances) {
    const std::shared_ptr<internal::OperatorInstance> instance = tracked.lock();
    if (instance == nullptr) continue;
    std::string name = NameWithAttributes(*instance);
    if (const int count = ++counts[name]; count > 1) absl::StrAppend(&name, " #", count);
    living.emplace(name, StatefulOperator(instance));
  }
  return living;
}

bool StatefulOperator::IsConstant(const std::string& name) {
  const RegisteredOperator op = FindOperator(name.substr(0, name.find('(')));
  return op.description->create_state == nullptr || op.description->state_is_constant != 0;
}

bool StatefulOperator::can_be_saved() const {
  return instance_->op.description->save_state != nullptr;
}

std::string StatefulOperator::Save() const {
  return PluginCall(*instance_, Device::kCpu).SaveState();
}

void StatefulOperator::Load(std::string_view saved) const {
  PluginCall(*instance_, Device::kCpu).LoadState(saved);
}

}  // namespace lockstep
