// The exchange of rows. A rank asks the owners for the distinct rows of its batch, computes on that
// small table, and returns a merged gradient for each row. What it receives does not grow with the
// number of ranks.

#include <utility>

#include "comm/sharded/route.h"
#include "comm/sharded/routing_kernels.h"
#include "ops/autograd/gradient_slot.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"
#include "ops/tensor/trained_parameters.h"

namespace lockstep {
namespace {

// A feature's ids, of which only the first `count` are in use.
struct IdList {
  Tensor ids;
  Count count;
};

IdList IdsOfFeature(const Tensor& feature) {
  const auto [whole, count] = internal::Unwrap(feature);
  if (whole.storage() == Storage::kDense) {
    // Padding counts rows, which are single ids only in a vector. Others refuse to be padded.
    const int64_t capacity = (whole.rank() == 1 ? whole : feature).elements();
    return {whole, {capacity, DataOrNull<int64_t>(count)}};
  }
  const internal::CsrPattern& pattern = *whole.state().csr;
  return {pattern.columns,
          {pattern.columns.elements(), pattern.offsets.data<int64_t>() + whole.size(0)}};
}

class RowRoute final : public Route {
 public:
  RowRoute(const std::vector<Tensor>& tables, const std::vector<Tensor>& features)
      : map_(internal::ShardIn(tables.front())->layout.map),
        int64_{DType::kInt64, tables.front().device()} {
    const std::shared_ptr<const internal::FetchedIds> ids = MergeIds(features);
    for (const Tensor& table : tables) {
      const Tensor rows = Tensor::Empty({local_rows_.size(0), table.size(1)}, table.options())
                              .RequireGradient(Storage::kRowSparse);
      // A parameter that the trainer does not know of is frozen.
      if (!table.requires_gradient()) internal::MarkAsParameter(rows);
      internal::ShardIn(table)->fetched = std::make_shared<internal::FetchedTable>(ids, rows);
      tables_.push_back({table, rows});
    }
  }

  const Tensor& cuts() const override { return device_cuts_; }

  void SendIds(const Cuts& cuts, std::span<const Header> asking, Round& round) override {
    mine_ = cuts;
    theirs_ = CutsFrom(asking, &Header::ids);
    asked_ = round.Exchange(local_rows_, mine_, theirs_);
  }

  void SendValues(Round& round) override {
    const Tensor asked = std::exchange(asked_, {});
    for (const Table& table : tables_) {
      round.ExchangeInto(table.rows, Lookup(internal::LocalValues(table.whole), asked), theirs_,
                         mine_);
    }
  }

  void CollectGradients() override {
    for (Table& table : tables_) {
      if (!table.whole.requires_gradient()) continue;
      table.gradient = Tensor::Empty(table.rows.shape(), table.rows.options());
      table.touched = Tensor::Empty(local_rows_.shape(), int64_);
      Fill(table.touched, -1);
      if (!internal::SlotOf(table.rows).reached()) continue;
      internal::SlotOf(table.whole).MarkReached();
      const Tensor sparse = table.rows.gradient();
      const internal::RowSet& slots = *sparse.state().rows;
      LaunchLike(sparse, [&]<typename T>() {
        return kernels::PlaceGradientRows<T>{.slots = slots.ids.data<int64_t>(),
                                             .count = CountOf(slots),
                                             .values = sparse.state().values.data<T>(),
                                             .width = sparse.size(1),
                                             .local_rows = local_rows_.data<int64_t>(),
                                             .placed = table.gradient.data<T>(),
                                             .touched = table.touched.data<int64_t>()};
      });
      table.rows.ClearGradient();
    }
  }

  void SendGradients(Round& round) override {
    for (const Table& table : tables_) {
      if (!table.gradient.defined()) continue;
      returned_.push_back({internal::ShardIn(table.whole).get(),
                           round.Exchange(table.touched, mine_, theirs_),
                           round.Exchange(table.gradient, mine_, theirs_)});
    }
  }

  std::vector<OwnedGradient> SumGradients(const int64_t* /*flags*/, int64_t /*stride*/) override {
    const int64_t limit = map_.local_rows();
    std::vector<OwnedGradient> sums;
    for (const auto& [table, touched, values] : std::exchange(returned_, {}))
      sums.push_back({table, SumGroups(GroupIds(touched, touched.size(0), limit), values, limit)});
    return sums;
  }

 private:
  struct Table {
    Tensor whole;
    Tensor rows;
    // For each fetched row: its gradient, and its local row, or -1 if the loss did not use it. Both
    // are undefined for a frozen table.
    Tensor gradient;
    Tensor touched;
  };
  struct Returned {
    const internal::Shard* table;
    Tensor touched;
    Tensor values;
  };

  std::shared_ptr<const internal::FetchedIds> MergeIds(const std::vector<Tensor>& features) {
    const Device device = int64_.device;
    int64_t capacity = 0;
    for (const Tensor& feature : features) capacity += IdsOfFeature(feature).count.capacity;
    const Tensor keys = Tensor::Empty({capacity}, int64_);
    const Tensor slots = Tensor::Empty({capacity}, int64_);
    const auto fetched = std::make_shared<internal::FetchedIds>();
    for (int64_t first = 0; const Tensor& feature : features) {
      const auto [ids, count] = IdsOfFeature(feature);
      Launch(device, kernels::KeysOfIds{IndicesOf(ids), count, map_, keys.data<int64_t>() + first,
                                        ReportAs("Lookup: id", device)});
      fetched->features.push_back({ids, internal::Alias(slots, {count.capacity}, first)});
      first += count.capacity;
    }

    const internal::IdGroups groups = GroupIds(keys, capacity, map_.ranks * map_.local_rows());
    fetched->keys = groups.rows->ids;
    fetched->count = groups.rows->count;
    local_rows_ = Tensor::Empty(fetched->keys.shape(), int64_);
    device_cuts_ = Tensor::Empty({map_.ranks + 1}, int64_);
    Launch(device, kernels::DescribeGroups{.keys = fetched->keys.data<int64_t>(),
                                           .groups = CountOf(*groups.rows),
                                           .starts = groups.starts.data<int64_t>(),
                                           .members = groups.members.data<int64_t>(),
                                           .member_capacity = capacity,
                                           .map = map_,
                                           .slots = slots.data<int64_t>(),
                                           .local_rows = local_rows_.data<int64_t>(),
                                           .cuts = device_cuts_.data<int64_t>()});
    return fetched;
  }

  const ShardMap map_;
  const TensorOptions int64_;
  std::vector<Table> tables_;
  // The distinct ids as their owners number them, sorted by owner.
  Tensor local_rows_;
  Tensor device_cuts_;
  // The cuts of the rows that this rank asks for, and of those that it is asked for.
  Cuts mine_;
  Cuts theirs_;
  Tensor asked_;
  std::vector<Returned> returned_;
};

}  // namespace

std::unique_ptr<Route> RouteRows(const std::vector<Tensor>& tables,
                                 const std::vector<Tensor>& features) {
  return std::make_unique<RowRoute>(tables, features);
}

}  // namespace lockstep
