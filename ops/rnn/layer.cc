#include "ops/rnn/layer.h"

#include <utility>

#include "ops/device/graph.h"
#include "ops/rnn/recurrence.h"
#include "ops/rnn/sorted_recurrence.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"
#include "ops/tensor/row_merge.h"

namespace lockstep {
namespace {

InputRows InputRowsOf(const Ragged& x, const Tensor& table) {
  if (!table.defined()) return {x.values()};
  const Tensor& ids = x.values();
  const internal::IdGroups groups = GroupIds(ids, ids.elements(), table.size(0));
  const int64_t distinct = *groups.rows->count.data<int64_t>();
  const int64_t* const starts = groups.starts.data<int64_t>();
  // Lookup reports an id that is out of range.
  if (starts[distinct] != ids.elements()) return {Lookup(table, ids)};

  const int64_t* const members = groups.members.data<int64_t>();
  std::vector<int64_t> row_of_token(ids.elements());
  for (int64_t row = 0; row < distinct; ++row) {
    for (int64_t i = starts[row]; i < starts[row + 1]; ++i) row_of_token[members[i]] = row;
  }
  return {Lookup(table, groups.rows->ids.View({distinct})),
          InputRows::Sharing{Tensor::FromVector(std::move(row_of_token)), groups}};
}

// A matrix product's rounding depends on its shape. So an eager layer pads its tokens just as one
// in a CUDA graph does, and both give the same bits.
LayerResult RunMasked(const Layer& layer, const Ragged& x, const Tensor& table) {
  const auto [rows, count] =
      internal::Unwrap(table.defined() ? Lookup(table, x.values()) : x.values());
  const int64_t tokens = rows.size(0);
  const int64_t padding = CapacityFor(tokens) - tokens;
  const Tensor padded =
      padding == 0 ? rows
                   : Concatenate({rows, Tensor::Zeros({padding, rows.size(1)}, rows.options())});
  const auto [outputs, last] = RecurSorted(layer, padded, x.on_device());
  return {internal::Wrap({padding == 0 ? outputs : Slice(outputs, 0, 0, tokens), count}), last};
}

}  // namespace

kernels::CellType CellTypeOf(CellKind kind) {
  switch (kind) {
    case CellKind::kLstm:
      return kernels::CellType::kLstm;
    case CellKind::kGru:
      return kernels::CellType::kGru;
    case CellKind::kTanh:
      return kernels::CellType::kTanh;
    case CellKind::kRelu:
      return kernels::CellType::kRelu;
  }
  throw BadInput("Recurrent: unknown kind of cell");
}

LayerResult RunLayer(const Layer& layer, const Ragged& x, const Tensor& table) {
  if (x.values().device() == Device::kCuda) return RunMasked(layer, x, table);
  PackedSchedule schedule =
      MakePackedSchedule(x.starts(), LanesFor(x.size(), std::ssize(layer.weights)));
  const std::vector<int64_t> order = schedule.order;
  const LayerResult result = Recur(layer.StartingFrom(Reorder(layer.initial, order)),
                                   InputRowsOf(x, table), std::move(schedule));
  return {result.outputs, Reorder(result.last, InverseOf(order))};
}

std::vector<Tensor> InTapeOrder(CellKind kind, const Tensor& inputs, const RecurrentState& initial,
                                std::span<const CellWeights> weights) {
  std::vector<Tensor> all = {inputs, initial.hidden};
  if (kind == CellKind::kLstm) all.push_back(initial.cell);
  for (const CellWeights& w : weights) {
    all.insert(all.end(), {w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh});
    if (w.weight_hr.defined()) all.push_back(w.weight_hr);
  }
  return all;
}

RecurrentState ConcatenateStates(const std::vector<RecurrentState>& states, int axis) {
  if (states.size() == 1) return states.front();
  const auto join = [&](Tensor RecurrentState::* part) {
    std::vector<Tensor> parts;
    parts.reserve(states.size());
    for (const RecurrentState& state : states) parts.push_back(state.*part);
    return parts.front().defined() ? Concatenate(parts, axis) : Tensor();
  };
  return {join(&RecurrentState::hidden), join(&RecurrentState::cell)};
}

RecurrentState Reorder(const RecurrentState& state, const std::vector<int64_t>& order) {
  const Shape& shape = state.hidden.shape();
  std::vector<int64_t> rows;
  for (int64_t direction = 0; direction < shape[0]; ++direction) {
    for (const int64_t sequence : order) rows.push_back(direction * shape[1] + sequence);
  }
  const Tensor chosen = Tensor::FromVector(std::move(rows)).To(state.hidden.device());
  return MapState(state, [&](const Tensor& part) {
    return Reshape(TakeRows(Reshape(part, {shape[0] * shape[1], part.size(2)}), chosen),
                   part.shape());
  });
}

std::vector<int64_t> InverseOf(const std::vector<int64_t>& permutation) {
  std::vector<int64_t> inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

}  // namespace lockstep
