#include "comm/sharded/table_exchange.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "comm/group/job_control.h"
#include "comm/sharded/table_route.h"
#include "ops/device/graph.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

Tensor FeatureOfTable(const Tensor& table, size_t number, TableExchange::FeatureSource features) {
  const std::string& name = internal::ShardIn(table)->features[number];
  const int64_t rows = internal::ShardIn(table)->feature_rows[number].size();
  const Tensor feature = features(name);
  const auto problem = [&](const auto&... parts) {
    return BadInput("the table \"", internal::ShardIn(table)->name,
                    "\" is indexed by the feature \"", name, "\", which ", parts...);
  };
  if (!feature.defined()) throw problem("the batch lacks");
  const Tensor whole = internal::Unwrap(feature).whole;
  const bool holds_ids = whole.storage() == Storage::kCsr
                             ? whole.size(1) == rows
                             : whole.storage() == Storage::kDense && !IsFloating(whole.dtype());
  if (!holds_ids || whole.device() != table.device()) {
    throw problem("must be integer ids or a CSR matrix of ", rows, " columns on ",
                  NameOf(table.device()), ", not ", whole.Describe());
  }
  return feature;
}

// The cuts of all routes, with one wait for the device.
std::vector<Cuts> ReadCuts(const TableExchange::Routes& routes) {
  const Tensor& first = routes.front()->cuts();
  const int64_t size = first.size(0);
  const Tensor all = Tensor::Empty({std::ssize(routes) * size}, first.options());
  std::vector<Tensor> to;
  std::vector<Tensor> from;
  for (const auto& route : routes) {
    to.push_back(all.View({size}, std::ssize(to) * size));
    from.push_back(route->cuts());
  }
  CopyAll(to, from);
  const std::vector<int64_t> numbers = all.ToVector<int64_t>();
  std::vector<Cuts> cuts;
  for (auto at = numbers.begin(); at != numbers.end(); at += size) cuts.emplace_back(at, at + size);
  return cuts;
}

// For each route, what each rank is about to send this one.
std::vector<std::vector<TableRoute::Header>> ExchangeHeaders(Communicator& communicator,
                                                             const TableExchange::Routes& routes,
                                                             const std::vector<Cuts>& cuts) {
  const int ranks = communicator.size();
  const Tensor sent = Tensor::Empty({ranks, std::ssize(routes), 2}, {DType::kInt64});
  TableRoute::Header* header = BitsOf<TableRoute::Header>(sent);
  for (int peer = 0; peer < ranks; ++peer) {
    for (size_t i = 0; i < routes.size(); ++i)
      *header++ = {cuts[i][peer + 1] - cuts[i][peer], routes[i]->bags()};
  }
  Round round(communicator, Device::kCpu);
  const Tensor received = round.Exchange(sent, EvenCuts(ranks, 1), EvenCuts(ranks, 1));
  round.Run();
  std::vector<std::vector<TableRoute::Header>> asking(routes.size());
  header = BitsOf<TableRoute::Header>(received);
  for (int peer = 0; peer < ranks; ++peer) {
    for (std::vector<TableRoute::Header>& of_route : asking) of_route.push_back(*header++);
  }
  return asking;
}

}  // namespace

TableExchange::TableExchange(Communicator& communicator, const std::vector<Tensor>& tables,
                             const std::function<bool(const std::string&)>& pools)
    : communicator_(communicator) {
  for (const Tensor& table : tables) {
    const std::shared_ptr<internal::Shard>& shard = internal::ShardIn(table);
    if (!shard) continue;
    device_ = table.device();
    const bool is_pooled = shard->may_pool && shard->local.size(0) <= INT32_MAX && pools &&
                           pools(shard->features.front());
    const auto group = std::ranges::find_if(groups_, [&](const Group& one) {
      return one.is_pooled == is_pooled && one.tables[0].size(0) == table.size(0) &&
             internal::ShardIn(one.tables[0])->features == shard->features &&
             internal::ShardIn(one.tables[0])->feature_rows == shard->feature_rows;
    });
    (group == groups_.end() ? groups_.emplace_back(Group{{}, is_pooled}) : *group)
        .tables.push_back(table);
  }
}

int64_t TableExchange::CountTables(bool pooled) const {
  int64_t count = 0;
  for (const Group& group : groups_)
    count += group.is_pooled == pooled ? std::ssize(group.tables) : 0;
  return count;
}

TableExchange::Fetch::Fetch(TableExchange& exchange, FeatureSource features)
    : Fetch(exchange, 1,
            [&](int64_t /*batch*/, const std::string& name) { return features(name); }) {}

TableExchange::Fetch::Fetch(TableExchange& exchange, int64_t batches,
                            absl::FunctionRef<Tensor(int64_t, const std::string&)> features)
    : exchange_(exchange), routes_(std::make_shared<Routes>()) {
  if (exchange.empty()) return;
  absl::Cleanup release = [&] { exchange.Release(); };
  for (const Group& group : exchange.groups_) {
    const Tensor& first = group.tables.front();
    std::vector<Tensor> ids;
    for (int64_t batch = 0; batch < batches; ++batch) {
      const auto of_batch = [&](const std::string& name) { return features(batch, name); };
      for (size_t i = 0; i < internal::ShardIn(first)->features.size(); ++i)
        ids.push_back(FeatureOfTable(first, i, of_batch));
    }
    routes_->push_back(RouteOf(group, ids));
  }
  GraphBreak([&exchange, routes = routes_] { exchange.FetchValues(*routes); });
  std::move(release).Cancel();
}

TableExchange::Fetch::~Fetch() { exchange_.Release(); }

std::function<void()> TableExchange::Fetch::CollectGradients() {
  for (const auto& route : *routes_) route->CollectGradients();
  return [&exchange = exchange_, routes = routes_] { exchange.ReturnGradients(*routes); };
}

std::unique_ptr<TableRoute> TableExchange::RouteOf(const Group& group,
                                                   const std::vector<Tensor>& ids) {
  if (!group.is_pooled) return RouteRows(group.tables, ids);
  if (ids.front().storage() == Storage::kCsr) return RoutePooled(group.tables, ids.front());
  throw BadInput("the table \"", internal::ShardIn(group.tables.front())->name,
                 "\" is declared as pooled, so its feature must be a CSR matrix");
}

void TableExchange::FetchValues(const Routes& routes) {
  const std::vector<Cuts> cuts = ReadCuts(routes);
  const auto asking = ExchangeHeaders(communicator_, routes, cuts);
  // The headers determine every message that follows.
  WithoutComparing(communicator_, [&] {
    Round ids(communicator_, device_);
    for (size_t i = 0; i < routes.size(); ++i) routes[i]->SendIds(cuts[i], asking[i], ids);
    ids.Run();
    Round values(communicator_, device_);
    for (const auto& route : routes) route->SendValues(values);
    values.Run();
  });
  for (const auto& route : routes) route->FinishFetching();
}

void TableExchange::ReturnGradients(const Routes& routes) {
  if (routes.empty()) return;
  std::vector<int64_t> mine;
  for (const auto& route : routes) std::ranges::copy(route->ReachedFlags(), back_inserter(mine));
  const int64_t stride = std::ssize(mine);
  Round flag_round(communicator_, Device::kCpu);
  const Tensor flags = flag_round.AllGather(Tensor::FromVector(std::move(mine)),
                                            EvenCuts(communicator_.size(), stride));
  if (stride > 0) flag_round.Run();

  Round round(communicator_, device_);
  for (const auto& route : routes) route->SendGradients(round);
  round.Run();
  const int64_t* next = flags.data<int64_t>();
  for (const auto& route : routes) {
    for (auto& [table, rows] : route->SumGradients(next, stride))
      gradients_[table].push_back(std::move(rows));
    next += route->ReachedFlags().size();
  }
}

Tensor TableExchange::TakeGradient(const Tensor& table) {
  const internal::Shard& shard = *internal::ShardIn(table);
  const std::vector<Tensor> terms = std::exchange(gradients_[&shard], {});
  if (terms.empty()) return WithNoRows(shard.local.shape(), shard.local.options());
  return terms.size() == 1 ? terms.front() : SumRowSparse(terms);
}

void TableExchange::Release() const {
  for (const Group& group : groups_) {
    for (const Tensor& table : group.tables) internal::ShardIn(table)->fetched = nullptr;
  }
}

}  // namespace lockstep
