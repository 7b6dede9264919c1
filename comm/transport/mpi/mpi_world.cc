#include "comm/transport/mpi/mpi_world.h"

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "comm/transport/mpi/mpi_check.h"

namespace lockstep {
namespace {

using mpi::Check;

MPI_Datatype MpiType(DType dtype) {
  if (IsFloating(dtype)) return dtype == DType::kFloat32 ? MPI_FLOAT : MPI_DOUBLE;
  return dtype == DType::kInt32 ? MPI_INT32_T : MPI_INT64_T;
}

MPI_Op MpiOperation(Reduction reduction) {
  switch (reduction) {
    case Reduction::kSum:
      return MPI_SUM;
    case Reduction::kMaximum:
      return MPI_MAX;
    case Reduction::kMinimum:
      return MPI_MIN;
  }
  throw BadInput("AllReduce: unknown reduction");
}

bool IsRunning() {
  int has_started = 0;
  int has_ended = 0;
  Check(MPI_Initialized(&has_started), "report its state");
  Check(MPI_Finalized(&has_ended), "report its state");
  return has_started != 0 && has_ended == 0;
}

// Starts MPI unless it is running, and returns whether it did.
bool StartMpi() {
  if (IsRunning()) return false;
  // Open MPI's defaults less `put`, whose requests wait behind data, so that TCP runs half duplex.
  setenv("OMPI_MCA_btl_tcp_flags", "send,inplace,need-ack,need-csum,hetero-rdma", /*overwrite=*/0);
  int granted = 0;
  Check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &granted), "start");
  return true;
}

std::vector<std::string> GatherHostNames(MPI_Comm ranks, int size) {
  using Name = std::array<char, MPI_MAX_PROCESSOR_NAME>;
  Name mine{};
  int length = 0;
  Check(MPI_Get_processor_name(mine.data(), &length), "give the host's name");
  std::vector<Name> all(size);
  Check(MPI_Allgather(&mine, sizeof(Name), MPI_BYTE, all.data(), sizeof(Name), MPI_BYTE, ranks),
        "gather the hosts' names");
  std::vector<std::string> names;
  names.reserve(size);
  for (const Name& name : all) names.emplace_back(name.data());
  return names;
}

class MpiTransport final : public Transport {
 public:
  MpiTransport(MPI_Comm ranks, bool owns_mpi, size_t largest_message)
      : largest_message_(largest_message), owns_mpi_(owns_mpi), ranks_(mpi::Duplicate(ranks)) {
    Check(MPI_Comm_rank(ranks_, &membership_.rank), "give the rank");
    Check(MPI_Comm_size(ranks_, &membership_.size), "count the ranks");

    MPI_Comm host = MPI_COMM_NULL;
    Check(MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host),
          "group ranks by host");
    Check(MPI_Allreduce(&membership_.rank, &membership_.host, 1, MPI_INT, MPI_MIN, host),
          "name the host");
    int neighbours = 0;
    Check(MPI_Comm_size(host, &neighbours), "count the host's ranks");
    is_on_one_host_ = neighbours == membership_.size;
    MPI_Comm_free(&host);
    membership_.host_names = GatherHostNames(ranks_, membership_.size);
  }

  // Finalizing waits for every rank. One that unwinds leaves it out, and mpirun then ends the job.
  ~MpiTransport() override {
    if (std::uncaught_exceptions() > 0) return;
    MPI_Comm_free(&ranks_);
    if (owns_mpi_) MPI_Finalize();
  }

  const Membership& membership() const { return membership_; }

  // MPI does not say which network it uses, so any is taken for the slowest.
  Interconnect link() const override {
    return is_on_one_host_ ? Interconnect::kSharedMemory : Interconnect::kTcp;
  }

  bool AllowsOtherThreads() const override {
    int level = 0;
    Check(MPI_Query_thread(&level), "report its thread level");
    return level >= MPI_THREAD_SERIALIZED;
  }

  void AllReduce(const Tensor& tensor, Reduction reduction) override {
    const int element_size = static_cast<int>(SizeOf(tensor.dtype()));
    InPieces(tensor.bytes(), tensor.byte_size(), [&](std::byte* piece, int bytes) {
      Check(MPI_Allreduce(MPI_IN_PLACE, piece, bytes / element_size, MpiType(tensor.dtype()),
                          MpiOperation(reduction), ranks_),
            "all-reduce");
    });
  }

  void Broadcast(const Tensor& tensor, int root) override {
    BroadcastBytes(tensor.bytes(), tensor.byte_size(), root);
  }

  void AllGather(const Tensor& mine, const Tensor& all,
                 const std::vector<size_t>& byte_sizes) override {
    if (all.byte_size() > largest_message_) return GatherByBroadcasts(mine, all, byte_sizes);
    std::vector<int> counts;
    std::vector<int> offsets;
    for (const size_t bytes : byte_sizes) {
      offsets.push_back(counts.empty() ? 0 : offsets.back() + counts.back());
      counts.push_back(static_cast<int>(bytes));
    }
    Check(MPI_Allgatherv(mine.bytes(), counts[membership_.rank], MPI_BYTE, all.bytes(),
                         counts.data(), offsets.data(), MPI_BYTE, ranks_),
          "all-gather");
  }

  void AllToAll(const std::vector<Message>& sends, const std::vector<Message>& receives) override {
    std::vector<MPI_Request> requests;
    const auto post = [&](const std::vector<Message>& messages, auto start) {
      for (const Message& message : messages) {
        InPieces(message.tensor.bytes(), message.tensor.byte_size(),
                 [&](std::byte* piece, int bytes) {
                   Check(start(piece, bytes, MPI_BYTE, message.peer, /*tag=*/0, ranks_,
                               &requests.emplace_back()),
                         "post a message");
                 });
      }
    };
    post(receives, MPI_Irecv);
    post(sends, MPI_Isend);
    Check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE),
          "exchange messages");
  }

 private:
  template <typename Send>
  void InPieces(std::byte* data, size_t bytes, const Send& send) const {
    for (size_t done = 0; done < bytes; done += largest_message_) {
      send(data + done, static_cast<int>(std::min(largest_message_, bytes - done)));
    }
  }

  void BroadcastBytes(std::byte* data, size_t size, int root) const {
    InPieces(data, size, [&](std::byte* piece, int bytes) {
      Check(MPI_Bcast(piece, bytes, MPI_BYTE, root, ranks_), "broadcast");
    });
  }

  void GatherByBroadcasts(const Tensor& mine, const Tensor& all,
                          const std::vector<size_t>& byte_sizes) const {
    std::byte* part = all.bytes();
    for (int root = 0; root < membership_.size; ++root) {
      if (root == membership_.rank) std::copy_n(mine.bytes(), mine.byte_size(), part);
      BroadcastBytes(part, byte_sizes[root], root);
      part += byte_sizes[root];
    }
  }

  const size_t largest_message_;
  const bool owns_mpi_;
  MPI_Comm ranks_;
  Membership membership_;
  bool is_on_one_host_ = true;
};

MpiWorld Join(MPI_Comm ranks, bool owns_mpi, size_t largest_message) {
  auto transport = std::make_unique<MpiTransport>(ranks, owns_mpi, largest_message);
  return {transport->membership(), std::move(transport)};
}

}  // namespace

MpiWorld JoinMpiWorld(size_t largest_message) {
  return Join(MPI_COMM_WORLD, StartMpi(), largest_message);
}

MpiWorld JoinMpiRanks(MpiCommunicator ranks) {
  const auto* const handle =
      std::get_if<std::conditional_t<std::is_pointer_v<MPI_Comm>, void*, int>>(&ranks);
  if (handle == nullptr) {
    throw BadInput("RunOn: the communicator is of another MPI than Lockstep's ", MpiVersion(),
                   "; build Lockstep with that MPI_HOME");
  }
  if (!IsRunning()) throw BadInput("RunOn: call it between MPI_Init and MPI_Finalize");
  const MPI_Comm given = static_cast<MPI_Comm>(*handle);  // NOLINT(misc-misplaced-const)
  if (given == MPI_COMM_NULL) throw BadInput("RunOn: the communicator is MPI_COMM_NULL");
  int joins_two_groups = 0;
  Check(MPI_Comm_test_inter(given, &joins_two_groups), "describe the communicator");
  if (joins_two_groups != 0) throw BadInput("RunOn: merge the intercommunicator first");
  return Join(given, /*owns_mpi=*/false, kLargestMpiMessage);
}

std::string MpiVersion() {
  char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  Check(MPI_Get_library_version(text, &length), "give its version");
  const std::string version = text;
  return absl::StrJoin(absl::StrSplit(version.substr(0, version.find_first_of(",\n")),
                                      absl::ByAnyChar(" \t"), absl::SkipEmpty()),
                       " ");
}

MpiFamily FamilyOfMpi() {
#ifdef OMPI_MAJOR_VERSION
  return OMPI_MAJOR_VERSION >= 5 ? MpiFamily::kOpenMpi5 : MpiFamily::kOpenMpi4;
#else
  return MpiFamily::kMpich;
#endif
}

std::filesystem::path MpirunPath() {
#ifdef LOCKSTEP_SITE_MPIRUN
  return LOCKSTEP_SITE_MPIRUN;
#else
  // Found from the loaded library, so that an installation can be moved.
  Dl_info library{};
  if (dladdr(dlsym(RTLD_DEFAULT, "MPI_Init_thread"), &library) == 0) {
    throw Failure("cannot find the MPI library's folder");
  }
  return std::filesystem::canonical(library.dli_fname).parent_path().parent_path() / "bin" /
         "mpirun";
#endif
}

}  // namespace lockstep
