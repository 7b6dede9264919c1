#include "runtime/job/recommend.h"

#include <algorithm>
#include <utility>

#include "ops/linalg/top_products.h"
#include "ops/shape/shape_ops.h"
#include "runtime/ingest/schema/fit_schema.h"
#include "runtime/ingest/utf8.h"
#include "runtime/job/exclusions.h"
#include "runtime/job/feeding.h"
#include "runtime/job/pair_featurizer.h"

namespace lockstep {
namespace {

const PairFeaturizer& PairsOf(const BuiltInModel& model) {
  const auto* const pairs = dynamic_cast<const PairFeaturizer*>(model.featurizer.get());
  if (pairs != nullptr) return *pairs;
  throw BadInput("this needs a model of the kind \"two_tower\", and not \"", model.kind->name,
                 "\", which scores the rows that `lockstep predict` gives it");
}

// A header would pass for a user whom the model has never seen, and shift the number of every row.
void RequireNoHeader(const PairFeaturizer& pairs, const std::filesystem::path& file,
                     const std::string& first_user) {
  const std::string name = FoldCase(NameOfId(first_user));
  const bool names_column = name.empty() || name == "user" || name == "userid" ||
                            NamesAnId(first_user) ||
                            name == FoldCase(pairs.encoding().user_columns().front());
  const bool has_digit = name.find_first_of("0123456789") != std::string::npos;
  if (pairs.data_options().tables.header != false || !names_column || has_digit ||
      IdFinder(pairs.ListUsers()).Find(first_user).has_value())
    return;
  throw BadInput(
      file.string(), ": the first user, ", Quoted(first_user),
      ", looks like a header, and data.header is false for all files. Remove that line, or "
      "give every file the same header");
}

// Gives `visit` the samples of each chunk of a file, and the number of each one's row.
void ForEachChunkOfUsers(const World& world, const PairFeaturizer& pairs, const DataInput& input,
                         bool with_items, const DataInputs& exclude,
                         const std::function<void(const std::shared_ptr<const Dataset>&,
                                                  const std::vector<int64_t>&)>& visit) {
  ExcludedPairs excluded(world, pairs, exclude);
  RowFormat format = with_items ? pairs.Format(/*with_labels=*/true) : pairs.FormatOfUsers();
  format.kept_columns = {pairs.encoding().user_columns().front()};
  int64_t row = 0;
  int64_t known = 0;
  StreamInput(world, pairs, input, format, [&](const RowBuilder& chunk) {
    std::vector<int64_t> rows;
    Names users;
    if (row == 0 && !chunk.kept().empty()) RequireNoHeader(pairs, input.path, chunk.kept().front());
    auto gap = chunk.gaps().begin();
    for (const std::string& name : chunk.kept()) {
      ++row;
      if (gap != chunk.gaps().end() && *gap == std::ssize(rows)) {
        ++gap;
        continue;
      }
      rows.push_back(row);
      users.push_back(name);
    }
    if (rows.empty()) return;
    const auto parsed = std::make_shared<Rows>(chunk.chunk(/*with_checksum=*/true));
    for (int64_t i = 0; with_items && i < parsed->size(); ++i)
      known += (*parsed)[i].label < std::ssize(pairs.items()) ? 1 : 0;
    visit(excluded.ApplyTo(pairs.Samples(parsed, with_items), users), rows);
  });
  if (with_items) WarnOfUnknownItems(world, input.path, known, row);
  if (excluded.is_unused()) {
    world.Log(absl::StrCat("warning: nothing was excluded, since no user of ", input.path.string(),
                           " has a pair in the files to exclude"));
  }
}

}  // namespace

void RecommendForFile(const World& world, const BuiltInModel& model, const DataInput& input,
                      int64_t top, const DataInputs& exclude,
                      const std::function<void(std::span<const Recommendation>)>& visit) {
  // Bounds the memory of the results, however many items each user gets.
  constexpr int64_t kResultsAtOnce = 1 << 20;
  const PairFeaturizer& pairs = PairsOf(model);
  if (top < 1) throw BadInput("the number of items to recommend must be at least 1, not ", top);
  const Retrieval& towers = *model.network.retrieval;
  top = std::min(top, std::ssize(pairs.items()));
  const auto search = [&](const Batch& batch) {
    const auto [scores, best] =
        TopProducts(towers.users(batch), towers.item_vectors, top, ExcludedItems(batch));
    // float32 holds every item's number exactly.
    return Stack({Cast(best, DType::kFloat32), scores}, 1);
  };
  const auto recommend = [&](const std::shared_ptr<const Dataset>& users,
                             const std::vector<int64_t>& rows) {
    const int64_t stride = std::max<int64_t>(kResultsAtOnce / top, 1);
    for (int64_t begin = 0; begin < users->size(); begin += stride) {
      const Range part{begin, std::min(begin + stride, users->size())};
      const Tensor found = Predict(world, towers.user_module, *PartOf(users, part), search);
      std::vector<Recommendation> lines;
      const float* best = found.data<float>();
      for (int64_t user = part.begin; user < part.end; ++user, best += 2 * top) {
        for (int64_t place = 0; place < top && best[place] >= 0; ++place) {
          lines.push_back({rows[user], place + 1, pairs.items()[static_cast<size_t>(best[place])],
                           best[top + place]});
        }
      }
      visit(lines);
    }
  };
  ForEachChunkOfUsers(world, pairs, input, /*with_items=*/false, exclude, recommend);
}

Metrics EvaluateExcluding(const World& world, const BuiltInModel& model, const DataInput& input,
                          const DataInputs& exclude) {
  const PairFeaturizer& pairs = PairsOf(model);
  return model.Evaluate(world, [&](const auto& visit) {
    ForEachChunkOfUsers(world, pairs, input, /*with_items=*/true, exclude,
                        [&](const auto& samples, const auto& /*rows*/) { visit(*samples); });
  });
}

Metrics EvaluateAny(const World& world, const BuiltInModel& model, const DataInput& input,
                    const DataInputs& exclude) {
  if (model.network.retrieval == nullptr && exclude.empty())
    return EvaluateFile(world, model, input);
  const Metrics metrics = EvaluateExcluding(world, model, input, exclude);
  if (exclude.empty()) {
    world.Log(
        "note: the items that users had in training were ranked too. If users seldom choose an "
        "item again, name the training file with --exclude");
  }
  return metrics;
}

void EmbedFile(const World& world, const BuiltInModel& model, const DataInput& input,
               const std::function<void(std::span<const int64_t>, const Tensor&)>& visit) {
  const PairFeaturizer& pairs = PairsOf(model);
  const Retrieval& towers = *model.network.retrieval;
  ForEachChunkOfUsers(world, pairs, input, /*with_items=*/false, /*exclude=*/{},
                      [&](const auto& users, const auto& rows) {
                        visit(rows, Predict(world, towers.user_module, *users, towers.users));
                      });
}

}  // namespace lockstep
