#ifndef LOCKSTEP_RUNTIME_JOB_PAIR_FEATURIZER_H_
#define LOCKSTEP_RUNTIME_JOB_PAIR_FEATURIZER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/job/featurizer.h"
#include "runtime/job/table_encoding.h"

namespace lockstep {

// Reads a table of pairs of a user and an item. A batch has the features that InputsOfSide names,
// and its labels are the items' numbers. An item that the model does not know has the number after
// all.
class PairFeaturizer final : public Featurizer {
 public:
  // What the training rows say of the items that occur in them.
  struct SeenItems {
    // The last row that has each, with its label.
    std::shared_ptr<const Dataset> rows;
    // For all items: how many of the rows that are not held out have it.
    std::vector<int64_t> counts;
  };

  PairFeaturizer(Settings& settings, bool trained);

  void Study(const Survey& survey) override;
  RowFormat TrainingFormat(const DataFiles& files) override;
  DataSplit Fit(const DataFiles& files, const std::shared_ptr<const Rows>& rows,
                double valid_fraction, RandomKey key) override;
  // With labels it reads only the name of a pair's item, since the model holds its vector.
  RowFormat Format(bool with_labels) const override;
  std::shared_ptr<const Dataset> Samples(const std::shared_ptr<const Rows>& rows,
                                         bool with_labels) const override;
  const Schema* schema() const override { return table_.has_value() ? table_->schema() : nullptr; }
  std::string Guesses() const override { return schema()->Guesses(); }
  void Describe(nlohmann::ordered_json& description) const override;

  // How to parse a file that has only the user's columns.
  RowFormat FormatOfUsers() const;
  // How to parse a file of pairs for no more than the names of each user and item, which it keeps.
  RowFormat FormatOfNames() const;

  const std::optional<TableEncoding>& table() const { return table_; }
  // The same, which throws until the featurizer has been fitted or loaded.
  const TableEncoding& encoding() const;
  // The items that the model can recommend. Those of the model that training began from come first.
  const Names& items() const { return items_; }
  // The values that the first of the user's columns lists.
  Names ListUsers() const;
  const SeenItems& seen() const { return seen_; }

 private:
  void Restore(Settings& saved);
  Numbering AddItems(const RowSummary& summary);
  void CountItems(const Rows& rows, const Numbering& numbering,
                  const std::shared_ptr<const Dataset>& all, const Dataset* held_out);
  std::shared_ptr<const Dataset> DatasetOf(const std::shared_ptr<const Rows>& rows,
                                           std::optional<Numbering> items) const;
  RowFormat FormatWith(const LabelRule& labels, bool is_training, bool with_item_side) const;

  ColumnChoices choices_;
  std::optional<TableEncoding> table_;
  Names items_;
  SeenItems seen_;
  // The ranks that Study was called on, which share the work of Fit.
  Communicator* communicator_ = nullptr;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_PAIR_FEATURIZER_H_
