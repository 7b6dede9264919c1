#ifndef LOCKSTEP_RUNTIME_JOB_TABLE_READER_H_
#define LOCKSTEP_RUNTIME_JOB_TABLE_READER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/dataset.h"

namespace lockstep::internal {
struct FittedTable;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// The members mean what the keys of a job's [data] with the same names do.
struct TableOptions {
  // If it is empty, the data sets have no labels.
  std::string label_column;
  // Whether a label is a float32 number to predict. Otherwise it is the int32 number of its class.
  bool regression = false;
  std::string weight_column;
  std::vector<std::string> categorical;
  std::vector<std::string> numeric;
  std::vector<std::string> lists;
  std::vector<std::string> dates;
  std::vector<std::string> ignore;
  // More keys of [data], such as "data.separator=;".
  std::vector<std::string> assignments;
};

// One of the named features that a TableReader gives.
struct TableFeature {
  enum class Kind : uint8_t {
    // float32 [rows, 1], scaled to a mean of 0 and a deviation of about 1. Missing is 0.
    kNumber,
    // int64 [rows], for an Embedding. The id of a missing or unknown value is 0.
    kId,
    // Sequences of such ids, in ascending order.
    kIds
  };

  // The column's name. A column's further views add ".id", ".number", ".hour", ".weekday", ".day"
  // or ".month".
  std::string name;
  Kind kind;
  // The rows that an Embedding of the ids needs, or 0 for a number.
  int64_t ids = 0;
};

// Reads CSV, TSV and Parquet files as named features, by the rules of the built-in models.
//
//   const TableReader reader({"train.csv"}, {.label_column = "click"});
//   const FeatureDataset train = reader.Read({"train.csv"}), valid = reader.Read({"valid.csv"});
//   const Embedding users(model.Child("users"), reader.feature("user_id").ids, 16);
class TableReader {
 public:
  // Learns the columns' kinds, scales and categories from all rows of the training files. The same
  // files always give the same features, on any rank.
  explicit TableReader(const std::vector<std::filesystem::path>& paths,
                       const TableOptions& options = {});

  // Reads files like the training files into memory. Without `with_labels`, they need no labels.
  FeatureDataset Read(const std::vector<std::filesystem::path>& paths,
                      bool with_labels = true) const;

  const std::vector<TableFeature>& features() const;
  // An unknown name throws an Error that lists the known ones.
  const TableFeature& feature(std::string_view name) const;
  // The name of each class, in ascending order.
  const std::vector<std::string>& classes() const;

 private:
  std::shared_ptr<const internal::FittedTable> table_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_TABLE_READER_H_
