#include "runtime/data/synthetic_tokens.h"

#include <cmath>
#include <utility>
#include <vector>

#include "ops/random/philox.h"
#include "runtime/data/sampling.h"

namespace lockstep {
namespace {

class SyntheticWindows final : public Dataset {
 public:
  SyntheticWindows(int64_t samples, int64_t window, int64_t vocabulary)
      : samples_(samples), window_(window), vocabulary_(vocabulary) {}

  int64_t size() const override { return samples_; }
  bool IsThreadSafe() const override { return true; }
  std::optional<int64_t> BytesToCopy() const override { return samples_ * window_ * 8; }

  Tensor Lengths(const Tensor& rows) const override {
    return Tensor::FromVector(std::vector(rows.elements(), window_));
  }

  Batch Take(const Tensor& rows) const override {
    constexpr uint64_t kTextKey = 1;
    constexpr uint64_t kSuccessorKey = 2;
    std::vector<int32_t> inputs;
    std::vector<int32_t> labels;
    for (const int64_t row : NumbersOf(rows)) {
      int32_t token = TokenFrom(Philox(kTextKey, 0, row));
      for (int64_t step = 1; step <= window_; ++step) {
        inputs.push_back(token);
        const RandomWords words = Philox(kTextKey, step, row);
        token = TokenFrom(words.Uniform(1) < 0.5 ? words : Philox(kSuccessorKey, token, 0));
        labels.push_back(token);
      }
    }
    return {.inputs = Tensor::FromVector(std::move(inputs)),
            .labels = Tensor::FromVector(std::move(labels)),
            .lengths = Lengths(rows)};
  }

 private:
  int32_t TokenFrom(const RandomWords& words) const {
    return static_cast<int32_t>(std::pow(static_cast<double>(vocabulary_), words.Uniform(0)));
  }

  const int64_t samples_;
  const int64_t window_;
  const int64_t vocabulary_;
};

}  // namespace

std::shared_ptr<const Dataset> SyntheticTokens(int64_t samples, int64_t window,
                                               int64_t vocabulary) {
  return std::make_shared<SyntheticWindows>(samples, window, vocabulary);
}

}  // namespace lockstep
