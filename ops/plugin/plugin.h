// Operators from shared libraries, which are trusted native code. See docs/plugins.md.

#ifndef LOCKSTEP_OPS_PLUGIN_PLUGIN_H_
#define LOCKSTEP_OPS_PLUGIN_PLUGIN_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ops/tensor/tensor.h"

namespace lockstep::internal {
struct OperatorInstance;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// Loads a plug-in and registers its operators in this process. If it throws, none is registered.
// Loading a library again does nothing.
void LoadPlugin(const std::filesystem::path& library);

// The registered plug-in operators, each as "name (version)", sorted.
std::vector<std::string> LoadedOperators();

using OperatorAttributes = std::map<std::string, std::variant<int64_t, double, std::string>>;

// A callable plug-in operator with its attributes and state. Copies share the state.
class CustomOperator {
 public:
  explicit CustomOperator(const std::string& name, const OperatorAttributes& attributes = {});

  // Applies the operator to inputs on one device. A sparse input or output makes the host wait for
  // that device.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;

 private:
  std::shared_ptr<internal::OperatorInstance> instance_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PLUGIN_PLUGIN_H_
