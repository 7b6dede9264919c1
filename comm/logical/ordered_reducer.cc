#include "comm/logical/ordered_reducer.h"

#include <utility>

#include "comm/logical/ordered_norm.h"
#include "ops/autograd/gradient_slot.h"
#include "ops/elementwise/elementwise.h"
#include "ops/primitives/fixed_order.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {

OrderedReducer::OrderedReducer(const LogicalRanks& ranks, const std::vector<Parameter>& parameters)
    : ranks_(ranks), parameters_(parameters) {
  for (const Parameter& parameter : parameters) {
    // A part's gradient must outlive the next part's backward pass, which a bucket would not.
    internal::SlotOf(parameter.tensor).KeepIn({});
    if (parameter.is_table) tables_.push_back({parameter.tensor});
  }
  table_sums_.resize(tables_.size());
}

std::vector<Tensor> OrderedReducer::Leaves() const {
  std::vector<Tensor> leaves;
  leaves.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_) {
    leaves.push_back(parameter.is_sharded() ? internal::ShardIn(parameter.tensor)->fetched->rows
                                            : parameter.tensor);
  }
  return leaves;
}

void OrderedReducer::AddPart(const LocalLoss& loss) {
  const TensorOptions options = parameters_.front().values().options();
  const std::vector<Tensor> leaves = Leaves();
  std::vector<Tensor> terms;
  std::vector<double> counts;
  auto table = tables_.begin();
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Tensor gradient = internal::SlotOf(leaves[i]).Sum();
    internal::SlotOf(leaves[i]).Clear();
    counts.push_back(gradient.defined() ? 1 : 0);
    if (parameters_[i].is_table) {
      const bool is_dense = gradient.defined() && gradient.storage() == Storage::kDense;
      (table++)->gradients.push_back(is_dense ? WithAllRows(gradient) : gradient);
    } else {
      terms.push_back(gradient.defined() ? gradient
                                         : Tensor::Zeros(parameters_[i].values().shape(), options));
    }
  }
  counts.insert(counts.end(), {static_cast<double>(loss.count), 0});
  const Tensor totals =
      Converted(Tensor::FromVector(std::move(counts)), options.dtype).To(options.device);
  for (const Tensor& count : loss.counts_on_device)
    AddInto(totals.View({}, std::ssize(leaves)), count);
  if (loss.sum.defined()) totals.View({}, std::ssize(leaves) + 1).CopyFrom(loss.sum);
  terms.push_back(totals);
  (tree_.has_value() ? *tree_ : tree_.emplace(ranks_)).Add(std::move(terms));
}

void OrderedReducer::EndBatch() {
  if (!tree_.has_value()) return;
  std::vector<Tensor> sums = tree_->Finish();
  tree_.reset();
  for (size_t i = 0; i < dense_sums_.size(); ++i) sums[i] = dense_sums_[i] + sums[i];
  dense_sums_ = std::move(sums);
  for (size_t i = 0; const Tensor& sum : SumRowsInOrder(ranks_, tables_)) {
    tables_[i].gradients.clear();
    table_sums_[i++].push_back(sum);
  }
}

ReducedGradients OrderedReducer::Finish() {
  const Tensor& totals = dense_sums_.back();
  const int64_t count = std::ssize(parameters_);
  ReducedGradients reduced{.reached = totals.View({count}),
                           .loss_sum = totals.View({}, count + 1),
                           .loss_count = totals.View({}, count)};
  auto dense = dense_sums_.begin();
  auto table = table_sums_.begin();
  for (const Parameter& parameter : parameters_) {
    const internal::FixedOrderScope in_order;
    if (!parameter.is_table) {
      reduced.sums.push_back(*dense++);
      continue;
    }
    reduced.sums.push_back(table->size() == 1 ? table->front() : SumRowSparse(*table));
    ++table;
  }
  reduced.norm_totals = OrderedNormTotals(ranks_.communicator, parameters_, reduced.sums);
  for (size_t i = 0; i < parameters_.size(); ++i)
    reduced.sums[i] = parameters_[i].UpdatedPartOf(reduced.sums[i]);
  return reduced;
}

}  // namespace lockstep
