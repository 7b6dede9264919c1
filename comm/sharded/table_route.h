#ifndef LOCKSTEP_COMM_SHARDED_TABLE_ROUTE_H_
#define LOCKSTEP_COMM_SHARDED_TABLE_ROUTE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "comm/sharded/round.h"
#include "ops/tensor/shard.h"

namespace lockstep {

// The way that one batch's ids take to the owners of some tables, and back.
//
// The constructor and CollectGradients only queue work on the device, in memory of a size that the
// host knows, so a graph may capture them. The other methods run at each replay, in this order,
// with a round of all routes between each two.
class TableRoute {
 public:
  // What a rank tells a peer before a round: the size of its message.
  struct Header {
    int64_t ids = 0;
    int64_t bags = 0;
  };
  // One table's gradient for the rows that this rank owns.
  struct OwnedGradient {
    const internal::Shard* table;
    Tensor rows;
  };

  virtual ~TableRoute() = default;

  // An int64 [ranks + 1] on the device: where each owner's ids start.
  virtual const Tensor& cuts() const = 0;
  virtual int64_t bags() const { return 0; }
  // `asking` has each rank's header for this one.
  virtual void SendIds(const Cuts& cuts, std::span<const Header> asking, Round& round) = 0;
  virtual void SendValues(Round& round) = 0;
  virtual void FinishFetching() {}

  // Takes the gradients out of the fetched leaves, and marks the tables that they reached.
  virtual void CollectGradients() = 0;
  // Only a pooled route has these: for each of its sums, whether a gradient reached it here.
  virtual std::vector<int64_t> ReachedFlags() const { return {}; }
  virtual void SendGradients(Round& round) = 0;
  // `flags` has each rank's ReachedFlags, starting at intervals of `stride`.
  virtual std::vector<OwnedGradient> SumGradients(const int64_t* flags, int64_t stride) = 0;
};

// The route of the rows exchange, for tables that have the same features and number of rows. It
// sets their Shard::fetched. `features` may hold those of several batches, one after the other.
std::unique_ptr<TableRoute> RouteRows(const std::vector<Tensor>& tables,
                                      const std::vector<Tensor>& features);
// The same as RouteRows for the pooled exchange, whose one feature is the CSR matrix `bags`.
std::unique_ptr<TableRoute> RoutePooled(const std::vector<Tensor>& tables, const Tensor& bags);

// The cuts between messages of the sizes that `headers` give.
inline Cuts CutsFrom(std::span<const TableRoute::Header> headers,
                     int64_t TableRoute::Header::* size) {
  Cuts cuts = {0};
  for (const TableRoute::Header& header : headers) cuts.push_back(cuts.back() + header.*size);
  return cuts;
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SHARDED_TABLE_ROUTE_H_
