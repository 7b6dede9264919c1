#include "tests/simulator/counts.h"

#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace lockstep::simulator {
namespace {

Counts totals;

// A launcher's processes use no device, and leave no file.
[[gnu::destructor]] void WriteCounts() {
  const char* const folder = std::getenv("LOCKSTEP_SIMULATOR_COUNTS");
  const Counts counts = CountsSoFar();
  if (folder == nullptr || counts.operations == 0) return;
  std::ofstream(absl::StrCat(folder, "/", getpid(), ".json"), std::ios::app) << absl::StrFormat(
      "{\"operations\":%d,\"waits\":%d,\"gpu_collectives\":%d,\"host_collectives\":%d}\n",
      counts.operations, counts.waits, counts.gpu_collectives, counts.host_collectives);
}

int CountedCollective(int result) {
  AddToCount(&Counts::host_collectives);
  return result;
}

}  // namespace

void AddToCount(int64_t Counts::* kind, int64_t amount) { std::atomic_ref(totals.*kind) += amount; }

Counts CountsSoFar() {
  return {std::atomic_ref(totals.operations), std::atomic_ref(totals.waits),
          std::atomic_ref(totals.gpu_collectives), std::atomic_ref(totals.host_collectives)};
}

}  // namespace lockstep::simulator

// MPI's profiling interface lets a program define these functions, and call the real ones as
// PMPI_*.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
using lockstep::simulator::CountedCollective;

int MPI_Allgatherv(const void* mine, int count, MPI_Datatype type, void* all, const int counts[],
                   const int offsets[], MPI_Datatype all_type, MPI_Comm ranks) {
  return CountedCollective(
      PMPI_Allgatherv(mine, count, type, all, counts, offsets, all_type, ranks));
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm ranks) {
  return CountedCollective(PMPI_Allreduce(in, out, count, type, op, ranks));
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm ranks) {
  return CountedCollective(PMPI_Bcast(data, count, type, root, ranks));
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status* statuses) {
  return CountedCollective(PMPI_Waitall(count, requests, statuses));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
