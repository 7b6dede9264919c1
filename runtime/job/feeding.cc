#include "runtime/job/feeding.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "comm/group/job_control.h"
#include "runtime/ingest/arrow/arrow_table.h"
#include "runtime/ingest/file_lists.h"
#include "runtime/ingest/shared_stream.h"
#include "runtime/ingest/tabular/tabular_format.h"
#include "runtime/observe/status_line.h"

namespace lockstep {
namespace {

// Shows how much of the files has been read, once reading has taken a few seconds.
class LoadProgress {
 public:
  LoadProgress(const World& world, const DataFiles& files)
      : speaks_(world.rank() == 0), names_(files.Names()), all_bytes_(files.bytes()) {}

  void Advance(int64_t bytes) {
    constexpr double kSilentSeconds = 2;
    // Pieces are read out of order.
    bytes_ = std::max(bytes_, bytes);
    if (!speaks_ || since_start_.seconds() < kSilentSeconds || (has_spoken_ && !line_.is_due()))
      return;
    has_spoken_ = true;
    if (bytes_ == 0 || all_bytes_ == 0) return line_.Show(0, absl::StrCat("reading ", names_));
    const double done =
        std::min(static_cast<double>(bytes_) / static_cast<double>(all_bytes_), 1.0);
    line_.Show(done, absl::StrFormat("%.0f%% read  %s  %s", 100 * done,
                                     TimeLeft(done, since_start_.seconds()), names_));
  }

  void Erase() { line_.Erase(); }

 private:
  const bool speaks_;
  const std::string names_;
  const int64_t all_bytes_;
  const Stopwatch since_start_;
  int64_t bytes_ = 0;
  bool has_spoken_ = false;
  StatusLine line_;
};

DataFiles FilesFor(const World& world, const Featurizer& featurizer, const Files& paths) {
  if (world.size() > 1) RequireRereadable(paths);
  const DataOptions& options = featurizer.data_options();
  return DataFiles(paths, options.encoding, options.reader_version.value_or(kReaderVersion));
}

DataFiles FilesFor(const World& world, const Featurizer& featurizer, const DataInput& input,
                   const RowFormat& format) {
  if (input.table == nullptr) return FilesFor(world, featurizer, ListDataFiles(input.path));
  if (!format.reads_arrow)
    throw FileError(input.path, "this model reads LibSVM rows or images, and not named columns");
  return {input.table, input.path, input.table->bytes(),
          featurizer.data_options().reader_version.value_or(kReaderVersion)};
}

RowFormat AsTheJobAsks(const Featurizer& featurizer, RowFormat format) {
  format.skips_bad_rows = featurizer.data_options().skips_bad_rows;
  return format;
}

void WarnOfSkips(const World& world, const DataFiles& files, const RowFormat& format,
                 const RowSummary& summary) {
  if (const auto note = NoteOfUnreadFolders(files)) world.Log(absl::StrCat("note: ", *note));
  for (size_t kind = 0; kind < kRemarkKinds; ++kind) {
    const auto& [count, first] = summary.remarks[kind];
    if (count == 0 || kRemarkTexts[kind].empty()) continue;
    world.Log(absl::StrCat("note: ", files.Where(first), ": ", kRemarkTexts[kind],
                           count > 1 ? absl::StrCat(" (and ", count - 1, " more)") : ""));
  }
  if (const int64_t count = summary.skipped_rows; count > 0) {
    world.Log(absl::StrCat("warning: skipped ", count,
                           count == 1 ? " bad row: " : " bad rows; the first: ",
                           files.Where(summary.first_skipped), ": ", summary.first_skipped_cause));
  }
  if (const int64_t count = summary.skipped_entries; count > 0) {
    world.Log(absl::StrCat("warning: ", files.Names(), ": skipped ", count,
                           count == 1 ? " entry " : " entries ", format.skipped_entries));
  }
  for (const std::string& line : format.notes_on ? format.notes_on(files, summary) : Names())
    world.Log(line);
}

std::shared_ptr<const Rows> Load(const World& world, const DataFiles& files,
                                 const RowFormat& format, CacheOptions cache) {
  cache.on_damage = [&](const std::filesystem::path& file) {
    world.Log(absl::StrCat("warning: the cache ", file.string(), " is damaged; building it again"));
  };
  std::shared_ptr<const Rows> rows;
  ShowingProgress(world, files, cache, [&](const CacheOptions& shown) {
    rows = LoadRows(world.communicator(), files, format, shown);
  });
  WarnOfSkips(world, files, format, rows->summary());
  return rows;
}

RowSummary StreamWithProgress(const World& world, const DataFiles& files, const RowFormat& format,
                              const std::function<void(const RowBuilder&, LoadProgress&)>& visit) {
  const TimeoutScope timeout(world.communicator(), TimeoutPolicy::kLong);
  LoadProgress progress(world, files);
  RowSummary summary = StreamRowsTogether(
      world.communicator(), files, format, [&](const RowBuilder& rows) { visit(rows, progress); },
      [&](int64_t bytes) { progress.Advance(bytes); });
  progress.Erase();
  WarnOfSkips(world, files, format, summary);
  return summary;
}

std::shared_ptr<const Rows> ChunkOf(const RowBuilder& rows) {
  return std::make_shared<Rows>(rows.chunk(/*with_checksum=*/true));
}

}  // namespace

void ShowingProgress(const World& world, const DataFiles& files, CacheOptions cache,
                     const std::function<void(const CacheOptions&)>& read) {
  LoadProgress progress(world, files);
  cache.progress = [&](int64_t bytes) { progress.Advance(bytes); };
  read(cache);
  progress.Erase();
}

DataSplit ReadTrainingData(const World& world, Featurizer& featurizer, const Files& paths,
                           const CacheOptions& cache, double valid_fraction, RandomKey key) {
  DataFiles files = FilesFor(world, featurizer, paths);
  ShowingProgress(world, files, cache, [&](const CacheOptions& shown) {
    featurizer.Study({world.communicator(), files, shown, valid_fraction});
  });
  const RowFormat format = AsTheJobAsks(featurizer, featurizer.TrainingFormat(files));
  return featurizer.Fit(files, Load(world, files, format, cache), valid_fraction, key);
}

std::shared_ptr<const Dataset> ReadValidationData(const World& world, const Featurizer& featurizer,
                                                  const Files& paths, const CacheOptions& cache) {
  const RowFormat format = AsTheJobAsks(featurizer, featurizer.Format(/*with_labels=*/true));
  return featurizer.Samples(Load(world, FilesFor(world, featurizer, paths), format, cache),
                            /*with_labels=*/true);
}

Metrics Validate(const World& world, const BuiltInModel& model,
                 const std::shared_ptr<const Dataset>& data) {
  return model.Evaluate(world, [&](const auto& visit) {
    // The parts are the chunks in which `eval` reads a file, so that both give the same digits.
    for (int64_t begin = 0; begin < data->size(); begin += RowBuilder::kChunkRows) {
      const Range part{begin, std::min(begin + RowBuilder::kChunkRows, data->size())};
      data->Prefetch(part.begin, part.end);
      visit(*PartOf(data, part));
    }
  });
}

Metrics EvaluateFile(const World& world, const BuiltInModel& model, const DataInput& input) {
  const Featurizer& featurizer = *model.featurizer;
  return model.Evaluate(world, featurizer.LabelledSamples([&](const auto& visit) {
    StreamInput(world, featurizer, input, featurizer.Format(/*with_labels=*/true),
                [&](const RowBuilder& rows) {
                  if (rows.size() > 0) visit(ChunkOf(rows));
                });
  }));
}

std::optional<int64_t> ClassesToPredict(const BuiltInModel& model, std::optional<int64_t> top) {
  if (!top.has_value()) return std::nullopt;
  const int64_t classes = std::ssize(model.featurizer->classes());
  if (classes == 0) throw BadInput("--top needs a classifier, and this model predicts a number");
  return std::min(*top, classes);
}

RowFormat FormatToPredict(const Featurizer& featurizer) {
  return AsTheJobAsks(featurizer, featurizer.Format(/*with_labels=*/false));
}

std::vector<Prediction> PredictSamples(const World& world, const BuiltInModel& model,
                                       const Dataset& samples, std::optional<int64_t> top) {
  if (!top.has_value()) return model.Predictions(world, samples);
  return model.head->TopClasses(world, model.network, samples, model.featurizer->classes(), *top);
}

std::vector<Prediction> PredictChunk(const World& world, const BuiltInModel& model,
                                     const RowBuilder& rows, std::optional<int64_t> top) {
  std::vector<Prediction> found;
  if (rows.size() > 0) {
    found = PredictSamples(world, model,
                           *model.featurizer->Samples(ChunkOf(rows), /*with_labels=*/false), top);
  }
  if (rows.gaps().empty()) return found;
  const int64_t width = top.value_or(1);
  std::vector<Prediction> with_gaps;
  auto gap = rows.gaps().begin();
  for (int64_t i = 0; i <= std::ssize(found); ++i) {
    for (; gap != rows.gaps().end() && *gap * width == i; ++gap)
      with_gaps.resize(with_gaps.size() + width);
    if (i < std::ssize(found)) with_gaps.push_back(std::move(found[i]));
  }
  return with_gaps;
}

void PredictFile(
    const World& world, const BuiltInModel& model, const DataInput& input,
    const PredictOptions& options,
    const std::function<void(const std::vector<Prediction>&, const Names& kept)>& visit) {
  const Featurizer& featurizer = *model.featurizer;
  RowFormat format = FormatToPredict(featurizer);
  if (!options.keep.empty() && !format.has_named_columns) {
    throw BadInput("--keep needs a model that reads a table; LibSVM, plain text and images have ",
                   "no named columns");
  }
  format.kept_columns = options.keep;
  StreamInput(world, featurizer, input, format, [&](const RowBuilder& rows) {
    visit(PredictChunk(world, model, rows, options.top), rows.kept());
  });
}

void StreamInput(const World& world, const Featurizer& featurizer, const DataInput& input,
                 const RowFormat& format, const std::function<void(const RowBuilder&)>& visit) {
  StreamWithProgress(world, FilesFor(world, featurizer, input, format),
                     AsTheJobAsks(featurizer, format),
                     [&](const RowBuilder& rows, LoadProgress& progress) {
                       if (input.check_interrupt) input.check_interrupt();
                       progress.Erase();
                       visit(rows);
                     });
}

RowSummary StreamFile(const World& world, const DataFiles& files, const RowFormat& format,
                      const std::function<void(const RowBuilder&)>& visit) {
  return StreamWithProgress(
      world, files, format,
      [&](const RowBuilder& rows, LoadProgress& /*progress*/) { visit(rows); });
}

}  // namespace lockstep
