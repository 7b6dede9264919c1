#ifndef LOCKSTEP_OPS_LOSS_LOSS_KERNELS_H_
#define LOCKSTEP_OPS_LOSS_LOSS_KERNELS_H_

#include <cmath>
#include <cstdint>

#include "ops/device/fault.h"
#include "ops/primitives/arguments.h"

namespace lockstep::kernels {

template <typename T>
struct ClassScores {
  const T* logits;
  // The forward pass saves each row's largest logit, and the log of the sum of exp(logit -
  // largest). They stay apart because, for large logits, adding them would round the second away.
  T* largest;
  T* log_sums;
  Indices labels;
  int64_t rows;
  int64_t classes;
  // The forward pass writes 0 here for rows with the ignored label, and 1 for the others. Null if
  // no label is ignored.
  T* counted;
};

template <typename T>
struct CrossEntropy {
  ClassScores<T> scores;
  int64_t ignored_label;
  T* losses;
  FaultReport fault;
};

template <typename T>
struct CrossEntropyGradient {
  ClassScores<T> scores;
  const T* dy;
  T* dx;
};

template <typename T>
struct MaskRepeatedClasses {
  T* logits;
  int64_t rows;
  int64_t classes;
  const int64_t* ids;
  const int64_t* labels;
};

}  // namespace lockstep::kernels

#ifdef LOCKSTEP_TARGET

#include "ops/primitives/kernel.h"

namespace lockstep::LOCKSTEP_TARGET {

template <typename T>
void Run(Queue queue, const kernels::CrossEntropy<T>& k) {
  const kernels::ClassScores<T> s = k.scores;
  const auto score_row = [=] LOCKSTEP_DEVICE(int64_t row, auto team) {
    const T* const logits = s.logits + row * s.classes;
    const T largest = team.Reduce(s.classes, -INFINITY, math::Larger(),
                                  [&](auto tile) { return tile.Load(logits); });
    const T sum = team.Reduce(s.classes, 0, math::Plus(), [&](auto tile) {
      return math::Exp(tile.Load(logits) - tile.Splat(largest));
    });
    if (!team.is_leader()) return;
    s.largest[row] = largest;
    s.log_sums[row] = math::Log(sum);
    const bool counts = s.counted == nullptr || s.labels[row] != k.ignored_label;
    if (s.counted != nullptr) s.counted[row] = counts ? 1 : 0;
    const bool valid = counts && InRange(s.labels[row], s.classes, k.fault);
    k.losses[row] = valid ? (largest - logits[s.labels[row]]) + s.log_sums[row] : 0;
  };
  ForEachRow<T>(queue, s.rows, s.classes, score_row, /*cost=*/4);
}

template <typename T>
LOCKSTEP_INLINE bool IsIgnored(const kernels::ClassScores<T>& s, int64_t row) {
  return s.counted != nullptr && s.counted[row] == 0;
}

template <typename T>
void Run(Queue queue, const kernels::CrossEntropyGradient<T>& k) {
  const kernels::ClassScores<T> s = k.scores;
  ForEachTile<T>(
      queue, s.rows, s.classes,
      [=] LOCKSTEP_DEVICE(int64_t row, auto tile) {
        // An ignored row's logits may all be -infinity, and its softmax would then be NaN.
        if (IsIgnored(s, row)) return tile.Store(k.dx + row * s.classes, tile.Splat(0));
        const auto shifted = tile.Load(s.logits + row * s.classes) - tile.Splat(s.largest[row]);
        const auto softmax = math::Exp(shifted - tile.Splat(s.log_sums[row]));
        tile.Store(k.dx + row * s.classes, softmax * tile.Splat(k.dy[row]));
      },
      /*cost=*/4);
  ParallelFor(queue, s.rows, [=] LOCKSTEP_DEVICE(int64_t row) {
    const int64_t label = s.labels[row];
    if (label >= 0 && label < s.classes && !IsIgnored(s, row))
      k.dx[row * s.classes + label] -= k.dy[row];
  });
}

template <typename T>
void Run(Queue queue, const kernels::MaskRepeatedClasses<T>& k) {
  // A GPU gives each logit a thread, and a CPU each row.
  const int64_t span = kIsGpu ? 1 : k.classes;
  const auto mask = [=] LOCKSTEP_DEVICE(int64_t part) {
    const int64_t row = part * span / k.classes;
    const int64_t first = part * span - row * k.classes;
    const int64_t label = k.labels[row];
    const int64_t id = k.ids[label];
    for (int64_t i = first; i < first + span; ++i) {
      if (k.ids[i] == id && i != label) k.logits[row * k.classes + i] = -INFINITY;
    }
  };
  ParallelFor(queue, kIsGpu ? k.rows * k.classes : k.rows, mask, span);
}

LOCKSTEP_EXPORT_FLOATING(kernels::MaskRepeatedClasses);
LOCKSTEP_EXPORT_FLOATING(kernels::CrossEntropy);
LOCKSTEP_EXPORT_FLOATING(kernels::CrossEntropyGradient);

}  // namespace lockstep::LOCKSTEP_TARGET

#endif  // LOCKSTEP_TARGET
#endif  // LOCKSTEP_OPS_LOSS_LOSS_KERNELS_H_
