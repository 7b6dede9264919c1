#ifndef LOCKSTEP_RUNTIME_DATA_SYNTHETIC_CLICKS_H_
#define LOCKSTEP_RUNTIME_DATA_SYNTHETIC_CLICKS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/data/dataset.h"

namespace lockstep {

struct ClickShape {
  struct Field {
    int64_t rows;
    // The ids in each sample.
    int64_t bag;
  };

  int64_t samples = 0;
  int64_t numbers = 0;
  std::vector<Field> fields;
  // The columns between the numbers and the first field's ids, which no sample has.
  int64_t gap = 0;
  uint64_t seed = 1;
};

// Clicks that are made as they are taken. The inputs are CSR, with the numbers and then the rows of
// each field. An id's frequency falls about as 1 / its rank, and the frequent ids are scattered.
// The labels are 0 or 1, and follow a hidden logistic model of the numbers and ids.
std::shared_ptr<const Dataset> SyntheticClicks(const ClickShape& shape);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_SYNTHETIC_CLICKS_H_
