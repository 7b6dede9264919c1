#include "ops/rnn/packed_layer.h"

#include "ops/rnn/cudnn_limits.h"
#include "ops/rnn/packed_schedule.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"

namespace lockstep {

LayerResult RunPacked(const PackedLayer& packed_layer, const Layer& layer, const Ragged& x) {
  const PackedSchedule schedule = MakePackedSchedule(x.starts(), /*lanes=*/1);
  const std::vector<int64_t>& running = schedule.lanes.front().running;
  if (running.empty() || std::ssize(running) > cudnn::kLongestSequence) return RunLayer(layer, x);

  std::vector<int64_t> tokens;
  std::vector<int64_t> lengths(running.front());
  for (int64_t step = 0; step < std::ssize(running); ++step) {
    for (int64_t row = 0; row < running[step]; ++row) {
      tokens.push_back(schedule.first_tokens[row] + step);
      ++lengths[row];
    }
  }
  const auto take = [](const Tensor& rows, const std::vector<int64_t>& chosen) {
    return TakeRows(rows, Tensor::FromVector(chosen).To(rows.device()));
  };
  const RecurrentState sorted = Reorder(layer.initial, schedule.order);
  const auto states_of = [&](int64_t begin, int64_t end) {
    return MapState(sorted, [&](const Tensor& all) { return Slice(all, 1, begin, end); });
  };
  const LayerResult packed = packed_layer(layer.StartingFrom(states_of(0, running.front())),
                                          take(x.values(), tokens), lengths);
  const RecurrentState last =
      ConcatenateStates({packed.last, states_of(running.front(), x.size())}, 1);
  return {take(packed.outputs, InverseOf(tokens)), Reorder(last, InverseOf(schedule.order))};
}

}  // namespace lockstep
