#ifndef LOCKSTEP_COMM_GROUP_COMMUNICATOR_H_
#define LOCKSTEP_COMM_GROUP_COMMUNICATOR_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "comm/transport/message.h"
#include "ops/base/error.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {
class CollectiveChecker;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// The ranks of a job. All of them make the same calls in the same order, one thread at a time. Each
// call first compares notes, so ranks that disagree get an error and never a hang or a wrong sum.
// Tensors are dense, on either device. No gradient flows through a call, so one on a tensor that
// the open Tape follows throws.
class Communicator {
 public:
  // This process alone, which needs no MPI.
  Communicator();
  explicit Communicator(std::unique_ptr<internal::CollectiveChecker> checker);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const;
  int size() const;
  // The lowest rank on this rank's host.
  int host() const;

  // Sums in place. Every rank gets the same bits.
  void AllReduce(const Tensor& tensor);
  void Broadcast(const Tensor& tensor, int root = 0);
  // Joins the ranks' tensors along axis 0, on which they may differ.
  Tensor AllGather(const Tensor& mine);
  // Sends tensors on `device` to other ranks, and fills others from them. The messages between two
  // ranks match in their order and sizes.
  void AllToAll(Device device, std::vector<Message> sends, std::vector<Message> receives);
  void Barrier();

  // Of tensors so far. An all-reduce counts as a ring would move it.
  int64_t bytes_received() const { return bytes_received_; }

  internal::CollectiveChecker& checker() const { return *checker_; }

 private:
  std::unique_ptr<internal::CollectiveChecker> checker_;
  int64_t bytes_received_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_COMMUNICATOR_H_
