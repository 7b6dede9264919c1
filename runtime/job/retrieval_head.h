#ifndef LOCKSTEP_RUNTIME_JOB_RETRIEVAL_HEAD_H_
#define LOCKSTEP_RUNTIME_JOB_RETRIEVAL_HEAD_H_

#include <memory>

#include "runtime/job/head.h"

namespace lockstep {

// The head for a network with a Retrieval. It trains on in-batch negatives, with cosines divided by
// `temperature` as logits, and predicts a pair's cosine. It reports recall and ndcg: for each row,
// of its item among the ten best of all items but ExcludedItems.
std::shared_ptr<const Head> RetrievalHead(double temperature);

// The head's metrics for a model that gives every user the items with the largest `counts`.
Metrics RankByPopularity(const World& world, const std::vector<int64_t>& counts,
                         const Dataset& data);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_RETRIEVAL_HEAD_H_
