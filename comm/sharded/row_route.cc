// The exchange of rows. A rank asks the owners for the distinct rows of its batch, computes on that
// small table, and returns a merged gradient for each row. What it receives does not grow with the
// number of ranks.

#include <algorithm>
#include <span>
#include <utility>

#include "comm/sharded/routing_kernels.h"
#include "comm/sharded/table_route.h"
#include "ops/autograd/gradient_slot.h"
#include "ops/sparse/csr_product.h"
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

using internal::ViewOfRows;

class RowRoute final : public TableRoute {
 public:
  RowRoute(const std::vector<Tensor>& tables, const std::vector<Tensor>& features)
      : map_(internal::ShardIn(tables.front())->layout.map),
        rank_(internal::ShardIn(tables.front())->layout.rank),
        int64_{DType::kInt64, tables.front().device()} {
    const std::shared_ptr<const internal::FetchedIds> ids =
        MergeIds(features, internal::ShardIn(tables.front())->feature_rows);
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
    const Range own = OwnPart(theirs_);
    for (const Table& table : tables_) {
      const Tensor& local = internal::LocalValues(table.whole);
      const auto look_up = [&](Range part, const Tensor& rows) {
        if (part.size() > 0) LookUpInto(rows, local, ViewOfRows(asked, part), part.size());
      };
      const Tensor sent = Tensor::Empty(local.shape().With(0, asked.size(0)), local.options());
      for (const Range others : {Range{0, own.begin}, Range{own.end, asked.size(0)}})
        look_up(others, ViewOfRows(sent, others));
      look_up(own, ViewOfRows(table.rows, OwnPart(mine_)));
      round.ExchangeWithOthers(table.rows, sent, theirs_, mine_);
    }
  }

  void CollectGradients() override {
    for (Table& table : tables_) {
      if (!table.whole.requires_gradient()) continue;
      const Tensor sparse =
          internal::SlotOf(table.rows).reached() ? table.rows.gradient() : Tensor();
      if (sparse.defined()) internal::SlotOf(table.whole).MarkReached();
      table.rows.ClearGradient();
      // Most losses use every row that was fetched, which a CPU can tell without waiting.
      if (sparse.defined() && int64_.device == Device::kCpu &&
          sparse.state().rows->count.item() == row_count_.item()) {
        table.gradient = sparse.state().values;
        table.touched = local_rows_;
        continue;
      }
      table.gradient = Tensor::Empty(table.rows.shape(), table.rows.options());
      table.touched = Tensor::Empty(local_rows_.shape(), int64_);
      Fill(table.touched, -1);
      if (!sparse.defined()) continue;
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
    }
  }

  void SendGradients(Round& round) override {
    for (const Table& table : tables_) {
      if (!table.gradient.defined()) continue;
      const Tensor received =
          Tensor::Empty(table.rows.shape().With(0, theirs_.back()), table.rows.options());
      round.ExchangeWithOthers(received, table.gradient, mine_, theirs_);
      returned_.push_back({internal::ShardIn(table.whole).get(),
                           round.Exchange(table.touched, mine_, theirs_),
                           {received, ViewOfRows(table.gradient, OwnPart(mine_)), theirs_[rank_]}});
    }
  }

  std::vector<OwnedGradient> SumGradients(const int64_t* /*flags*/, int64_t /*stride*/) override {
    const int64_t limit = map_.local_rows();
    std::vector<OwnedGradient> sums;
    for (const auto& [table, touched, values] : std::exchange(returned_, {})) {
      // Each rank's rows ascend unless some are marked as unused, and merging beats sorting.
      const bool ascends =
          int64_.device == Device::kCpu &&
          std::ranges::count(std::span(touched.data<int64_t>(), touched.size(0)), -1) == 0;
      const internal::IdGroups groups =
          GroupIds(touched, touched.size(0), limit, ascends ? static_cast<int>(map_.ranks) : 0);
      const Tensor rows = Tensor::Empty(values.rows.shape().With(0, groups.rows->capacity()),
                                        values.rows.options());
      SumGroupsInto(rows, groups, values);
      sums.push_back({table, internal::MakeRowSparse({limit, rows.size(1)}, groups.rows, rows)});
    }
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
    PatchedRows values;
  };

  Range OwnPart(const Cuts& cuts) const { return {cuts[rank_], cuts[rank_ + 1]}; }

  std::shared_ptr<const internal::FetchedIds> MergeIds(const std::vector<Tensor>& features,
                                                       const std::vector<Range>& rows) {
    const Device device = int64_.device;
    int64_t capacity = 0;
    for (const Tensor& feature : features) capacity += IdsOfFeature(feature).count.capacity;
    const Tensor keys = Tensor::Empty({capacity}, int64_);
    const Tensor slots = Tensor::Empty({capacity}, int64_);
    const auto fetched = std::make_shared<internal::FetchedIds>();
    for (int64_t i = 0, first = 0; i < std::ssize(features); ++i) {
      const auto [ids, count] = IdsOfFeature(features[i]);
      const Range range = rows[i % rows.size()];
      Launch(device,
             kernels::KeysOfIds{IndicesOf(ids), count, range.begin, range.size(), map_,
                                keys.data<int64_t>() + first, ReportAs("Lookup: id", device)});
      fetched->features.push_back({ids, internal::Alias(slots, {count.capacity}, first)});
      first += count.capacity;
    }

    const internal::IdGroups groups = GroupIds(keys, capacity, map_.ranks * map_.local_rows());
    fetched->keys = groups.rows->ids;
    fetched->count = row_count_ = groups.rows->count;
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
  const int rank_;
  const TensorOptions int64_;
  std::vector<Table> tables_;
  // The distinct ids as their owners number them, sorted by owner.
  Tensor local_rows_;
  Tensor row_count_;
  Tensor device_cuts_;
  // The cuts of the rows that this rank asks for, and of those that it is asked for.
  Cuts mine_;
  Cuts theirs_;
  Tensor asked_;
  std::vector<Returned> returned_;
};

}  // namespace

std::unique_ptr<TableRoute> RouteRows(const std::vector<Tensor>& tables,
                                      const std::vector<Tensor>& features) {
  return std::make_unique<RowRoute>(tables, features);
}

}  // namespace lockstep
