#include "runtime/job/exclusions.h"

#include <algorithm>
#include <span>
#include <utility>

#include "ops/tensor/storage.h"
#include "runtime/job/column_tables.h"
#include "runtime/job/feeding.h"

namespace lockstep {
namespace {

constexpr const char* kExcludedFeature = "excluded";

// For each sample of a batch, the ascending items to leave out.
using ItemLists = std::vector<std::span<const int32_t>>;

class WithExcludedItems final : public Dataset {
 public:
  using Finder = std::function<ItemLists(std::span<const int64_t> rows, const Batch& batch)>;

  WithExcludedItems(std::shared_ptr<const Dataset> data, int64_t items, Finder find)
      : data_(std::move(data)), items_(items), find_(std::move(find)) {}

  int64_t size() const override { return data_->size(); }
  uint32_t Fingerprint() const override { return data_->Fingerprint(); }
  void Prefetch(int64_t begin, int64_t end) const override { data_->Prefetch(begin, end); }

  Batch Take(const Tensor& rows) const override {
    Batch batch = data_->Take(rows);
    std::vector<int64_t> offsets = {0};
    std::vector<int32_t> columns;
    for (const std::span<const int32_t> items : find_(NumbersOf(rows), batch)) {
      columns.insert(columns.end(), items.begin(), items.end());
      offsets.push_back(std::ssize(columns));
    }
    const Tensor values = Tensor::Zeros({std::ssize(columns)});
    batch.features.Set(
        {kExcludedFeature,
         internal::MakeCsr({rows.elements(), items_}, Tensor::FromVector(std::move(offsets)),
                           Tensor::FromVector(std::move(columns)), values)});
    return batch;
  }

 private:
  const std::shared_ptr<const Dataset> data_;
  const int64_t items_;
  const Finder find_;
};

template <typename Map>
void SortEachList(Map& by_user) {
  for (auto& [user, items] : by_user) {
    std::ranges::sort(items);
    items.erase(std::ranges::unique(items).begin(), items.end());
  }
}

template <typename Map, typename Key>
std::span<const int32_t> ItemsOfUser(const Map& by_user, const Key& user) {
  const auto found = by_user.find(user);
  return found != by_user.end() ? std::span(found->second) : std::span<const int32_t>();
}

// Tells parsed rows' users apart by their row in the table of the first user column.
class UserRows {
 public:
  explicit UserRows(const PairFeaturizer& pairs) {
    const ColumnInputs inputs = InputsOfSide(pairs.table(), Side::kUser, /*averages_lists=*/false);
    const std::string& name = pairs.encoding().user_columns().front();
    const ColumnKind kind =
        std::ranges::find(pairs.schema()->columns, name, &ColumnSchema::name)->kind;
    feature_ = inputs.bags.joined_feature;
    for (int64_t first = 0; const auto& [table, rows] : inputs.bags.tables) {
      // The first row of a table of categories is for all who have no id.
      if (table == name) rows_ = {first + (kind == ColumnKind::kIndices ? 0 : 1), first + rows};
      first += rows;
    }
  }

  // It is -1 for a sample that has not exactly one such row.
  std::vector<int32_t> Of(const Batch& batch) const {
    std::vector<int32_t> users(batch.labels.size(0), -1);
    if (rows_.size() == 0) return users;
    const int64_t* const offsets = internal::CsrOffsets(batch.features[feature_]).data<int64_t>();
    const int32_t* const ids = internal::CsrColumns(batch.features[feature_]).data<int32_t>();
    for (size_t i = 0; i < users.size(); ++i) {
      const int32_t* const first =
          std::lower_bound(ids + offsets[i], ids + offsets[i + 1], rows_.begin);
      if (std::lower_bound(first, ids + offsets[i + 1], rows_.end) == first + 1) users[i] = *first;
    }
    return users;
  }

 private:
  std::string feature_;
  Range rows_{};
};

void ForEachBatchIn(const Dataset& data, Range rows,
                    const std::function<void(const Batch&)>& visit) {
  for (int64_t begin = rows.begin; begin < rows.end; begin += RowBuilder::kChunkRows) {
    const Range part{begin, std::min(begin + RowBuilder::kChunkRows, rows.end)};
    data.Prefetch(part.begin, part.end);
    visit(data.Take(NumbersIn(part)));
  }
}

}  // namespace

Tensor ExcludedItems(const Batch& batch) {
  const auto found = std::ranges::find(batch.features, kExcludedFeature, &Feature::name);
  return found != batch.features.end() ? found->values : Tensor();
}

std::shared_ptr<const Dataset> ExcludingTrainingItems(const World& world,
                                                      const PairFeaturizer& pairs,
                                                      const Dataset& train,
                                                      std::shared_ptr<const Dataset> valid) {
  const UserRows users(pairs);
  const auto by_user = std::make_shared<absl::flat_hash_map<int32_t, std::vector<int32_t>>>();
  ForEachBatchIn(*valid, {0, valid->size()}, [&](const Batch& batch) {
    for (const int32_t user : users.Of(batch)) by_user->try_emplace(user);
  });
  by_user->erase(-1);

  std::vector<int32_t> mine;
  ForEachBatchIn(train, ShardOf({0, train.size()}, world.rank(), world.size()),
                 [&](const Batch& batch) {
                   for (const int32_t* item = batch.labels.data<int32_t>();
                        const int32_t user : users.Of(batch)) {
                     if (by_user->contains(user)) mine.insert(mine.end(), {user, *item});
                     ++item;
                   }
                 });
  const Tensor all = world.communicator().AllGather(Tensor::FromVector(std::move(mine)));
  const int32_t* const pair = all.data<int32_t>();
  for (int64_t i = 0; i < all.elements(); i += 2) (*by_user)[pair[i]].push_back(pair[i + 1]);
  SortEachList(*by_user);

  int64_t repeats = 0;
  ForEachBatchIn(*valid, {0, valid->size()}, [&](const Batch& batch) {
    for (const int32_t* item = batch.labels.data<int32_t>(); const int32_t user : users.Of(batch))
      repeats += std::ranges::binary_search(ItemsOfUser(*by_user, user), *item++) ? 1 : 0;
  });
  if (10 * repeats > valid->size()) {
    world.Log(
        absl::StrCat("note: ", 100 * repeats / valid->size(),
                     "% of the validation's pairs are in the training rows too, so it ranks the "
                     "items that users have had as well. Use `recommend` without --exclude"));
    return valid;
  }

  return std::make_shared<WithExcludedItems>(
      std::move(valid), std::ssize(pairs.items()),
      [users, by_user](std::span<const int64_t> /*rows*/, const Batch& batch) {
        ItemLists lists;
        for (const int32_t user : users.Of(batch)) lists.push_back(ItemsOfUser(*by_user, user));
        return lists;
      });
}

ExcludedPairs::ExcludedPairs(const World& world, const PairFeaturizer& pairs,
                             const DataInputs& inputs)
    : items_(std::ssize(pairs.items())), users_(inputs.empty() ? Names() : pairs.ListUsers()) {
  if (inputs.empty()) return;
  const IdFinder items(pairs.items());
  for (const DataInput& input : inputs) {
    int64_t rows = 0;
    int64_t known = 0;
    StreamInput(world, pairs, input, pairs.FormatOfNames(), [&](const RowBuilder& chunk) {
      const Names& cells = chunk.kept();
      for (size_t i = 0; i < cells.size(); i += 2, ++rows) {
        const std::optional<int32_t> item = items.Find(cells[i + 1]);
        if (!item.has_value()) continue;
        ++known;
        by_user_[users_.KeyOf(cells[i])].push_back(*item);
      }
    });
    WarnOfUnknownItems(world, input.path, known, rows);
  }
  // Users with no id are not one user.
  by_user_.erase("");
  SortEachList(by_user_);
}

std::shared_ptr<const Dataset> ExcludedPairs::ApplyTo(std::shared_ptr<const Dataset> data,
                                                      const Names& users) {
  ItemLists of_rows(users.size());
  for (size_t i = 0; !by_user_.empty() && i < users.size(); ++i) {
    of_rows[i] = ItemsOfUser(by_user_, users_.KeyOf(users[i]));
    has_met_user_ = has_met_user_ || !of_rows[i].empty();
  }
  return std::make_shared<WithExcludedItems>(
      std::move(data), items_,
      [of_rows = std::move(of_rows)](std::span<const int64_t> rows, const Batch& /*batch*/) {
        ItemLists lists;
        for (const int64_t row : rows) lists.push_back(of_rows[row]);
        return lists;
      });
}

void WarnOfUnknownItems(const World& world, const std::filesystem::path& path, int64_t known,
                        int64_t rows) {
  if (2 * known >= rows) return;
  world.Log(absl::StrCat("warning: ", path.string(), ": the model knows the items of only ", known,
                         " of the ", rows, " rows"));
}

}  // namespace lockstep
