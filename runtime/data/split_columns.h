#ifndef LOCKSTEP_RUNTIME_DATA_SPLIT_COLUMNS_H_
#define LOCKSTEP_RUNTIME_DATA_SPLIT_COLUMNS_H_

#include <memory>
#include <string>
#include <vector>

#include "ops/base/range.h"
#include "runtime/data/dataset.h"

namespace lockstep {

// Some neighbouring columns of a CSR matrix, as a feature of their own.
struct ColumnRange {
  std::string feature;
  Range columns;
  bool is_dense = false;
};

// The samples of `data`, with its float32 CSR inputs on the CPU cut into features. The ranges
// ascend and cover all columns. An empty one gives no feature.
std::shared_ptr<const Dataset> SplitColumns(std::shared_ptr<const Dataset> data,
                                            std::vector<ColumnRange> ranges);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_SPLIT_COLUMNS_H_
