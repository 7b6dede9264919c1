#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "launcher/inspect/guess.h"
#include "launcher/inspect/inspect.h"
#include "runtime/job/csr_featurizer.h"
#include "runtime/job/feeding.h"
#include "runtime/job/job_file.h"
#include "runtime/job/plain_text_featurizer.h"

namespace lockstep {
namespace {

struct Counts {
  int64_t rows = 0;
  int64_t ids = 0;
  std::vector<int64_t> by_label;
  // The range of the labels, if they are numbers to predict.
  float least = INFINITY;
  float most = -INFINITY;

  void Add(const RowBuilder& builder) {
    const Rows chunk = builder.chunk();
    by_label.resize(builder.summary().labels.size());
    rows += chunk.size();
    for (int64_t i = 0; i < chunk.size(); ++i) {
      const Row row = chunk[i];
      ids += std::ssize(row.ids);
      if (!by_label.empty()) ++by_label[row.label];
      least = std::min(least, std::bit_cast<float>(row.label));
      most = std::max(most, std::bit_cast<float>(row.label));
    }
  }

  double Share(int64_t count) const {
    return static_cast<double>(count) / static_cast<double>(rows);
  }
};

std::string DescribeLabels(const RowSummary& summary, const Counts& counts) {
  constexpr size_t kMostListed = 10;
  if (summary.labels.empty())
    return absl::StrCat("labels: numbers from ", counts.least, " to ", counts.most);
  std::vector<size_t> order(summary.labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](size_t i) { return counts.by_label[i]; });
  Names parts;
  for (const size_t i : std::span(order).first(std::min(order.size(), kMostListed))) {
    parts.push_back(absl::StrFormat("%s (%.1f%%)", ShowLabel(summary.labels[i].name),
                                    100 * counts.Share(counts.by_label[i])));
  }
  if (order.size() > kMostListed) parts.emplace_back("...");
  return absl::StrCat(order.size(), " labels: ", absl::StrJoin(parts, ", "));
}

void AddColumns(const TabularSample& sample, const std::function<std::string(size_t)>& kind_of,
                Names& lines) {
  constexpr size_t kMostListed = 100;
  constexpr absl::string_view kRow = "  %-24s %-20s %7s %9s  %s";
  lines.push_back(
      absl::StrCat(sample.columns.size(), " columns, in the first ", sample.rows(), " rows:"));
  lines.push_back(absl::StrFormat(kRow, "name", "kind", "missing", "distinct", "example"));
  for (size_t i = 0; i < std::min(sample.columns.size(), kMostListed); ++i) {
    const ColumnSample& column = sample.columns[i];
    std::string_view example;
    for (int64_t row = 0; row < column.size() && IsMissing(example); ++row) example = column[row];
    lines.push_back(absl::StrFormat(kRow, Quoted(sample.names[i]), kind_of(i),
                                    absl::StrCat(column.missing()), absl::StrCat(column.Distinct()),
                                    Quoted(example)));
  }
  if (sample.columns.size() > kMostListed) lines.emplace_back("  ...");
}

std::string KindOfColumn(const Featurizer& featurizer, const TabularSample& sample, size_t i,
                         Settings& settings) {
  const auto* features = dynamic_cast<const CsrFeaturizer*>(&featurizer);
  if (features != nullptr && features->recipe().has_value()) {
    const ColumnKind kind = features->recipe()->columns[i].kind;
    const bool is_numeric = kind == ColumnKind::kBucketed || kind == ColumnKind::kScaled;
    return absl::StrCat(is_numeric ? "numeric, " : "", NameOf(kind));
  }
  const auto is = [&](const char* key) {
    return FindColumns(sample.names, {{settings.Word(key).value_or("")}})[0] == i;
  };
  return is("data.text_column") ? "text" : is("data.label_column") ? "label" : "ignored";
}

// Sets the training keys that the user has not, aiming for about 1000 steps.
void SuggestTraining(const ModelKind::Proposal& proposal, int64_t samples, Settings& settings) {
  constexpr int64_t kSteps = 1000;
  const int64_t batch = std::clamp<int64_t>(
      static_cast<int64_t>(std::bit_floor<uint64_t>(samples / 100)), 16, proposal.largest_batch);
  const auto suggest = [&](const std::string& key, const Settings::Scalar& value) {
    if (!settings.Has(key)) settings.Set(key, {.items = {value}});
  };
  if (samples >= 20 && !settings.Has("data.valid")) suggest("data.valid_fraction", 0.1);
  suggest("optimizer.learning_rate", proposal.learning_rate);
  suggest("train.batch_size", batch);
  suggest("train.epochs", std::clamp<int64_t>(kSteps * batch / std::max<int64_t>(samples, 1), 1,
                                              proposal.most_epochs));
}

std::string DescribeGuess(const World& world, const std::filesystem::path& file,
                          const DataFiles& files, const Guess& guess, Settings& settings) {
  Settings checked = settings.WithNoKeyKnown();
  const BuiltInModel model = MakeModel(checked);
  Featurizer& featurizer = *model.featurizer;
  checked.RejectUnknownKeys("data.");
  RowFormat format = featurizer.TrainingFormat(files);
  format.skips_bad_rows = featurizer.data_options().skips_bad_rows;
  Counts counts;
  const RowSummary summary =
      StreamFile(world, files, format, [&](const RowBuilder& rows) { counts.Add(rows); });

  const bool is_plain_text = dynamic_cast<const PlainTextFeaturizer*>(&featurizer) != nullptr;
  Names lines = {absl::StrCat("format: ", guess.format), absl::StrCat("rows: ", counts.rows)};
  if (const auto* with_features = dynamic_cast<const CsrFeaturizer*>(&featurizer)) {
    const int64_t features = std::max({with_features->features(), summary.id_limit, int64_t{1}});
    lines.push_back(absl::StrFormat(
        "features: %d, of which a row has %.1f; density %.3g%%", features, counts.Share(counts.ids),
        100 * counts.Share(counts.ids) / static_cast<double>(features)));
  } else if (dynamic_cast<const TextFeaturizer*>(&featurizer) != nullptr) {
    lines.push_back(absl::StrFormat("tokens: %d, of %d kinds; %.1f in a row", counts.ids,
                                    summary.tokens.size(), counts.Share(counts.ids)));
  }
  if (!is_plain_text) lines.push_back(DescribeLabels(summary, counts));
  if (guess.sample.has_value()) {
    AddColumns(
        *guess.sample,
        [&](size_t i) { return KindOfColumn(featurizer, *guess.sample, i, settings); }, lines);
  }

  SuggestTraining(model.kind->proposal,
                  is_plain_text ? counts.ids / PlainTextFeaturizer::kDefaultWindow : counts.rows,
                  settings);
  settings.Set("data.train",
               {.items = {std::filesystem::absolute(file).lexically_normal().string()}});
  return absl::StrCat(
      "# ", absl::StrJoin(lines, "\n# "),
      "\n#\n# To start, save all of this as job.toml and run `lockstep train job.toml`.\n",
      AsJobFile(settings));
}

}  // namespace

std::string DescribeData(const World& world, const std::filesystem::path& file, Settings settings) {
  const DataFiles files({file}, ReadDataOptions(settings, /*reads_tabular=*/false).encoding);
  const bool names_label = settings.Has("data.label_column");
  const Guess guess = GuessJob(files, settings);
  if (names_label || !guess.sample.has_value())
    return DescribeGuess(world, file, files, guess, settings);

  const std::string notice =
      absl::StrCat("took the column ", Quoted(settings.Word("data.label_column").value_or("")),
                   " for the label; --set data.label_column=NAME chooses another");
  try {
    std::string job = DescribeGuess(world, file, files, guess, settings);
    world.Log(notice);
    return job;
  } catch (const Error& error) {
    throw Error(
        absl::Status(error.status().code(), absl::StrCat(error.what(), " (inspect ", notice, ")")));
  }
}

}  // namespace lockstep
