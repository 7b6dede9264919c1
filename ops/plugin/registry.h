#ifndef LOCKSTEP_OPS_PLUGIN_REGISTRY_H_
#define LOCKSTEP_OPS_PLUGIN_REGISTRY_H_

#include <memory>
#include <string>

#include "lockstep_plugin.h"
#include "ops/base/error.h"

namespace lockstep {

struct RegisteredOperator {
  std::string library;
  // The operator's description, checked at loading. Fields that an older plug-in's header lacked
  // are zero.
  std::shared_ptr<const LockstepOperator> description;

  template <typename... Parts>
  Error Problem(const Parts&... parts) const {
    return BadInput(library, ": operator \"", description->name, "\": ", parts...);
  }
};

RegisteredOperator FindOperator(const std::string& name);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_PLUGIN_REGISTRY_H_
