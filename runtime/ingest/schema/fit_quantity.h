#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_FIT_QUANTITY_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_FIT_QUANTITY_H_

#include <optional>
#include <vector>

#include "runtime/ingest/schema/histogram.h"
#include "runtime/ingest/schema/schema.h"

namespace lockstep {

// The scale and knots for a column's numbers, or nothing if they are all the same. If it
// `extrapolates`, the scaled view goes on some way past the numbers that training saw.
std::optional<Quantity> FitQuantity(const Bins& bins, NumberViews views, bool extrapolates);

// The calendar's parts that vary among the times, and that come round at least about twice.
std::vector<CalendarPart> CalendarOf(const Bins& times);

// Whether most numbers lie near the least and a few far above, unlike ids that were given in turn.
bool LookLikeCounts(const Bins& numbers);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_FIT_QUANTITY_H_
