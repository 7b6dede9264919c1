#ifndef LOCKSTEP_COMM_COMMUNICATOR_H_
#define LOCKSTEP_COMM_COMMUNICATOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ops/engine/error.h"
#include "ops/engine/tensor.h"

namespace lockstep {

class Transport;

struct Membership {
  int rank = 0;
  int size = 1;
  // The lowest rank on this rank's host.
  int host = 0;
};

// The ranks of a job. All of them make the same calls in the same order, one thread at a time. Each
// call first compares notes, so ranks that disagree get an error and never a hang or a wrong sum.
// Tensors are dense, on either device.
class Communicator {
 public:
  // This process alone, which needs no MPI.
  Communicator();
  Communicator(Membership membership, std::unique_ptr<Transport> host_transport);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const { return membership_.rank; }
  int size() const { return membership_.size; }
  int host() const { return membership_.host; }

  // Sums in place. Every rank gets the same bits.
  void AllReduce(const Tensor& tensor);
  void Broadcast(const Tensor& tensor, int root = 0);
  // Joins the ranks' tensors along axis 0, on which they may differ.
  Tensor AllGather(const Tensor& mine);
  void Barrier();

  // Gives this rank's error to the others, whose next call throws it. Returns the error that all
  // ranks then hold: that of the lowest rank that failed. Empty if the transport itself has failed.
  std::optional<Error> ShareFailure(const Error& error);

  // GPU tensors go through pinned host memory until this is called.
  void UseGpuTransport(std::unique_ptr<Transport> transport);

 private:
  struct Call;

  std::vector<Call> Exchange(const Call& mine);
  std::vector<Call> Agree(const Call& mine);
  Error ReceiveFailure(const std::vector<Call>& calls, const Error* mine);
  template <typename Send>
  void Transfer(Device device, const Send& send);

  Membership membership_;
  std::unique_ptr<Transport> host_transport_;
  std::unique_ptr<Transport> gpu_transport_;
  std::optional<Error> shared_failure_;
  bool mid_transfer_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_COMMUNICATOR_H_
