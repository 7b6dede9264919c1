#ifndef LOCKSTEP_COMM_GROUP_COMMUNICATOR_H_
#define LOCKSTEP_COMM_GROUP_COMMUNICATOR_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "comm/transport/message.h"
#include "comm/transport/reduction.h"
#include "comm/transport/transport.h"
#include "ops/base/error.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {
class CollectiveChecker;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// The ranks of a job. All of them make the same calls in the same order, one thread at a time. Each
// call first checks that all ranks are making it, so ranks that disagree get an error and never a
// hang or a wrong sum. Tensors are dense, on either device. No gradient flows through a call, so
// one on a tensor that the open Tape follows throws.
class Communicator {
 public:
  // This process alone, which needs no MPI.
  Communicator();
  // Rank `rank` of `size`, over transports of your own, with no MPI and no watchdog. `host` carries
  // CPU tensors, and GPU tensors too, through pinned memory, unless there is a `gpu`.
  Communicator(int rank, int size, std::unique_ptr<Transport> host,
               std::unique_ptr<Transport> gpu = nullptr);
  explicit Communicator(std::unique_ptr<internal::CollectiveChecker> checker);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const;
  int size() const;
  // The lowest rank on this rank's host. Over a transport of your own, it is 0.
  int host() const;

  // Replaces each element by its sum, maximum or minimum over the ranks. Every rank gets the same
  // bits. An element that is NaN on any rank becomes NaN.
  void AllReduce(const Tensor& tensor, Reduction reduction = Reduction::kSum);
  // Sums the ranks' tensors in rank order, and returns this rank's rows of the sum along axis 0.
  // Rank r gets the next `rows_of_each_rank[r]` rows, which may be none; all ranks pass the same
  // counts. By default the shares are equal, and the first ranks get one more row if some are left.
  Tensor ReduceScatter(const Tensor& tensor, const std::vector<int64_t>& rows_of_each_rank = {});
  // ReduceScatter that allocates nothing on the device. `sum` may be this rank's rows of `tensor`,
  // and `scratch` is a vector with room for one `sum` for each rank.
  void ReduceScatterInto(const Tensor& sum, const Tensor& tensor,
                         const std::vector<int64_t>& rows_of_each_rank, const Tensor& scratch);
  // Overwrites the tensor on every rank with that of rank `root`.
  void Broadcast(const Tensor& tensor, int root = 0);
  // Joins the ranks' tensors along axis 0, on which they may differ.
  Tensor AllGather(const Tensor& mine);
  // Sends tensors on `device` to other ranks, and fills others from them. The messages between two
  // ranks match in their order and sizes.
  void AllToAll(Device device, std::vector<Message> sends, std::vector<Message> receives);
  void Barrier();

  // The bytes of tensors that this rank has received. An all-reduce counts as a ring would move it.
  int64_t bytes_received() const { return bytes_received_; }

  internal::CollectiveChecker& checker() const { return *checker_; }

 private:
  std::unique_ptr<internal::CollectiveChecker> checker_;
  int64_t bytes_received_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GROUP_COMMUNICATOR_H_
