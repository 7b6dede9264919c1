#include "runtime/train/captured_update.h"

#include <memory>

#include "ops/tensor/in_place.h"
#include "ops/tensor/storage.h"

namespace lockstep {
namespace {

// Growing by at least a half bounds the number of captures by the logarithm of the table's size.
Tensor WithRoomToGrow(const Tensor& sum) {
  const Tensor ids = internal::RowIds(sum);
  const int64_t capacity = std::min(CapacityFor(ids.size(0) * 3 / 2), sum.size(0));
  return internal::MakeRowSparse(sum.shape(), Tensor::Empty({capacity}, ids.options()),
                                 Tensor::Empty({}, ids.options()),
                                 Tensor::Empty({capacity, sum.size(1)}, sum.options()));
}

}  // namespace

void CapturedUpdate::Run(ReducedGradients gradients) {
  kept_.resize(gradients.sums.size());
  std::vector<Tensor> to;
  std::vector<Tensor> from;
  for (size_t i = 0; i < kept_.size(); ++i) {
    Tensor& sum = gradients.sums[i];
    const Tensor ids = internal::RowIds(sum);
    if (!ids.defined()) continue;
    Tensor& kept = kept_[i];
    if (!kept.defined() || internal::RowIds(kept).size(0) < ids.size(0)) {
      graph_.reset();
      kept = WithRoomToGrow(sum);
    }
    const Tensor values = internal::StoredValues(sum);
    to.insert(to.end(), {internal::RowCount(kept), internal::RowIds(kept).View(ids.shape()),
                         internal::StoredValues(kept).View(values.shape())});
    from.insert(from.end(), {internal::RowCount(sum), ids, values});
    sum = kept_[i];
  }
  CopyAll(to, from);
  if (!graph_.has_value())
    graph_.emplace(MakeArena(Device::kCuda), [&] { optimizer_.Step(gradients); });
  graph_->Replay();
}

}  // namespace lockstep
