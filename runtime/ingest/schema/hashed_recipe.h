// How the models and checkpoints of format version 1 read a table. Their weights are stored by
// these ids, so the hashes, which docs/formats.md describes, can never change.

#ifndef LOCKSTEP_RUNTIME_INGEST_SCHEMA_HASHED_RECIPE_H_
#define LOCKSTEP_RUNTIME_INGEST_SCHEMA_HASHED_RECIPE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/ingest/feature_encoder.h"
#include "runtime/ingest/row_datasets.h"

namespace lockstep {

struct HashedRecipe {
  enum class Kind : uint8_t { kCategorical, kBucketed, kScaled, kLabel, kIgnored };
  static constexpr std::string_view kKindNames[] = {"categorical", "bucketed", "scaled", "label",
                                                    "ignored"};
  struct Entry {
    std::string name;
    Kind kind = Kind::kIgnored;
    // The ascending edges of a bucketed column's buckets.
    std::vector<double> edges;
    // A scaled column's mean and deviation.
    double mean = 0;
    double deviation = 1;
  };

  // Every column, in the order of the training file. One of them is the label.
  std::vector<Entry> columns;

  int64_t CountOf(Kind kind) const;
  // The fewest features that the columns fit in.
  int64_t FewestFeatures() const;
  // How the scaled columns' values change as batches are taken.
  std::vector<Scaling> Scalings() const;
  // A row's ids are one for each scaled column, in order, and above those a hash for each
  // categorical or bucketed one.
  std::shared_ptr<const ColumnEncoder> Encoder(int64_t features) const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_SCHEMA_HASHED_RECIPE_H_
