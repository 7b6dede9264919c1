#ifndef LOCKSTEP_OPS_PLUGIN_STATEFUL_OPERATOR_H_
#define LOCKSTEP_OPS_PLUGIN_STATEFUL_OPERATOR_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ops/plugin/plugin.h"

namespace lockstep {

// A CustomOperator whose calls may change its state, as checkpoints see it.
class StatefulOperator {
 public:
  // Lists the operator in Living for as long as it lives.
  static void Track(const std::shared_ptr<internal::OperatorInstance>& instance);
  // This process's, by names such as `lookup(scale=2)`. Later ones of the same name and attributes
  // add " #2" and so on. Checkpoints store these names.
  static std::map<std::string, StatefulOperator> Living();

  // Whether the loaded operator of such a name has no state that changes.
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
