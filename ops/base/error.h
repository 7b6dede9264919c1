#ifndef LOCKSTEP_OPS_BASE_ERROR_H_
#define LOCKSTEP_OPS_BASE_ERROR_H_

#include <exception>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace [[gnu::visibility("default")]] lockstep {

// The one exception that Lockstep throws. Its message names the operator and shapes, or the file
// and line, and what to do.
class Error : public std::exception {
 public:
  explicit Error(absl::Status status);

  const absl::Status& status() const { return status_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // 2 for bad usage or input, 75 for a run that a signal stopped, 1 for anything else.
  int exit_status() const;

 private:
  absl::Status status_;
  std::string message_;
};

// The caller's arguments or files are at fault.
template <typename... Parts>
Error BadInput(const Parts&... parts) {
  return Error(absl::InvalidArgumentError(absl::StrCat(parts...)));
}

// The machine, a library or the training run is at fault.
template <typename... Parts>
Error Failure(const Parts&... parts) {
  return Error(absl::InternalError(absl::StrCat(parts...)));
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_BASE_ERROR_H_
