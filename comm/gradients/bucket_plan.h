#ifndef LOCKSTEP_COMM_GRADIENTS_BUCKET_PLAN_H_
#define LOCKSTEP_COMM_GRADIENTS_BUCKET_PLAN_H_

#include <cstdint>
#include <vector>

namespace lockstep {

// Dense gradients that travel as one message.
struct BucketPlan {
  struct Member {
    int parameter;
    int64_t offset;

    bool operator==(const Member&) const = default;
  };
  std::vector<Member> members;
  int64_t elements = 0;
};

// Groups parameters of these sizes, the last first, as backward finishes them. A bucket closes once
// it has `bucket_elements`. Sizes below zero are left out. There is always at least one bucket.
std::vector<BucketPlan> PlanBuckets(const std::vector<int64_t>& sizes, int64_t bucket_elements);

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_GRADIENTS_BUCKET_PLAN_H_
