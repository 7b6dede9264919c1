#include "runtime/world/join.h"

#include <sys/resource.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <new>
#include <optional>
#include <system_error>
#include <utility>

#include "comm/group/collective_checker.h"
#include "comm/group/job_control.h"
#include "comm/group/watchdog.h"
#include "comm/transport/mpi/mpi_world.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

// Advice to append to an error about memory or threads running out. Empty unless `ulimit -v` is
// set.
std::string AddressLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return "";
  return absl::StrCat(". This process may use only ", limit.rlim_cur >> 20,
                      " MiB of address space: raise `ulimit -v`");
}

std::optional<Error> ErrorFrom(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    if (!absl::IsResourceExhausted(error.status())) return error;
    return Failure(error.what(),
                   ". Lower train.batch_size, for which train.accumulate can make up, or the "
                   "model's sizes; or on a GPU, turn train.keep_data_on_gpu and train.replay off",
                   AddressLimit());
  } catch (const std::bad_alloc&) {
    return Failure("out of memory", AddressLimit());
  } catch (const std::system_error& error) {
    // std::thread throws this code when it cannot start a thread.
    const bool ran_out = error.code() == std::errc::resource_unavailable_try_again;
    return Failure(error.what(), ran_out ? AddressLimit() : "");
  } catch (const std::exception& error) {
    return Failure(error.what());
  } catch (...) {
    return Failure("the program threw something that is not a std::exception");
  }
}

void Print(const Error& error) { std::cerr << absl::StrCat("lockstep: ", error.what(), "\n"); }

// MPI_Init succeeds with a world of one when it cannot reach the scheduler, and then every task
// would train a copy of its own in silence.
Error SeparateTasks(const TaskLaunch& launch) {
  return BadInput(
      launch.claim, " says that this job has ", launch.tasks,
      " tasks, but MPI sees this process alone. Start it with `srun --mpi=pmix` or with "
      "mpirun; or, from a batch script, let lockstep start the ranks with -n ",
      launch.tasks);
}

std::unique_ptr<Communicator> StartMpiUnder(Watchdog& watchdog) {
  const Watchdog::Wait wait(&watchdog, [] { return "MPI's start-up"; });
  MpiWorld mpi = JoinMpiWorld();
  watchdog.Connect(mpi.membership.rank, mpi.membership.host_names, OpenMpiHeartbeats());
  return std::make_unique<Communicator>(std::make_unique<internal::CollectiveChecker>(
      mpi.membership, std::move(mpi.transport), &watchdog));
}

// Runs `program`, and returns the error that any rank threw. `if_unshared` is called with an error
// that could not be sent to the other ranks, which may then wait for ever.
std::optional<Error> ErrorOfAnyRank(Communicator& communicator,
                                    const std::function<void()>& program,
                                    void (*if_unshared)(const Error&)) {
  const std::optional<Error> error = ErrorFrom([&] {
    program();
    // The barrier lets a rank that has finished still learn of another's failure.
    communicator.Barrier();
  });
  if (!error.has_value()) return std::nullopt;
  std::optional<Error> shared = ShareFailure(communicator, *error);
  if (!shared.has_value()) {
    if_unshared(
        Failure(error->what(), " (on ", NameOfRank(communicator, communicator.rank()), ")"));
  }
  return shared;
}

int RunTogether(Communicator& communicator, const std::function<void()>& program) {
  const std::optional<Error> error = ErrorOfAnyRank(communicator, program, [](const Error& own) {
    // MPI_Finalize would wait for ranks that are stuck. Exiting without it makes mpirun end them.
    Print(own);
    std::_Exit(1);
  });
  if (!error.has_value()) return 0;
  if (communicator.rank() == 0) Print(*error);
  return error->exit_status();
}

}  // namespace

int ExitStatusOf(const std::function<void()>& action) {
  const std::optional<Error> error = ErrorFrom(action);
  if (!error.has_value()) return 0;
  Print(*error);
  return error->exit_status();
}

int RunAlone(const std::function<void(Communicator&)>& program,
             std::optional<double> timeout_seconds) {
  Communicator alone;
  return ExitStatusOf([&] {
    // A lone process has no peer to wait for, but its GPU may hang.
    const Watchdog watchdog(TimeoutSeconds(timeout_seconds), "rank 0");
    program(alone);
  });
}

void RunAsGuest(MpiCommunicator ranks, const std::function<void(Communicator&)>& program) {
  std::optional<Error> error;
  {
    MpiWorld mpi = JoinMpiRanks(ranks);
    Communicator communicator(
        std::make_unique<internal::CollectiveChecker>(mpi.membership, std::move(mpi.transport)));
    error = ErrorOfAnyRank(
        communicator, [&] { program(communicator); },
        [](const Error& own) { throw Error(absl::AbortedError(own.what())); });
  }
  if (error.has_value()) throw Error(*error);
}

int JoinAndRun(std::optional<double> timeout_seconds,
               const std::function<void(Communicator&)>& program) {
  const TaskLaunch launch = DetectLaunch();
  if (!launch.offers_mpi) {
    return launch.tasks > 1 ? ExitStatusOf([&] { throw SeparateTasks(launch); })
                            : RunAlone(program, timeout_seconds);
  }
  int status = 0;
  const int failure = ExitStatusOf([&] {
    Watchdog watchdog(TimeoutSeconds(timeout_seconds),
                      absl::StrCat("rank ", launch.rank, " on host ", HostName()));
    std::unique_ptr<Communicator> communicator = StartMpiUnder(watchdog);
    status = RunTogether(*communicator, [&] {
      if (communicator->size() == 1 && launch.tasks > 1) throw SeparateTasks(launch);
      program(*communicator);
    });
    const Watchdog::Wait wait(&watchdog, [] { return "the job's shutdown"; });
    watchdog.Disconnect();
    communicator = nullptr;
  });
  return failure != 0 ? failure : status;
}

}  // namespace lockstep
