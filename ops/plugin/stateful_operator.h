#ifndef LOCKSTEP_OPS_PLUGIN_STATEFUL_OPERATOR_H_
#define LOCKSTEP_OPS_PLUGIN_STATEFUL_OPERATOR_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ops/plugin/plugin.h"

namespace lockstep {

// A checkpoint's access to a CustomOperator whose calls may change its state.
class StatefulOperator {
 public:
  // Registers an operator, so that Living lists it for as long as it lives.
  static void Track(const std::shared_ptr<internal::OperatorInstance>& instance);
  // This process's stateful operators, by the names that checkpoints store, such as
  // `lookup(scale=2)`. Later operators of the same name and attributes get " #2" and so on.
  static std::map<std::string, StatefulOperator> Living();

  // Whether `name`, a name as Living gives them, means a loaded operator whose state never changes.
  static bool IsConstant(const std::string& name);

  bool can_be_saved() const;
  std::string Save() const;
  void Load(std::string_view saved) const;

 private:
  explicit StatefulOperator(std::shared_ptr<internal::OperatorInstance> instance)
      : instance_(std::move(instance)) {}

  std::shared_ptr<internal::OperatorInstance> instance_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PLUGIN_STATEFUL_OPERATOR_H_
