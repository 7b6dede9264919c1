#ifndef LOCKSTEP_OPS_RAGGED_RAGGED_H_
#define LOCKSTEP_OPS_RAGGED_RAGGED_H_

#include <cstdint>
#include <functional>
#include <span>

#include "ops/random/random.h"
#include "ops/tensor/tensor.h"

namespace lockstep::internal {
struct DeviceLengths;
}  // namespace lockstep::internal

namespace [[gnu::visibility("default")]] lockstep {

// Sequences of any lengths, zero included, stored one after the other with no padding.
class Ragged {
 public:
  // `values` is dense [tokens, ...] of any type, and `lengths` integer [sequences] with that sum.
  // Lengths are kept on the CPU; if they are given on a GPU, copying them waits for it.
  Ragged(Tensor values, const Tensor& lengths);

  const Tensor& values() const { return values_; }
  // The number of tokens in each sequence, as int64 [sequences] on the CPU.
  const Tensor& lengths() const { return lengths_; }
  int64_t size() const { return lengths_.size(0); }
  // Sequence i is rows starts()[i] to starts()[i + 1] - 1 of the values.
  std::span<const int64_t> starts() const;

  // A Ragged with this one's lengths, and `values` for its tokens.
  Ragged With(Tensor values) const;

  // The lengths as kernels take them, on the device of the values. Only operators call this.
  internal::DeviceLengths on_device() const;

 private:
  void RequireARowForEachToken() const;

  Tensor values_;
  Tensor lengths_;
  // Where each sequence starts. Undefined during graph capture, when only the device knows that.
  Tensor starts_;
};

// Packs a padded tensor [sequences, steps, ...]. What lies past a sequence's length is never read.
Ragged Unpad(const Tensor& padded, const Tensor& lengths);
// Returns a padded tensor [sequences, steps, ...], with zeros past each length.
Tensor Pad(const Ragged& x, int64_t steps);

// The sequences that the integer vector `rows` names.
Ragged TakeRows(const Ragged& x, const Tensor& rows);

// Each of these reduces floating sequences over time, to [sequences, ...]. An empty sequence gives
// zeros.
Tensor SumOverTime(const Ragged& x);
Tensor MeanOverTime(const Ragged& x);
Tensor FirstOverTime(const Ragged& x);
// The maximum is NaN if any token is. Tied tokens share the gradient equally.
Tensor MaxOverTime(const Ragged& x);

// x with the values that `function` gives for it, a row for each token. Unlike a plain call, this
// lets one CUDA graph serve batches with different numbers of tokens: on a GPU, the function's
// argument has spare rows of zeros after the last token. So the function must treat rows apart from
// each other, except through operators that take a Ragged, and must stay finite on the spare ones.
Ragged MapTokens(const Ragged& x, const std::function<Tensor(const Ragged&)>& function);

// Each token's int64 place in its sequence, from 0, for looking up learned positions.
Ragged TokenPositions(const Ragged& x);

// `noise` has a position for each sequence. A token's mask depends on that position and on the
// token's index in its sequence, and not on the rest of the batch.
Ragged Dropout(const Ragged& x, double rate, const Noise& noise);

}  // namespace lockstep

#endif  // LOCKSTEP_OPS_RAGGED_RAGGED_H_
