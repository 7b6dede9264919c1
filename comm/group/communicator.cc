#include "comm/group/communicator.h"

#include <type_traits>
#include <utility>

#include "absl/strings/str_join.h"
#include "comm/group/collective_checker.h"
#include "comm/group/reduction_kernels.h"
#include "ops/random/philox.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/open_tape.h"

namespace lockstep {
namespace {

using internal::CollectiveSignature;

// MPI and NCCL leave the maximum of NaN and a number, or of -0 and +0, to the order of operands.
// So floats travel as integers that compare alike, with NaN beyond every number.
void AllReduceAsKeys(Transport& transport, const Tensor& floats, Reduction reduction) {
  const auto reduce = [&]<typename Key>(DType key_type) {
    const Tensor keys = Tensor::Empty(floats.shape(), {key_type, floats.device()});
    const auto convert = [&](const Tensor& in, const Tensor& out, bool to_keys) {
      Launch(floats.device(),
             kernels::OrderedKeys<Key>{BitsOf<Key>(in), BitsOf<Key>(out), floats.elements(),
                                       to_keys, reduction == Reduction::kMinimum});
    };
    convert(floats, keys, /*to_keys=*/true);
    transport.AllReduce(keys, reduction);
    convert(keys, floats, /*to_keys=*/false);
  };
  if (floats.dtype() == DType::kFloat32) return reduce.operator()<int32_t>(DType::kInt32);
  reduce.operator()<int64_t>(DType::kInt64);
}

// The rows that each rank gets in a reduce-scatter: the `given` counts, checked, or equal shares.
std::vector<int64_t> ScatteredRows(const Shape& shape, int ranks, std::vector<int64_t> given) {
  const int64_t rows = shape[shape.Axis("ReduceScatter", 0)];
  if (given.empty()) {
    for (int rank = 0; rank < ranks; ++rank)
      given.push_back(rows / ranks + (rank < rows % ranks ? 1 : 0));
  }
  int64_t left = rows;
  for (const int64_t count : given) left = count < 0 || left < 0 ? -1 : left - count;
  if (std::ssize(given) != ranks || left != 0) {
    throw BadInput("ReduceScatter: the row counts [", absl::StrJoin(given, ", "),
                   "] must share out the ", rows, " rows of ", shape, " among ", ranks, " ranks");
  }
  return given;
}

// Sums `terms` over axis 0 in a fixed order.
void SumTermsInto(const Tensor& sum, const Tensor& terms) {
  WithAnyType(sum.dtype(), [&]<typename T>() {
    using Word = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                    std::type_identity<T>>::type;
    Launch(sum.device(), kernels::SumInOrder<Word>{BitsOf<Word>(terms), terms.size(0),
                                                   sum.elements(), BitsOf<Word>(sum)});
  });
}

}  // namespace

Communicator::Communicator() : checker_(std::make_unique<internal::CollectiveChecker>()) {}

Communicator::Communicator(std::unique_ptr<internal::CollectiveChecker> checker)
    : checker_(std::move(checker)) {}

Communicator::Communicator(int rank, int size, std::unique_ptr<Transport> host,
                           std::unique_ptr<Transport> gpu) {
  if (rank < 0 || rank >= size)
    throw BadInput("Communicator: ", size, " ranks have no rank ", rank);
  if (host == nullptr) throw BadInput("Communicator: the transport for CPU tensors is null");
  checker_ = std::make_unique<internal::CollectiveChecker>(Membership{rank, size}, std::move(host));
  if (gpu != nullptr) checker_->UseGpuTransport(std::move(gpu));
}

Communicator::~Communicator() = default;

int Communicator::rank() const { return checker_->membership().rank; }

int Communicator::size() const { return checker_->membership().size; }

int Communicator::host() const { return checker_->membership().host; }

void Communicator::AllReduce(const Tensor& tensor, Reduction reduction) {
  CollectiveSignature call = CollectiveSignature::On(CollectiveSignature::kAllReduce, tensor);
  call.argument = static_cast<int64_t>(reduction);
  if (size() == 1) return;
  checker_->Verify(call);
  checker_->Transfer(call, tensor.device(), [&](Transport& transport) {
    if (reduction != Reduction::kSum && IsFloating(tensor.dtype()))
      return AllReduceAsKeys(transport, tensor, reduction);
    transport.AllReduce(tensor, reduction);
  });
  bytes_received_ += static_cast<int64_t>(2 * tensor.byte_size() * (size() - 1) / size());
}

Tensor Communicator::ReduceScatter(const Tensor& tensor,
                                   const std::vector<int64_t>& rows_of_each_rank) {
  const std::vector<int64_t> rows = ScatteredRows(tensor.shape(), size(), rows_of_each_rank);
  const Tensor sum = Tensor::Empty(tensor.shape().With(0, rows[rank()]), tensor.options());
  ReduceScatterInto(sum, tensor, rows, Tensor::Empty({size() * sum.elements()}, sum.options()));
  return sum;
}

// Each rank sends every other its rows, and sums what it receives. That moves as many bytes as a
// ring does, and gives the same bits on every transport.
void Communicator::ReduceScatterInto(const Tensor& sum, const Tensor& tensor,
                                     const std::vector<int64_t>& rows_of_each_rank,
                                     const Tensor& scratch) {
  CollectiveSignature call = CollectiveSignature::On(CollectiveSignature::kReduceScatter, tensor);
  const std::vector<int64_t> rows = ScatteredRows(tensor.shape(), size(), rows_of_each_rank);
  const Shape own = tensor.shape().With(0, rows[rank()]);
  RequireAlike("ReduceScatterInto", sum, tensor);
  RequireAlike("ReduceScatterInto", scratch, tensor);
  if (sum.shape() != own)
    throw BadInput("ReduceScatterInto: the sum has shape ", sum.shape(), ", not ", own);
  const Tensor terms = scratch.View({size(), own.elements()});
  if (size() == 1) return sum.CopyFrom(tensor);
  for (int peer = 0; peer < size(); ++peer) call.argument += Philox(peer, 0, rows[peer]).word[0];
  checker_->Verify(call);

  checker_->Transfer(call, tensor.device(), [&](Transport& transport) {
    std::vector<Message> sends;
    std::vector<Message> receives;
    int64_t offset = 0;
    for (int peer = 0; peer < size(); ++peer) {
      const Tensor share = tensor.View(own.With(0, rows[peer]), offset);
      const Tensor term = terms.View(own, peer * own.elements());
      offset += share.elements();
      if (peer == rank()) {
        term.CopyFrom(share);
        continue;
      }
      if (share.elements() > 0) sends.push_back({peer, share});
      if (term.elements() > 0) receives.push_back({peer, term});
    }
    transport.AllToAll(sends, receives);
    SumTermsInto(sum, terms);
  });
  bytes_received_ += static_cast<int64_t>(sum.byte_size()) * (size() - 1);
}

void Communicator::Broadcast(const Tensor& tensor, int root) {
  if (root < 0 || root >= size())
    throw BadInput("Broadcast: ", size(), " ranks have no rank ", root);
  CollectiveSignature call = CollectiveSignature::On(CollectiveSignature::kBroadcast, tensor);
  call.argument = root;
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
  for (const int64_t length : checker_->VerifyAndGatherLengths(call)) {
    rows += length;
    byte_sizes.push_back(length * call.elements * SizeOf(mine.dtype()));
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
  if (checker_->Verify(call).total_length != 0 && checker_->compares_calls())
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
