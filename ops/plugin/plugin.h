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

// Makes all of a library's operators known to this process, or throws and makes none known. Loading
// a library again does nothing.
void LoadPlugin(const std::filesystem::path& library);

// Each as "name (version)", sorted.
std::vector<std::string> LoadedOperators();

using OperatorAttributes = std::map<std::string, std::variant<int64_t, double, std::string>>;

// A loaded operator with its attributes and state, which copies share.
class CustomOperator {
 public:
  explicit CustomOperator(const std::string& name, const OperatorAttributes& attributes = {});

  // The inputs are on one device. Sparse ones, in or out, wait for it.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;

 private:
  std::shared_ptr<internal::OperatorInstance> instance_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PLUGIN_PLUGIN_H_
