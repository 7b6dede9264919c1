#ifndef LOCKSTEP_RUNTIME_JOB_PAIR_COLUMNS_H_
#define LOCKSTEP_RUNTIME_JOB_PAIR_COLUMNS_H_

#include <vector>

#include "runtime/ingest/schema/column_choices.h"

namespace lockstep {

// The positions of each tower's columns, in the job's order.
struct PairColumns {
  std::vector<size_t> user;
  std::vector<size_t> item;
};

// Finds the towers' columns, and completes `kinds` for them. Throws BadInput for a column that is
// in both towers, or in neither and has no other use.
PairColumns AssignTowers(const TabularSample& sample, const ColumnChoices& choices,
                         ChosenKinds& kinds);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_PAIR_COLUMNS_H_
