#include "ops/engine/error.h"

#include <utility>

namespace lockstep {

Error::Error(absl::Status status) : status_(std::move(status)), message_(status_.message()) {}

int Error::exit_status() const { return absl::IsInvalidArgument(status_) ? 2 : 1; }

}  // namespace lockstep
