#ifndef LOCKSTEP_OPS_BASE_ERROR_H_
#define LOCKSTEP_OPS_BASE_ERROR_H_

#include <exception>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace [[gnu::visibility("default")]] lockstep {

// The only exception type that Lockstep throws. Its message names the operator and shapes, or the
// file and line, and says what to do.
class Error : public std::exception {
 public:
  explicit Error(absl::Status status);

  const absl::Status& status() const { return status_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // The process's exit status for this error: 2 for bad usage or input, 75 for a run that a signal
  // stopped, and 1 for anything else.
  int exit_status() const;

 private:
  absl::Status status_;
  std::string message_;
};

// An Error for which the caller's arguments or files are at fault (exit status 2).
template <typename... Parts>
Error BadInput(const Parts&... parts) {
  return Error(absl::InvalidArgumentError(absl::StrCat(parts...)));
}

// An Error for which the machine, a library or the training run is at fault (exit status 1).
template <typename... Parts>
Error Failure(const Parts&... parts) {
  return Error(absl::InternalError(absl::StrCat(parts...)));
}

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_BASE_ERROR_H_
