#ifndef LOCKSTEP_COMM_TRANSPORT_MPI_MPI_CHECK_H_
#define LOCKSTEP_COMM_TRANSPORT_MPI_MPI_CHECK_H_

#include <mpi.h>

#include <string_view>

#include "ops/base/error.h"

namespace lockstep::mpi {

inline void Check(int result, std::string_view action) {
  if (result == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(result, text, &length);
  throw Failure("MPI failed to ", action, ": ", std::string_view(text, length));
}

// Duplicates a communicator, so that its messages stay apart, and makes the copy return errors.
inline MPI_Comm Duplicate(MPI_Comm original) {
  MPI_Comm ranks = MPI_COMM_NULL;
  Check(MPI_Comm_dup(original, &ranks), "create a communicator");
  Check(MPI_Comm_set_errhandler(ranks, MPI_ERRORS_RETURN), "set an error handler");
  return ranks;
}

}  // namespace lockstep::mpi

#endif  // LOCKSTEP_COMM_TRANSPORT_MPI_MPI_CHECK_H_
