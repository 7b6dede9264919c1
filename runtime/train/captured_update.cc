#include "runtime/train/captured_update.h"

#include <memory>

#include "ops/tensor/in_place.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

// A half more at the least, which bounds the number of recordings by the table's size.
Tensor WithRoomToGrow(const Tensor& sum) {
  const internal::RowSet& rows = *sum.state().rows;
  const int64_t capacity = std::min(CapacityFor(rows.capacity() * 3 / 2), sum.size(0));
  return internal::MakeRowSparse(
      sum.shape(),
      std::make_shared<internal::RowSet>(Tensor::Empty({capacity}, rows.ids.options()),
                                         Tensor::Empty({}, rows.ids.options())),
      Tensor::Empty({capacity, sum.size(1)}, sum.options()));
}

}  // namespace

void CapturedUpdate::Run(ReducedGradients gradients) {
  kept_.resize(gradients.sums.size());
  std::vector<Tensor> to;
  std::vector<Tensor> from;
  for (size_t i = 0; i < kept_.size(); ++i) {
    Tensor& sum = gradients.sums[i];
    const auto rows = sum.state().rows;
    if (!rows) continue;
    if (!kept_[i].defined() || kept_[i].state().rows->capacity() < rows->capacity()) {
      graph_.reset();
      kept_[i] = WithRoomToGrow(sum);
    }
    const internal::TensorState& kept = kept_[i].state();
    const Tensor& values = sum.state().values;
    to.insert(to.end(), {kept.rows->count, kept.rows->ids.View(rows->ids.shape()),
                         kept.values.View(values.shape())});
    from.insert(from.end(), {rows->count, rows->ids, values});
    sum = kept_[i];
  }
  CopyAll(to, from);
  if (!graph_.has_value())
    graph_.emplace(MakeArena(Device::kCuda), [&] { optimizer_.Step(gradients); });
  graph_->Replay();
}

}  // namespace lockstep
