#ifndef LOCKSTEP_COMM_SPARSE_WIRE_H_
#define LOCKSTEP_COMM_SPARSE_WIRE_H_

#include <cstdint>
#include <vector>

#include "comm/group/communicator.h"

namespace lockstep {

// Collects the messages of one all-to-all. It may carry floating tensors as bfloat16.
class Wire {
 public:
  Wire(Communicator& communicator, Device device, bool bfloat16)
      : communicator_(communicator), device_(device), bfloat16_(bfloat16) {}

  Communicator& communicator() const { return communicator_; }
  int rank() const { return communicator_.rank(); }
  int ranks() const { return communicator_.size(); }

  // Send and Receive add a message to the next Flush. Both do nothing if `peer` is this rank.
  void Send(int peer, const Tensor& tensor);
  void Receive(int peer, const Tensor& tensor);
  // Exchanges the collected messages in one all-to-all. All ranks must call it.
  void Flush();

  // The values that peers receive when `tensor` is sent, after any rounding to bfloat16. The sender
  // must use these values too, or the replicas would differ.
  Tensor AsReceived(const Tensor& tensor) const;

 private:
  bool Narrows(const Tensor& tensor) const { return bfloat16_ && IsFloating(tensor.dtype()); }

  Communicator& communicator_;
  const Device device_;
  const bool bfloat16_;
  std::vector<Message> sends_;
  std::vector<Message> receives_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SPARSE_WIRE_H_
