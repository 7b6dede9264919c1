#ifndef LOCKSTEP_RUNTIME_JOB_EXCLUSIONS_H_
#define LOCKSTEP_RUNTIME_JOB_EXCLUSIONS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/job/pair_featurizer.h"
#include "runtime/world/world.h"

namespace lockstep {

// The CSR matrix [samples, items] of the items that a batch's users are not to be given, or an
// undefined tensor. It never has a sample's own item.
Tensor ExcludedItems(const Batch& batch);

// `valid`, with ExcludedItems that hold each user's items in `train`. All ranks call it. A model
// ranks those first, so among them the held-out items would seem to do worse as it learns.
std::shared_ptr<const Dataset> ExcludingTrainingItems(const World& world,
                                                      const PairFeaturizer& pairs,
                                                      const Dataset& train,
                                                      std::shared_ptr<const Dataset> valid);

// The pairs in some files. It knows users by name, so they may be new to the model.
class ExcludedPairs {
 public:
  // All ranks construct it.
  ExcludedPairs(const World& world, const PairFeaturizer& pairs, const Files& paths);

  // `data`, with ExcludedItems for these users, one for each sample. This object must outlive it.
  std::shared_ptr<const Dataset> ApplyTo(std::shared_ptr<const Dataset> data, Names users) const;

 private:
  int64_t items_;
  absl::flat_hash_map<std::string, std::vector<int32_t>> by_user_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_EXCLUSIONS_H_
