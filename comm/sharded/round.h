#ifndef LOCKSTEP_COMM_SHARDED_ROUND_H_
#define LOCKSTEP_COMM_SHARDED_ROUND_H_

#include <cstdint>
#include <vector>

#include "comm/group/communicator.h"

namespace lockstep {

// Rank r's part of a tensor is its rows from cuts[r] to cuts[r + 1] - 1.
using Cuts = std::vector<int64_t>;

// The cuts that give every rank this many rows.
Cuts EvenCuts(int ranks, int64_t rows_each);

// One all-to-all, which collects the messages of all tables before it runs.
class Round {
 public:
  Round(Communicator& communicator, Device device) : communicator_(communicator), device_(device) {}

  // Sends each rank its part of `from`. Returns a tensor whose parts Run fills from each rank.
  Tensor Exchange(const Tensor& from, const Cuts& sent, const Cuts& received);
  // As Exchange, into the first rows of `to`.
  void ExchangeInto(const Tensor& to, const Tensor& from, const Cuts& sent, const Cuts& received);
  // As ExchangeInto, but this rank's own parts are neither read nor written.
  void ExchangeWithOthers(const Tensor& to, const Tensor& from, const Cuts& sent,
                          const Cuts& received);
  // As Exchange, but every rank is sent all of `mine`.
  Tensor AllGather(const Tensor& mine, const Cuts& received);
  // Single messages, which may be this rank's own. Those between two ranks match in their order,
  // and an empty one is no message.
  void Send(int peer, const Tensor& tensor);
  void Receive(int peer, const Tensor& tensor);

  void Run();

 private:
  void Pair(int peer, const Tensor& sent, const Tensor& received);

  Communicator& communicator_;
  const Device device_;
  std::vector<Message> sends_;
  std::vector<Message> receives_;
  // The parts that stay on this rank.
  std::vector<Tensor> own_sent_;
  std::vector<Tensor> own_received_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SHARDED_ROUND_H_
