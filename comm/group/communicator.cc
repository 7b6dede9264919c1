#include "comm/group/communicator.h"

#include <utility>

#include "comm/group/collective_checker.h"
#include "ops/random/philox.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/open_tape.h"

namespace lockstep {

using internal::CollectiveSignature;

Communicator::Communicator() : checker_(std::make_unique<internal::CollectiveChecker>()) {}

Communicator::Communicator(std::unique_ptr<internal::CollectiveChecker> checker)
    : checker_(std::move(checker)) {}

Communicator::~Communicator() = default;

int Communicator::rank() const { return checker_->membership().rank; }

int Communicator::size() const { return checker_->membership().size; }

int Communicator::host() const { return checker_->membership().host; }

void Communicator::AllReduce(const Tensor& tensor) {
  const CollectiveSignature call = CollectiveSignature::On(CollectiveSignature::kAllReduce, tensor);
  if (size() == 1) return;
  checker_->Verify(call);
  checker_->Transfer(call, tensor.device(),
                     [&](Transport& transport) { transport.AllReduce(tensor); });
  bytes_received_ += static_cast<int64_t>(2 * tensor.byte_size() * (size() - 1) / size());
}

void Communicator::Broadcast(const Tensor& tensor, int root) {
  if (root < 0 || root >= size())
    throw BadInput("Broadcast: ", size(), " ranks have no rank ", root);
  CollectiveSignature call = CollectiveSignature::On(CollectiveSignature::kBroadcast, tensor);
  call.root = root;
  if (size() == 1) return;
  checker_->Verify(call);
  checker_->Transfer(call, tensor.device(),
                     [&](Transport& transport) { transport.Broadcast(tensor, root); });
  if (rank() != root) bytes_received_ += static_cast<int64_t>(tensor.byte_size());
}

Tensor Communicator::AllGather(const Tensor& mine) {
  CollectiveSignature call = CollectiveSignature::On(CollectiveSignature::kAllGather, mine);
  call.length = mine.size(mine.shape().Axis("AllGather", 0));
  call.elements = mine.shape().Product(1, mine.rank());
  if (size() == 1) return mine.Clone();

  int64_t rows = 0;
  std::vector<size_t> byte_sizes;
  for (const CollectiveSignature& other : checker_->Verify(call)) {
    rows += other.length;
    byte_sizes.push_back(other.length * call.elements * SizeOf(mine.dtype()));
  }
  Tensor all;
  checker_->Transfer(call, mine.device(), [&](Transport& transport) {
    all = Tensor::Empty(mine.shape().With(0, rows), mine.options());
    transport.AllGather(mine, all, byte_sizes);
  });
  bytes_received_ += static_cast<int64_t>(all.byte_size() - mine.byte_size());
  return all;
}

void Communicator::AllToAll(Device device, std::vector<Message> sends,
                            std::vector<Message> receives) {
  // Each message adds a hash to its sender's balance and takes it from its receiver's, so all
  // balances cancel if the messages match.
  const auto hash_of = [&](const std::vector<Message>& messages, bool sending) {
    std::vector<int64_t> earlier(size());
    uint64_t sum = 0;
    for (const auto& [peer, tensor] : messages) {
      if (peer < 0 || peer >= size() || peer == rank())
        throw BadInput("AllToAll: rank ", rank(), " of ", size(), " has no peer ", peer);
      if (tensor.device() != device)
        throw BadInput("AllToAll: ", tensor.Describe(), " is not on ", NameOf(device));
      RequireDense("AllToAll", tensor);
      internal::RequireNoGradient("AllToAll", tensor);
      const int64_t route = int64_t{sending ? rank() : peer} * size() + (sending ? peer : rank());
      sum +=
          Philox(route, earlier[peer]++, tensor.elements() * 8 + static_cast<int>(tensor.dtype()))
              .word[0];
    }
    return static_cast<int64_t>(sum);
  };
  const CollectiveSignature call{.kind = CollectiveSignature::kAllToAll,
                                 .device = static_cast<int64_t>(device),
                                 .length = hash_of(sends, true) - hash_of(receives, false)};
  if (size() == 1) return;
  int64_t balance = 0;
  for (const CollectiveSignature& other : checker_->Verify(call)) balance += other.length;
  if (balance != 0 && checker_->compares_calls())
    throw Failure(
        "ranks disagree: in an all-to-all, what one rank sends differs in size or type from what "
        "another receives");
  const auto is_empty = [](const Message& message) { return message.tensor.elements() == 0; };
  std::erase_if(sends, is_empty);
  std::erase_if(receives, is_empty);
  checker_->Transfer(call, device,
                     [&](Transport& transport) { transport.AllToAll(sends, receives); });
  for (const Message& message : receives)
    bytes_received_ += static_cast<int64_t>(message.tensor.byte_size());
}

void Communicator::Barrier() {
  if (size() > 1) checker_->Verify({CollectiveSignature::kBarrier});
}

}  // namespace lockstep
