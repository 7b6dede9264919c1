#include "comm/gradients/bucket_plan.h"

#include "ops/primitives/arguments.h"

namespace lockstep {

std::vector<BucketPlan> PlanBuckets(const std::vector<int64_t>& sizes, int64_t bucket_elements) {
  // Each gradient starts on a cache line.
  constexpr int64_t kAlignment = 16;
  std::vector<BucketPlan> buckets(1);
  for (int parameter = static_cast<int>(sizes.size()) - 1; parameter >= 0; --parameter) {
    if (sizes[parameter] < 0) continue;
    if (buckets.back().elements >= bucket_elements) buckets.emplace_back();
    BucketPlan& bucket = buckets.back();
    bucket.members.push_back({parameter, bucket.elements});
    bucket.elements += DivideRoundingUp(sizes[parameter], kAlignment) * kAlignment;
  }
  return buckets;
}

}  // namespace lockstep
