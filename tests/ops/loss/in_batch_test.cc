#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

LOCKSTEP_OPERATOR_CASES(InBatch, {"InBatchSoftmaxLoss", kCapturable, [](const Inputs& in) {
                                    return InBatchSoftmaxLoss(Batch(), in[0],
                                                              {in[1], in[2], in[3]});
                                  }});

}  // namespace
}  // namespace lockstep
