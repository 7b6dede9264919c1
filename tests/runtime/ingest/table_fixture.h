#ifndef LOCKSTEP_TESTS_RUNTIME_INGEST_TABLE_FIXTURE_H_
#define LOCKSTEP_TESTS_RUNTIME_INGEST_TABLE_FIXTURE_H_

#include <bit>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "runtime/job/table_encoding.h"
#include "tests/support/support.h"

namespace lockstep {

// Fits a schema to files with given contents, and reads others by it.
class TableFixture : public testing::Test {
 protected:
  DataFiles Write(const Names& contents) const {
    Files files;
    for (const std::string& one : contents)
      files.push_back(folder_.Write(absl::StrCat("t", files.size()), one));
    return DataFiles(files, options_.encoding);
  }

  // Returns the schema's summary, or the error.
  std::string Fit(const Names& contents) {
    const std::string error = ErrorOf([&] {
      DataFiles files = Write(contents);
      DataOptions options = options_;
      table_ = std::make_unique<TableEncoding>(Survey{LoneWorld().communicator(), files}, options,
                                               choices_, SchemaOptions{choices_.numbers});
      features_ = schema().CountFeatures();
    });
    return error == "no error" ? schema().Summary() : error;
  }

  const Schema& schema() const { return *table_->schema(); }

  // The rows as "label id:value ...|...", or the error. It also sets `notes_`.
  std::string Read(const Names& contents, LabelKind labels = LabelKind::kClass) {
    Names rows;
    const auto add = [&](const RowBuilder& builder) {
      for (int64_t i = 0; i < builder.size(); ++i) {
        const Row row = builder.chunk()[i];
        rows.push_back(labels == LabelKind::kIgnored ? "?"
                                                     : builder.summary().labels[row.label].name);
        for (size_t at = 0; at < row.ids.size(); ++at) {
          absl::StrAppend(&rows.back(), " ", row.ids[at]);
          if (at < row.values.size())
            absl::StrAppend(&rows.back(), ":", std::bit_cast<float>(row.values[at]));
        }
      }
    };
    const std::string error = ErrorOf([&] {
      const DataFiles files = Write(contents);
      const RowFormat format = table_->Format(options_, features_, {labels}, /*is_training=*/false);
      const RowSummary summary = StreamRows(files, format, add);
      notes_ = format.notes_on ? absl::StrJoin(format.notes_on(files, summary), "\n") : "";
    });
    return error == "no error" ? absl::StrJoin(rows, "|") : error;
  }

  std::string FitAndRead(const Names& contents) {
    const std::string summary = Fit(contents);
    return absl::StrContains(summary, ": ") ? summary : Read(contents);
  }

  ScratchFolder folder_;
  DataOptions options_;
  ColumnChoices choices_;
  std::unique_ptr<TableEncoding> table_;
  int64_t features_ = 0;
  std::string notes_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TESTS_RUNTIME_INGEST_TABLE_FIXTURE_H_
