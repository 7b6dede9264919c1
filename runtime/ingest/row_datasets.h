#ifndef LOCKSTEP_RUNTIME_INGEST_ROW_DATASETS_H_
#define LOCKSTEP_RUNTIME_INGEST_ROW_DATASETS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/data/dataset.h"
#include "runtime/data/sampling.h"
#include "runtime/ingest/rows.h"

namespace lockstep {

// The numbers that a model has for the ids or labels in rows.
struct Numbering {
  // Every number in the rows is below this.
  int64_t count = 0;
  // The model's number for each number in the rows. Empty if the two are the same.
  std::vector<int32_t> renumbered;
};

struct RowLabels {
  DType dtype = DType::kFloat32;
  // The numbering of the classes. Empty for regression, where a row's label is a float's bits.
  std::optional<Numbering> classes;
  // For regression, what each label is divided by.
  double scale = 1;
};

// A value becomes (value - mean) * factor, and an infinity becomes 3 or -3.
struct Scaling {
  double mean;
  double factor;
};

// Inputs are CSR with `features` columns, of which the first have one of `scalings` each.
std::shared_ptr<const Dataset> CsrDataset(std::shared_ptr<const Rows> rows, int64_t features,
                                          std::vector<Scaling> scalings,
                                          std::optional<RowLabels> labels);

// Splits `data`, which is a data set of `rows`, by Row::is_held_out.
DataSplit SplitAsMarked(const Rows& rows, const std::shared_ptr<const Dataset>& data);

// A data set in which each row is a sequence of token ids.
std::shared_ptr<const Dataset> TokenDataset(std::shared_ptr<const Rows> rows, Numbering tokens,
                                            std::optional<RowLabels> labels);

// A row's ids hold the bytes of an `image`, which become floats from 0 to 1.
std::shared_ptr<const Dataset> ImageDataset(std::shared_ptr<const Rows> rows, Shape image,
                                            std::optional<RowLabels> labels);

// The rows run on as one text, whose tokens at `positions` are cut into windows. Each of them but
// the first is the label of the one before it, in exactly one window.
std::shared_ptr<const Dataset> WindowDataset(std::shared_ptr<const Rows> rows, Numbering tokens,
                                             Range positions, int64_t window);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ROW_DATASETS_H_
