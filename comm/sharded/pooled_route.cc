// The exchange of pooled sums. Each owner gets its entries of every bag in the global batch, and
// sends a partial sum for each bag. It later gets the bags' gradients, and works out its own rows'
// from them. No row travels, but a rank receives about one for each bag of the global batch.

#include <algorithm>
#include <utility>

#include "comm/sharded/routing_kernels.h"
#include "comm/sharded/table_route.h"
#include "ops/autograd/gradient_slot.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sparse/csr_product.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch_primitive.h"

namespace lockstep {
namespace {

// Turns an int64 vector of lengths, with one spare element at its end, into their offsets.
void LengthsToOffsets(const Tensor& lengths) {
  Fill(internal::Alias(lengths, {1}, lengths.size(0) - 1), 0);
  LaunchPrimitive(lengths.device(),
                  kernels::ExclusiveScan{lengths.data<int64_t>(), lengths.size(0)});
}

class PooledRoute final : public TableRoute {
 public:
  PooledRoute(const std::vector<Tensor>& tables, const Tensor& feature)
      : map_(internal::ShardIn(tables.front())->layout.map),
        int64_{DType::kInt64, tables.front().device()} {
    const Tensor x = internal::Unwrap(feature).whole;
    bags_ = x.size(0);
    Split(x);
    for (const Tensor& table : tables) {
      const auto is_its_linear = [&](const Tensor& other) {
        const Tensor& linear = internal::ShardIn(other)->linear;
        return linear.defined() && internal::ShardIn(linear) == internal::ShardIn(table);
      };
      if (std::ranges::none_of(tables, is_its_linear)) AddPool(table, x);
    }
  }

  const Tensor& cuts() const override { return device_cuts_; }
  int64_t bags() const override { return bags_; }

  void SendIds(const Cuts& cuts, std::span<const Header> asking, Round& round) override {
    their_bags_ = CutsFrom(asking, &Header::bags);
    their_entries_ = CutsFrom(asking, &Header::ids);
    const Tensor offsets = Tensor::Empty({their_bags_.back() + 1}, int64_);
    round.ExchangeInto(offsets, lengths_, MyBags(), their_bags_);
    owned_ = internal::MakeCsr({their_bags_.back(), map_.local_rows()}, offsets,
                               round.Exchange(split_rows_, cuts, their_entries_),
                               round.Exchange(split_values_, cuts, their_entries_));
  }

  void SendValues(Round& round) override {
    LengthsToOffsets(internal::CsrOffsets(owned_));
    for (Pool& pool : pools_) {
      const Tensor& rows = internal::LocalValues(pool.table);
      if (!pool.linear.defined()) {
        pool.parts = round.Exchange(SumRowsOfBags(owned_, rows), their_bags_, MyBags());
        continue;
      }
      const auto [scores, sums] = Factorize(owned_, internal::LocalValues(pool.linear), rows);
      pool.parts = round.Exchange(sums, their_bags_, MyBags());
      pool.score_parts = round.Exchange(scores, their_bags_, MyBags());
    }
  }

  void FinishFetching() override {
    for (Pool& pool : pools_) {
      const Tensor parts = std::exchange(pool.parts, {});
      const Tensor score_parts = std::exchange(pool.score_parts, {});
      const Tensor pairs = Tensor::Empty(pool.sums.shape(), pool.sums.options());
      LaunchLike(parts, [&]<typename T>() {
        return kernels::AddPartialSums<T>{.parts = parts.data<T>(),
                                          .part_scores = DataOrNull<T>(score_parts),
                                          .ranks = map_.ranks,
                                          .bags = bags_,
                                          .width = parts.size(1),
                                          .sums = pool.sums.data<T>(),
                                          .pairs = pairs.data<T>(),
                                          .scores = DataOrNull<T>(pool.scores)};
      });
    }
  }

  void CollectGradients() override {
    for (Pool& pool : pools_) {
      if (!pool.sums.requires_gradient()) continue;
      pool.is_reached = pool.sums.has_gradient();
      pool.d_sums = pool.sums.gradient();
      if (pool.linear.defined()) {
        pool.is_reached = pool.is_reached || pool.scores.has_gradient();
        pool.d_scores = pool.scores.gradient();
        // The owners lack the whole sums, through which the scores' gradient also flows.
        pool.d_sums = pool.d_sums + pool.d_scores.View({bags_, 1}) * pool.sums.Detach();
      }
      if (pool.is_reached && pool.trains_table) internal::SlotOf(pool.table).MarkReached();
      if (pool.is_reached && pool.trains_linear) internal::SlotOf(pool.linear).MarkReached();
    }
  }

  std::vector<int64_t> ReachedFlags() const override {
    std::vector<int64_t> flags(pools_.size());
    std::ranges::transform(pools_, flags.begin(), &Pool::is_reached);
    return flags;
  }

  void SendGradients(Round& round) override {
    for (Pool& pool : pools_) {
      if (pool.d_sums.defined()) pool.parts = round.AllGather(pool.d_sums, their_bags_);
      if (pool.d_scores.defined()) pool.score_parts = round.AllGather(pool.d_scores, their_bags_);
    }
  }

  std::vector<OwnedGradient> SumGradients(const int64_t* flags, int64_t stride) override {
    std::vector<OwnedGradient> sums;
    for (Pool& pool : pools_) {
      const int64_t* const is_reached = flags++;
      if (!pool.d_sums.defined()) continue;
      const Tensor x = EntriesOfReachedRanks(is_reached, stride);
      const Tensor d_sums = std::exchange(pool.parts, {});
      if (!pool.linear.defined()) {
        sums.push_back({internal::ShardIn(pool.table).get(), TransposeTimes(x, d_sums)});
        continue;
      }
      const std::vector<Tensor> both =
          FactorizeGradients(x, internal::LocalValues(pool.table), /*pooled=*/{},
                             std::exchange(pool.score_parts, {}), d_sums);
      if (pool.trains_linear) sums.push_back({internal::ShardIn(pool.linear).get(), both[0]});
      if (pool.trains_table) sums.push_back({internal::ShardIn(pool.table).get(), both[1]});
    }
    owned_ = {};
    return sums;
  }

 private:
  // A table, or a factorization machine's two.
  struct Pool {
    Tensor table;
    Tensor linear;
    bool trains_table = false;
    bool trains_linear = false;
    // The leaves that operators read, and their gradients.
    Tensor sums;
    Tensor scores;
    Tensor d_sums;
    Tensor d_scores;
    bool is_reached = false;
    // What the latest round received from each rank, for the sums and for the scores.
    Tensor parts;
    Tensor score_parts;
  };

  Cuts MyBags() const { return EvenCuts(static_cast<int>(map_.ranks), bags_); }

  void Split(const Tensor& x) {
    const internal::CsrPattern& pattern = *x.state().csr;
    const int64_t capacity = pattern.columns.elements();
    const auto entries = [&] { return Tensor::Empty({capacity}, {DType::kInt32, x.device()}); };
    const Tensor owners = entries();
    const Tensor local_rows = entries();
    lengths_ = Tensor::Empty({map_.ranks * bags_}, int64_);
    const kernels::CountByOwner count{.offsets = pattern.offsets.data<int64_t>(),
                                      .columns = IndicesOf(pattern.columns),
                                      .bags = bags_,
                                      .capacity = capacity,
                                      .map = map_,
                                      .owners = owners.data<int32_t>(),
                                      .local_rows = local_rows.data<int32_t>(),
                                      .lengths = lengths_.data<int64_t>()};
    Launch(x.device(), count);
    const Tensor starts = Tensor::Empty({lengths_.size(0) + 1}, int64_);
    CopyAll({&starts, 1}, {&lengths_, 1});
    LengthsToOffsets(starts);
    device_cuts_ = Tensor::Empty({map_.ranks + 1}, int64_);
    split_rows_ = entries();
    split_values_ = Tensor::Empty({capacity}, x.options());
    LaunchLike(x, [&]<typename T>() {
      return kernels::SplitByOwner<T>{count,
                                      x.state().values.data<T>(),
                                      starts.data<int64_t>(),
                                      device_cuts_.data<int64_t>(),
                                      split_rows_.data<int32_t>(),
                                      split_values_.data<T>()};
    });
  }

  void AddPool(const Tensor& table, const Tensor& x) {
    RequireAlike("a pooled table and its feature", table, x);
    Pool& pool = pools_.emplace_back(table, internal::ShardIn(table)->linear);
    pool.trains_table = table.requires_gradient();
    pool.trains_linear = pool.linear.defined() && pool.linear.requires_gradient();
    const auto leaf = [&](const Shape& shape) {
      const Tensor tensor = Tensor::Empty(shape, table.options());
      return pool.trains_table || pool.trains_linear ? tensor.RequireGradient() : tensor;
    };
    pool.sums = leaf({bags_, table.size(1)});
    if (pool.linear.defined()) {
      pool.scores = leaf({bags_});
      internal::ShardIn(pool.linear)->fetched = std::make_shared<internal::FetchedTable>();
    }
    internal::ShardIn(table)->fetched = std::make_shared<internal::FetchedTable>(
        internal::FetchedTable{.bags = x, .sums = pool.sums, .scores = pool.scores});
  }

  // A lazy optimizer must leave alone the rows that no loss used, as it would on one rank.
  Tensor EntriesOfReachedRanks(const int64_t* is_reached, int64_t stride) const {
    Tensor columns;
    for (int64_t rank = 0; rank < map_.ranks; ++rank) {
      const int64_t entries = their_entries_[rank + 1] - their_entries_[rank];
      if (is_reached[rank * stride] != 0 || entries == 0) continue;
      if (!columns.defined()) columns = internal::CsrColumns(owned_).Clone();
      Fill(internal::Alias(columns, {entries}, their_entries_[rank]), -1);
    }
    if (!columns.defined()) return owned_;
    return internal::MakeCsr(owned_.shape(), internal::CsrOffsets(owned_), columns,
                             owned_.state().values);
  }

  const ShardMap map_;
  const TensorOptions int64_;
  int64_t bags_ = 0;
  std::vector<Pool> pools_;
  // This rank's entries, sorted by owner and then by bag.
  Tensor lengths_;
  Tensor split_rows_;
  Tensor split_values_;
  Tensor device_cuts_;
  // The entries that this rank owns of all ranks' bags, and where each rank's start.
  Tensor owned_;
  Cuts their_bags_;
  Cuts their_entries_;
};

}  // namespace

std::unique_ptr<TableRoute> RoutePooled(const std::vector<Tensor>& tables, const Tensor& bags) {
  return std::make_unique<PooledRoute>(tables, bags);
}

}  // namespace lockstep
