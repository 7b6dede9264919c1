#include "runtime/models/lstm_language_model.h"

#include "ops/control/control_flow.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"

namespace lockstep {

LstmLanguageModel::LstmLanguageModel(const Module& module, const LstmEncoderOptions& options)
    : encoder_(module, options),
      output_(module.Child("output"), encoder_.width(), options.vocabulary) {
  if (options.bidirectional)
    throw BadInput("LstmLanguageModel: a bidirectional encoder would see the tokens to predict");
}

void LstmLanguageModel::StartAtFrequencies(const std::vector<int64_t>& counts) const {
  if (std::ssize(counts) != encoder_.options().vocabulary) {
    throw BadInput("StartAtFrequencies: ", counts.size(), " counts for a vocabulary of ",
                   encoder_.options().vocabulary);
  }
  const Tensor smoothed = Cast(Tensor::FromVector(counts), output_.bias.dtype()) + 1;
  output_.bias.CopyFrom(Log(smoothed / Sum(smoothed)));
}

Tensor LstmLanguageModel::operator()(const Ragged& ids, const Noise& noise) const {
  return output_(
      Dropout(encoder_(ids, noise).outputs, encoder_.options().dropout, noise.Fork("outputs"))
          .values());
}

Tensor LstmLanguageModel::NextLogits(const Ragged& ids) const {
  return output_(encoder_.TopState(encoder_(ids).last));
}

std::vector<int64_t> LstmLanguageModel::Generate(const std::vector<int32_t>& prompt,
                                                 const Sampling& sampling) const {
  const Ragged start(Tensor::FromVector(prompt).To(output_.bias.device()),
                     Tensor::FromVector<int64_t>({std::ssize(prompt)}));
  const Tensor one = Tensor::FromVector<int64_t>({1});
  // The loop carries the hidden state and, for an LSTM, the cell state.
  const auto carried = [](const RecurrentState& state) {
    return state.cell.defined() ? LoopState{state.hidden, state.cell} : LoopState{state.hidden};
  };
  int64_t step = 0;
  const auto decode = [&](const LoopState& carry) -> LoopStep {
    const RecurrentState state{carry[0], carry.size() > 1 ? carry[1] : Tensor()};
    const Tensor token = DrawToken(output_(encoder_.TopState(state)), sampling, step++);
    return {carried(encoder_(Ragged(token, one), {}, state).last), {token}};
  };
  const LoopResult loop =
      WhileLoop([](const LoopState& /*carry*/) { return true; }, decode,
                carried(encoder_(start).last), sampling.length, {{{1}, DType::kInt64}});
  return loop.outputs[0].ToVector<int64_t>();
}

}  // namespace lockstep
