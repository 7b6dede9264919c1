#ifndef LOCKSTEP_RUNTIME_JOB_EXCLUSIONS_H_
#define LOCKSTEP_RUNTIME_JOB_EXCLUSIONS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/job/data_input.h"
#include "runtime/job/id_finder.h"
#include "runtime/job/pair_featurizer.h"
#include "runtime/world/world.h"

namespace lockstep {

// The CSR matrix [samples, items] of the items that a batch's users are not to be given, or an
// undefined tensor.
Tensor ExcludedItems(const Batch& batch);

// `valid`, with ExcludedItems that hold each user's items in `train`. A model ranks those first, so
// among them the held-out items would seem to do worse as it learns. If users often choose an item
// again, it returns `valid` as it is, with a note. All ranks call it.
std::shared_ptr<const Dataset> ExcludingTrainingItems(const World& world,
                                                      const PairFeaturizer& pairs,
                                                      const Dataset& train,
                                                      std::shared_ptr<const Dataset> valid);

// The pairs in some files. It knows users by name, so they may be new to the model.
class ExcludedPairs {
 public:
  // All ranks construct it.
  ExcludedPairs(const World& world, const PairFeaturizer& pairs, const DataInputs& inputs);

  // `data`, with ExcludedItems for these users, one for each sample. This object must outlive it.
  std::shared_ptr<const Dataset> ApplyTo(std::shared_ptr<const Dataset> data, const Names& users);

  // Whether there are pairs, and ApplyTo has met none of their users.
  bool is_unused() const { return !by_user_.empty() && !has_met_user_; }

 private:
  int64_t items_;
  IdFinder users_;
  bool has_met_user_ = false;
  absl::flat_hash_map<std::string, std::vector<int32_t>> by_user_;
};

// Warns if the model knows the items of fewer than half of a file's rows.
void WarnOfUnknownItems(const World& world, const std::filesystem::path& path, int64_t known,
                        int64_t rows);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_EXCLUSIONS_H_
