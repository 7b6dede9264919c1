#include "ops/base/error.h"

#include <sysexits.h>

#include <utility>

namespace lockstep {

Error::Error(absl::Status status) : status_(std::move(status)), message_(status_.message()) {}

int Error::exit_status() const {
  if (absl::IsCancelled(status_)) return EX_TEMPFAIL;
  return absl::IsInvalidArgument(status_) ? 2 : 1;
}

}  // namespace lockstep
