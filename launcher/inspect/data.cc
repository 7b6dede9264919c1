#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "launcher/inspect/guess.h"
#include "launcher/inspect/inspect.h"
#include "launcher/inspect/proposal.h"
#include "runtime/ingest/file_lists.h"
#include "runtime/io/output_file.h"
#include "runtime/job/csr_featurizer.h"
#include "runtime/job/feeding.h"
#include "runtime/job/job.h"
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

std::string DescribeLabels(const RowSummary& summary, const Counts& counts, double offset,
                           std::string_view noun) {
  constexpr size_t kMostListed = 10;
  if (summary.labels.empty()) {
    // Labels are kept in float32 as differences from the offset, so a 0 may come back a little off.
    const auto label = [&](float difference) {
      return std::abs(offset + difference) < 1e-6 * std::abs(offset) ? 0 : offset + difference;
    };
    return absl::StrCat("labels: numbers from ", label(counts.least), " to ", label(counts.most));
  }
  std::vector<size_t> order(summary.labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](size_t i) { return counts.by_label[i]; });
  Names parts;
  for (const size_t i : std::span(order).first(std::min(order.size(), kMostListed))) {
    parts.push_back(absl::StrFormat("%s (%.1f%%)", ShowLabel(summary.labels[i].name),
                                    100 * counts.Share(counts.by_label[i])));
  }
  if (order.size() > kMostListed) parts.emplace_back("...");
  return absl::StrCat(order.size(), " ", noun, ": ", absl::StrJoin(parts, ", "));
}

std::string DescribeDistinct(const ColumnSummary& cells) {
  const ValueCounts values = cells.Categories();
  if (cells.CountOf(CellType::kFraction) == 0)
    return absl::StrCat(values.is_complete() ? "" : "~", values.distinct());
  const Bins bins = cells.numbers.Sorted();
  const bool is_exact =
      std::ranges::all_of(bins, [](const Bin& bin) { return bin.least == bin.most; });
  return absl::StrCat(is_exact ? "" : ">", bins.size());
}

void AddColumns(const TabularSample& sample, const TableSummary& summary,
                const std::function<std::string(size_t)>& kind_of, Names& lines) {
  constexpr size_t kMostListed = 100;
  constexpr absl::string_view kRow = "  %-24s %-22s %7s %9s  %s";
  lines.push_back(absl::StrCat(sample.columns.size(), " columns, in ", summary.rows, " rows:"));
  lines.push_back(absl::StrFormat(kRow, "name", "kind", "missing", "distinct", "example"));
  for (size_t i = 0; i < std::min(sample.columns.size(), kMostListed); ++i) {
    const ColumnSample& column = sample.columns[i];
    std::string_view example;
    for (int64_t row = 0; row < column.size() && IsMissing(example); ++row) example = column[row];
    // A column that is ignored has not been read.
    const ColumnSummary& cells = summary.columns[i];
    const int64_t missing = cells.CountOf(CellType::kEmpty) + cells.CountOf(CellType::kMissing);
    const bool is_read = missing + cells.filled() > 0;
    lines.push_back(absl::StrFormat(
        kRow, Quoted(sample.names[i]), kind_of(i), is_read ? absl::StrCat(missing) : "",
        is_read && !kind_of(i).ends_with("indices") ? DescribeDistinct(cells) : "",
        Quoted(example)));
  }
  if (sample.columns.size() > kMostListed) lines.emplace_back("  ...");
}

std::string KindOfColumn(const Schema* schema, const TabularSample& sample, size_t i,
                         Settings& settings) {
  if (schema != nullptr && i < schema->columns.size()) return schema->columns[i].Views();
  const auto is = [&](const char* key) {
    return FindColumns(sample.names, {{settings.Word(key).value_or("")}})[0] == i;
  };
  return is("data.text_column") ? "text" : is("data.label_column") ? "label" : "ignored";
}

std::string DescribeGuess(const World& world, const Survey& survey, const Guess& guess,
                          Settings& settings) {
  const DataFiles& files = survey.files;
  Settings checked = settings.WithNoKeyKnown();
  // Other keys may need the held-out rows that are proposed once the rows have been counted.
  if (!checked.Has("data.valid") && !checked.Has("data.valid_fraction"))
    checked.Set("data.valid_fraction", {.items = {kProposedValidFraction}});
  const Job job = JobOf(checked, "job.toml", /*fresh=*/true);
  Featurizer& featurizer = *job.model.featurizer;
  featurizer.Study({survey.communicator, survey.files, survey.cache, job.valid_fraction});
  RowFormat format = featurizer.TrainingFormat(files);
  format.skips_bad_rows = featurizer.data_options().skips_bad_rows;
  Counts counts;
  const RowSummary summary =
      StreamFile(world, files, format, [&](const RowBuilder& rows) { counts.Add(rows); });

  const bool is_plain_text = dynamic_cast<const PlainTextFeaturizer*>(&featurizer) != nullptr;
  Names lines = {absl::StrCat("format: ", guess.format), absl::StrCat("rows: ", counts.rows)};
  const Schema* const schema = featurizer.schema();
  if (const auto* with_features = dynamic_cast<const CsrFeaturizer*>(&featurizer)) {
    const int64_t features = std::max({with_features->features(), summary.id_limit, int64_t{1}});
    lines.push_back(absl::StrFormat(
        "features: %d, of which a row has %.1f; density %.3g%%", features, counts.Share(counts.ids),
        100 * counts.Share(counts.ids) / static_cast<double>(features)));
  } else if (dynamic_cast<const TextFeaturizer*>(&featurizer) != nullptr) {
    const size_t kinds = summary.tokens.size();
    lines.push_back(absl::StrFormat("tokens: %d%s; %.1f in a row", counts.ids,
                                    kinds > 0 ? absl::StrCat(", of ", kinds, " kinds") : "",
                                    counts.Share(counts.ids)));
  }
  if (!is_plain_text)
    lines.push_back(DescribeLabels(summary, counts, featurizer.target_units().offset,
                                   job.model.kind->name == "two_tower" ? "items" : "labels"));
  if (guess.sample.has_value()) {
    AddColumns(
        *guess.sample, guess.summary,
        [&](size_t i) { return KindOfColumn(schema, *guess.sample, i, settings); }, lines);
  }

  if (schema != nullptr) {
    for (const ColumnSchema& column : schema->columns) {
      if (!column.why_ignored.empty() && lines.size() < 200)
        lines.push_back(
            absl::StrCat(Quoted(column.name), " is ignored, since ", column.why_ignored));
    }
  }

  ProposeTraining(*job.model.kind,
                  is_plain_text ? counts.ids / PlainTextFeaturizer::kDefaultWindow : counts.rows,
                  schema, settings);
  return absl::StrCat(
      "# ", absl::StrJoin(lines, "\n# "),
      "\n#\n# To start, save all of this as job.toml and run `lockstep train job.toml`.\n",
      AsJobFile(settings));
}

}  // namespace

std::string DescribeData(const World& world, const std::filesystem::path& file, Settings settings) {
  if (!settings.Has("data.train")) {
    settings.Set("data.train",
                 {.items = {std::filesystem::absolute(file).lexically_normal().string()}});
  }
  // A table is summarized once to guess its job and once for that job, so the summary is cached.
  std::string folder = std::filesystem::temp_directory_path() / "lockstep-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw WriteError(folder);
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(folder); };
  DataFiles files(ListDataFiles(file), ReadDataOptions(settings, /*reads_tabular=*/false).encoding);
  files.CopyPipes(folder);
  const Survey survey{world.communicator(), files, {folder}};
  Guess guess;
  ShowingProgress(world, files, survey.cache, [&](const CacheOptions& shown) {
    guess = GuessJob({survey.communicator, files, shown}, settings);
  });
  try {
    std::string job = DescribeGuess(world, survey, guess, settings);
    if (!guess.label_notice.empty()) world.Log(guess.label_notice);
    return job;
  } catch (const Error& error) {
    if (guess.label_notice.empty()) throw;
    throw Error(absl::Status(error.status().code(),
                             absl::StrCat(error.what(), " (inspect ", guess.label_notice, ")")));
  }
}

}  // namespace lockstep
