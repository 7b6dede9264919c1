#include <cmath>
#include <cstdlib>
#include <numeric>
#include <random>

#include "absl/strings/match.h"
#include "ops/device/allocator.h"
#include "ops/device/graph.h"
#include "ops/rnn/packed_layer.h"
#include "ops/rnn/sorted_recurrence.h"
#include "tests/support/operator_cases.h"

namespace lockstep {
namespace {

using testing::Each;
using testing::HasSubstr;

bool TestsAGpu() {
  const char* const device = std::getenv("LOCKSTEP_TEST_DEVICE");
  return device != nullptr && std::string_view(device) == "cuda";
}

Tensor Joined(const Inputs& parts) {
  Inputs flat;
  for (const Tensor& part : parts) {
    if (part.defined()) flat.push_back(Reshape(part, {part.elements()}));
  }
  return Concatenate(flat);
}

Tensor Joined(const RecurrentResult& result) {
  return Joined({result.outputs.values(), result.last.hidden, result.last.cell});
}

// As in tools/golden/recurrent.py.
constexpr CellClip kClip = {-0.3, 0.5};

// The options that a test's name asks for, such as "ClippedLstm" or "GruWithCudnn".
RnnOptions OptionsNamed(std::string_view name, RnnOptions options = {}) {
  const auto has = [&](std::string_view word) { return absl::StrContains(name, word); };
  options.cell = has("Lstm")   ? CellKind::kLstm
                 : has("Gru")  ? CellKind::kGru
                 : has("Tanh") ? CellKind::kTanh
                               : CellKind::kRelu;
  options.bidirectional |= has("Bidirectional");
  options.use_cudnn = has("WithCudnn");
  if (has("Projected")) options.projection = 2;
  if (has("Clipped")) options.cell_clip = kClip;
  return options;
}

// The inputs are the tokens, the lengths, the initial states, and then the weights in PyTorch's
// order.
OperatorCase Case(const std::string& name, bool use_cudnn) {
  const auto apply = [=](const Inputs& in) {
    const RnnOptions options = OptionsNamed(name);
    const bool is_lstm = options.cell == CellKind::kLstm;
    const bool projects = options.projection > 0;
    std::vector<CellWeights> weights;
    for (size_t i = is_lstm ? 4 : 3; i < in.size(); i += projects ? 5 : 4)
      weights.push_back({in[i], in[i + 1], in[i + 2], in[i + 3], projects ? in[i + 4] : Tensor()});
    return Joined(Recurrent(options.cell, {in[0], in[1]}, weights,
                            {.bidirectional = options.bidirectional,
                             .initial = {in[2], is_lstm ? in[3] : Tensor()},
                             .use_cudnn = use_cudnn,
                             .cell_clip = options.cell_clip}));
  };
  return {name,
          use_cudnn ? RefusesCapture("cuDNN's RNN") : kCapturable,
          apply,
          {InputForm::kDense, InputForm::kLengths}};
}

std::vector<OperatorCase> Cases(bool use_cudnn) {
  if (use_cudnn && !TestsAGpu()) return {};
  std::vector<OperatorCase> cases;
  for (const std::string cell : {"Lstm", "Gru", "TanhRnn", "ReluRnn"})
    cases.insert(cases.end(),
                 {Case(cell, use_cudnn), Case(cell + "StackedBidirectional", use_cudnn)});
  if (use_cudnn) return cases;
  for (const std::string name : {"ProjectedLstm", "ProjectedLstmStackedBidirectional",
                                 "ClippedLstm", "ClippedProjectedLstmStackedBidirectional"})
    cases.push_back(Case(name, use_cudnn));
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Kernels, OperatorTest, testing::ValuesIn(Cases(false)),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cudnn, OperatorTest, testing::ValuesIn(Cases(true)),
                         testing::PrintToStringParamName());

Tensor Draw(int seed, const Shape& shape) {
  return RandomNormal(RandomKey(seed), shape, 0, 1, {DType::kFloat64, TestDevice()})
      .RequireGradient();
}

// The result of `forward`, and then the gradients of a weighted sum of it.
Tensor WithGradients(const Inputs& leaves, const std::function<Tensor()>& forward) {
  for (const Tensor& leaf : leaves) leaf.ClearGradient();
  Tape tape;
  Inputs all = {forward()};
  tape.Backward(all[0] * Draw(99, all[0].shape()));
  for (const Tensor& leaf : leaves) all.push_back(ToDense(leaf.gradient()));
  return Joined(all);
}

// The parameter is a name for OptionsNamed.
class RecurrentTest : public testing::TestWithParam<std::string> {
 protected:
  static bool is_lstm() { return OptionsNamed(GetParam()).cell == CellKind::kLstm; }
  static int64_t OutputsFor(int64_t hidden) {
    const int64_t projection = OptionsNamed(GetParam()).projection;
    return projection > 0 ? projection : hidden;
  }

  Rnn Make(const RnnOptions& options) const { return {model_, OptionsNamed(GetParam(), options)}; }
  static RecurrentState DrawState(const Shape& shape, int seed = 2) {
    return {Draw(seed, shape.With(2, OutputsFor(shape[2]))),
            is_lstm() ? Draw(seed + 1, shape) : Tensor()};
  }
  Inputs WeightsAnd(const Inputs& others) const {
    Inputs leaves;
    std::ranges::copy_if(others, std::back_inserter(leaves), &Tensor::defined);
    for (const NamedTensor& parameter : model_.parameters()) leaves.push_back(parameter.tensor);
    return leaves;
  }

  const Module model_{{.device = TestDevice(), .dtype = DType::kFloat64}};
};

std::vector<std::string> CellNames() {
  std::vector<std::string> names = {"Lstm", "Gru", "TanhRnn", "ClippedProjectedLstm"};
  if (TestsAGpu()) names.insert(names.end(), {"LstmWithCudnn", "GruWithCudnn", "TanhRnnWithCudnn"});
  return names;
}

INSTANTIATE_TEST_SUITE_P(Cells, RecurrentTest, testing::ValuesIn(CellNames()),
                         [](const auto& info) { return info.param; });

TEST_P(RecurrentTest, AnEmptySequencePassesItsStateAndItsGradientThrough) {
  const Rnn rnn = Make({.inputs = 2, .hidden = 3, .layers = 2, .bidirectional = true});
  for (const auto& [lengths, empty] :
       {std::pair<std::vector<int64_t>, int>({0, 3, 2}, 0), {{0, 0}, 1}, {{5, 0}, 1}}) {
    const Tensor x = Draw(1, {std::ssize(lengths), 5, 2});
    const RecurrentState initial = DrawState({4, std::ssize(lengths), 3});
    const RecurrentState d_last = DrawState({4, std::ssize(lengths), 3}, /*seed=*/4);
    const auto of_empty = [&](const Tensor& tensor, int axis) {
      return Slice(tensor, axis, empty, empty + 1);
    };
    Tape tape;
    const auto [outputs, last] = rnn(Unpad(x, Ids(lengths)), {.initial = initial});
    tape.Backward(Joined({Pad(outputs, 5), last.hidden * d_last.hidden,
                          is_lstm() ? last.cell * d_last.cell : Tensor()}));
    EXPECT_THAT(Values(of_empty(Pad(outputs, 5), 0)), Each(0));
    EXPECT_THAT(Values(of_empty(x.gradient(), 0)), Each(0));
    for (const auto part : {&RecurrentState::hidden, &RecurrentState::cell}) {
      if (!(initial.*part).defined()) continue;
      EXPECT_TRUE(SameBits(of_empty(last.*part, 1), of_empty(initial.*part, 1)));
      EXPECT_TRUE(SameBits(of_empty((initial.*part).gradient(), 1), of_empty(d_last.*part, 1)));
    }
  }
}

TEST_P(RecurrentTest, NanPaddingAndEarlierCallsOfOtherLengthsChangeNothing) {
  const Rnn rnn = Make({.inputs = 1, .hidden = 3, .bidirectional = true});
  const auto run = [&](const std::vector<float>& padded) {
    const Tensor x =
        Cast(Floats(padded, {2, std::ssize(padded) / 2, 1}), DType::kFloat64).RequireGradient();
    const Tensor all =
        WithGradients(WeightsAnd({}), [&] { return Joined(rnn(Unpad(x, Ids({1, 2})))); });
    return Joined({all, Sum(Abs(x.gradient()))});
  };
  const Tensor tight = run({1, 0, 2, 3});
  rnn(Unpad(Draw(1, {7, 9, 1}), Ids({9, 1, 2, 3, 4, 5, 6})));
  EXPECT_LT(LargestDifference(run({1, NAN, NAN, NAN, 2, 3, NAN, NAN}), tight), 1e-14);
}

TEST_P(RecurrentTest, ACellWrittenWithWhileLoopEqualsTheFusedLayer) {
  constexpr int64_t kHidden = 5;
  const Rnn rnn = Make({.inputs = 2, .hidden = kHidden});
  const CellWeights& w = rnn.weights[0];
  const Tensor x = Draw(1, {3, 4, 2});
  const Tensor lengths = Ids({2, 4, 0});
  const Tensor ends = Unsqueeze(Cast(lengths, DType::kFloat64), 1);
  const auto gate = [](const Tensor& all, int index) {
    return Slice(all, 1, index * kHidden, (index + 1) * kHidden);
  };
  const auto cell = [&](const LoopState& s) {
    const auto step = static_cast<int64_t>(s[0].item());
    const Tensor a = Affine(Reshape(Slice(x, 1, step, step + 1), {3, 2}), w.weight_ih, w.bias_ih);
    const Tensor b = Affine(s[1], w.weight_hh, w.bias_hh);
    const auto sigmoid = [&](int index) { return Sigmoid(gate(a + b, index)); };
    Tensor c = s[2];
    Tensor h = Tanh(a + b);
    if (is_lstm()) {
      c = sigmoid(1) * c + sigmoid(0) * Tanh(gate(a + b, 2));
      if (rnn.options.cell_clip == kClip) c = c - Relu(c - kClip.max) + Relu(kClip.min - c);
      h = sigmoid(3) * Tanh(c);
      if (w.weight_hr.defined()) h = MatMul(h, Transpose(w.weight_hr));
    } else if (rnn.options.cell == CellKind::kGru) {
      h = (1 - sigmoid(1)) * Tanh(gate(a, 2) + sigmoid(0) * gate(b, 2)) + sigmoid(1) * s[1];
    }
    const Tensor running = s[0] < ends;
    return LoopStep{{s[0] + 1, running * h + (1 - running) * s[1], c}, {running * h}};
  };
  const Tensor looped = WithGradients(WeightsAnd({x}), [&] {
    const Tensor h = Tensor::Zeros({3, OutputsFor(kHidden)}, x.options());
    const Tensor c = Tensor::Zeros({3, kHidden}, x.options());
    const LoopResult loop = WhileLoop([&](const LoopState& s) { return s[0] < Max(ends, 0); }, cell,
                                      {ScalarLike(x, 0), h, c}, 100, {{h.shape()}});
    return Joined({Transpose(loop.outputs[0], 0, 1), loop.state[1]});
  });
  const Tensor fused = WithGradients(WeightsAnd({x}), [&] {
    const auto [outputs, last] = rnn(Unpad(x, lengths));
    return Joined({Pad(outputs, 4), last.hidden});
  });
  EXPECT_LT(LargestDifference(looped, fused), 1e-12);
}

TEST_P(RecurrentTest, ReadingATableEqualsALookupFirstAndKeepsItsGradientSparse) {
  const Rnn rnn = Make({.inputs = 4, .hidden = 19, .layers = 2, .bidirectional = true});
  const Tensor table = Draw(1, {50, 4}).RequireGradient(Storage::kRowSparse);
  for (const Ragged& ids :
       {Ragged(Ids({7, 3, 7, 7, 49, 0, 3}), Ids({2, 0, 5})), Ragged(Ids({}), Ids({0}))}) {
    const Tensor unfused = WithGradients(
        WeightsAnd({table}), [&] { return Joined(rnn(ids.With(Lookup(table, ids.values())))); });
    const Tensor fused =
        WithGradients(WeightsAnd({table}), [&] { return Joined(rnn(ids, {.table = table})); });
    EXPECT_LT(LargestDifference(fused, unfused), 1e-12);
    EXPECT_EQ(table.gradient().storage(), Storage::kRowSparse);
  }
  EXPECT_THAT(ErrorOf([&] { Values(Joined(rnn({Ids({1, 50}), Ids({2})}, {.table = table}))); }),
              HasSubstr("id 50 is outside [0, 50)"));
}

TEST_P(RecurrentTest, DropoutActsBetweenLayersInTrainingOnly) {
  const Rnn rnn = Make({.inputs = 2, .hidden = 4, .layers = 2, .dropout = 0.5});
  const Tensor x = Draw(1, {6, 2});
  const auto run = [&](const Noise& noise) { return rnn({x, Ids({4, 2})}, {.noise = noise}); };
  const Noise noise{RandomKey(5), Ids({0, 1})};
  const Inputs with = Unstack(run(noise).last.hidden);
  const Inputs without = Unstack(run({}).last.hidden);
  EXPECT_TRUE(SameBits(with[0], without[0]));
  EXPECT_GT(LargestDifference(with[1], without[1]), 1e-3);
  EXPECT_THAT(Values(run(noise).outputs.values()), Each(testing::Ne(0)));
  EXPECT_LT(FiniteDifferenceGap([&](const Inputs& /*in*/) { return run(noise).outputs.values(); },
                                {x}, Draw(2, {6, OutputsFor(4)})),
            1e-6);
}

TEST_P(RecurrentTest, PackingForCudnnChangesNothing) {
  const Rnn rnn = Make({.inputs = 2, .hidden = 3, .bidirectional = true});
  const Ragged x(Draw(1, {9, 2}), Ids({2, 0, 4, 3, 0}));
  const Layer layer{rnn.options.cell, rnn.weights, DrawState({2, 5, 3}), rnn.options.cell_clip};
  const auto on_packed = [](const Layer& sorted, const Tensor& packed,
                            const std::vector<int64_t>& lengths) {
    EXPECT_THAT(lengths, testing::ElementsAre(4, 3, 2));
    const std::vector<int64_t> by_sequence = {0, 3, 6, 8, 1, 4, 7, 2, 5};
    const LayerResult result = RunLayer(sorted, {TakeRows(packed, Ids(by_sequence)), Ids(lengths)});
    return LayerResult{TakeRows(result.outputs, Ids(InverseOf(by_sequence))), result.last};
  };
  const auto run = [&](bool packed) {
    return WithGradients(WeightsAnd({x.values(), layer.initial.hidden, layer.initial.cell}), [&] {
      const auto [outputs, last] = packed ? RunPacked(on_packed, layer, x) : RunLayer(layer, x);
      return Joined({outputs, last.hidden, last.cell});
    });
  };
  EXPECT_LT(LargestDifference(run(true), run(false)), 1e-12);
}

TEST_P(RecurrentTest, ALargeBatchOfUnevenLengthsEqualsItsSequencesOneByOne) {
  std::mt19937 random(1);
  std::vector<int64_t> lengths(70);
  for (int64_t& length : lengths) length = static_cast<int64_t>(random() % (1 + random() % 40));
  ASSERT_EQ(internal::LengthBounds::Of(lengths).MostRunningAt(std::ranges::max(lengths) - 1, 70),
            16);
  const Ragged x(Draw(1, {std::reduce(lengths.begin(), lengths.end()), 2}), Ids(lengths));
  const Rnn both = Make({.inputs = 2, .hidden = 3, .bidirectional = true});
  for (const int64_t directions : {1, 2}) {
    const RecurrentState initial = DrawState({directions, x.size(), 3});
    const auto run = [&](int64_t begin, int64_t end) {
      return Recurrent(both.options.cell,
                       {Slice(x.values(), 0, x.starts()[begin], x.starts()[end]),
                        Slice(x.lengths(), 0, begin, end)},
                       {both.weights.begin(), both.weights.begin() + directions},
                       {.bidirectional = directions == 2,
                        .initial = MapState(
                            initial, [&](const Tensor& all) { return Slice(all, 1, begin, end); }),
                        .use_cudnn = both.options.use_cudnn,
                        .cell_clip = both.options.cell_clip});
    };
    const Inputs leaves = WeightsAnd({x.values(), initial.hidden, initial.cell});
    const Tensor one_by_one = WithGradients(leaves, [&] {
      Inputs outputs;
      std::vector<RecurrentState> states;
      for (int64_t i = 0; i < x.size(); ++i) {
        const RecurrentResult result = run(i, i + 1);
        outputs.push_back(result.outputs.values());
        states.push_back(result.last);
      }
      return Joined(RecurrentResult{x.With(Concatenate(outputs)), ConcatenateStates(states, 1)});
    });
    EXPECT_LT(LargestDifference(WithGradients(leaves, [&] { return Joined(run(0, x.size())); }),
                                one_by_one),
              1e-11);
  }
}

class SortedRecurrenceTest : public testing::Test {
 protected:
  // Of 40 sequences, all of which have 12 tokens.
  RecurrentState LastStateWithin(const internal::LengthBounds& bounds) const {
    const Tensor zeros = Tensor::Zeros({2, 40, 3}, x_.values().options());
    const Tensor padding = Tensor::Zeros({CapacityFor(480) - 480, 2}, zeros.options());
    return RecurSorted({CellKind::kLstm, rnn_.weights, {zeros, zeros}},
                       Concatenate({x_.values(), padding}), {x_.on_device().starts, bounds})
        .last;
  }

  const Rnn rnn_{Module({.device = TestDevice(), .dtype = DType::kFloat64}),
                 {.inputs = 2, .hidden = 3, .bidirectional = true}};
  const Ragged x_{Draw(1, {480, 2}), Ids(std::vector<int64_t>(40, 12))};
};

TEST_F(SortedRecurrenceTest, NeedsNothingFromTheHostButABoundOnTheLongestLength) {
  EXPECT_LT(LargestDifference(LastStateWithin({.steps = 20}).hidden, rnn_(x_).last.hidden), 1e-14);
}

// Bounds that are too tight show which rows a step takes, since the others fall behind.
TEST_F(SortedRecurrenceTest, AStepTakesNoMoreRowsThanTheBoundsAllow) {
  const internal::LengthBounds bounds{.steps = 12, .half_life = 4};
  const Tensor gaps = Max(Abs(LastStateWithin(bounds).hidden - rnn_(x_).last.hidden), 2);
  EXPECT_EQ(bounds.MostRunningAt(11, 40), 16);
  EXPECT_EQ(std::ranges::count_if(Values(gaps), [](double gap) { return gap < 1e-14; }), 2 * 16);
}

void ExpectTheReverseDirectionToStartAtTheSequencesOwnEnd(bool use_cudnn) {
  const Tensor zeros = Floats({0, 0, 0, 0}, {4, 1});
  const Tensor no_bias = Floats({0, 0, 0, 0});
  const std::vector<CellWeights> weights = {{zeros, zeros, no_bias, no_bias},
                                            {zeros, zeros, Floats({0, 0, 1, 0}), no_bias}};
  const Ragged x = Unpad(Floats({1, 1, 1}, {1, 3, 1}), Ids({1}));
  EXPECT_NEAR(
      Values(Lstm(x, weights, {.bidirectional = true, .use_cudnn = use_cudnn}).outputs.values())[1],
      0.18169974, use_cudnn ? 1e-6 : 1e-7);
}

TEST(LstmTest, TheReverseDirectionStartsAtTheSequencesOwnEnd) {
  ExpectTheReverseDirectionToStartAtTheSequencesOwnEnd(/*use_cudnn=*/false);
}

TEST(LstmTest, CudnnsReverseDirectionStartsAtTheSequencesOwnEnd) {
  if (!TestsAGpu()) GTEST_SKIP() << "cuDNN needs a GPU";
  ExpectTheReverseDirectionToStartAtTheSequencesOwnEnd(/*use_cudnn=*/true);
}

TEST(LstmTest, ASequenceTooLongForCudnnTakesLockstepsKernels) {
  const Rnn rnn(Module({.device = TestDevice()}), {.inputs = 1, .hidden = 1});
  const Tensor zeros = Tensor::Zeros({1, 1, 1}, {.device = TestDevice()});
  const auto run = [&](int64_t length) {
    const auto refuse = [](const Layer&, const Tensor&,
                           const std::vector<int64_t>&) -> LayerResult {
      throw Failure("reached cuDNN");
    };
    return RunPacked(refuse, {CellKind::kLstm, rnn.weights, {zeros, zeros}},
                     {Tensor::Zeros({length, 1}, zeros.options()), Ids({length})});
  };
  EXPECT_EQ(ErrorOf([&] { run(65'535); }), "reached cuDNN");
  // On constant inputs the state settles early.
  const Ragged shorter(Tensor::Zeros({500, 1}, zeros.options()), Ids({500}));
  EXPECT_LT(LargestDifference(run(65'536).last.hidden, rnn(shorter).last.hidden), 1e-6);
}

TEST(LstmTest, MemoryFollowsTheTokensAndNotTheLongestSequence) {
  const Rnn rnn(Module({.device = TestDevice()}),
                {.inputs = 16, .hidden = 16, .bidirectional = true});
  const auto held_for = [&](const std::vector<int64_t>& lengths) {
    const Tensor x = Tensor::Zeros({2270, 16}, {.device = TestDevice()});
    const size_t before = StatisticsOfPool(TestDevice()).bytes_in_use;
    Tape tape;
    const RecurrentResult result = rnn({x, Ids(lengths)});
    return static_cast<double>(StatisticsOfPool(TestDevice()).bytes_in_use - before);
  };
  std::vector<int64_t> skewed(128, 10);
  skewed[5] = 1000;
  std::vector<int64_t> even(128, 18);
  std::fill_n(even.begin(), 34, 17);
  EXPECT_LT(held_for(skewed), 1.3 * held_for(even));
}

TEST(LstmTest, WrongShapesAreNamed) {
  const Rnn rnn(Module({.device = TestDevice()}), {.inputs = 2, .hidden = 3});
  const Ragged x(Floats({1, 2}, {1, 2}), Ids({1}));
  EXPECT_THAT(ErrorOf([&] { rnn(x.With(Floats({1}, {1, 1}))); }),
              HasSubstr("weight_ih_l0 has shape [12, 2], and must have [12, 1]"));
  EXPECT_THAT(ErrorOf([&] { rnn(x, {.initial = {Floats({1, 2, 3}, {1, 3})}}); }),
              HasSubstr("initial hidden state has shape [1, 3], and must have [1, 1, 3]"));
  EXPECT_THAT(ErrorOf([&] { Gru(x, rnn.weights); }), HasSubstr("must have [9, 2]"));
  EXPECT_THAT(ErrorOf([&] { Lstm(x, rnn.weights, {.bidirectional = true}); }),
              HasSubstr("needs 2 sets of weights"));
}

TEST(LstmTest, AProjectionHasPyTorchsNamesAndShapes) {
  const Module model({.device = TestDevice()});
  const Rnn rnn(model,
                {.inputs = 7, .hidden = 3, .layers = 2, .bidirectional = true, .projection = 2});
  std::vector<std::string> names;
  for (const auto& [name, tensor] : model.parameters())
    names.push_back(absl::StrCat(name, tensor.shape()));
  EXPECT_THAT(names, testing::IsSupersetOf({"weight_ih_l0[12, 7]", "weight_hh_l0[12, 2]",
                                            "weight_hr_l0[2, 3]", "weight_ih_l1[12, 4]",
                                            "weight_hr_l1_reverse[2, 3]"}));
  const auto [outputs, last] = rnn({Tensor::Zeros({5, 7}, model.tensor_options()), Ids({5})});
  EXPECT_EQ(outputs.values().shape(), (Shape{5, 4}));
  EXPECT_EQ(last.hidden.shape(), (Shape{4, 1, 2}));
  EXPECT_EQ(last.cell.shape(), (Shape{4, 1, 3}));
}

TEST(LstmTest, ClippingMayHaveOneLimitAndKeepsNan) {
  const Rnn rnn(Module({.device = TestDevice()}),
                {.inputs = 1, .hidden = 3, .cell_clip = {.max = 2}});
  const RecurrentState initial{.cell = Floats({1e6, -1e6, NAN}, {1, 1, 3})};
  EXPECT_THAT(Values(rnn({Floats({1}, {1, 1}), Ids({1})}, {.initial = initial}).last.cell),
              testing::ElementsAre(2, testing::Lt(-1e3), testing::IsNan()));
}

TEST(LstmTest, OptionsThatDoNotSuitTheCellAreRefused) {
  const Ragged x(Floats({1}, {1, 1}), Ids({1}));
  const auto error_of = [&](RnnOptions options) {
    options.inputs = 1;
    options.hidden = 3;
    return ErrorOf([&] { Rnn(Module({.device = TestDevice()}), options)(x); });
  };
  EXPECT_THAT(error_of({.cell = CellKind::kGru, .projection = 2}), HasSubstr("only for an LSTM"));
  EXPECT_THAT(error_of({.projection = -1}), HasSubstr("projection must be"));
  EXPECT_THAT(error_of({.cell = CellKind::kTanh, .cell_clip = kClip}),
              HasSubstr("no cell state to clip"));
  EXPECT_THAT(error_of({.cell_clip = {1, -1}}), HasSubstr("needs min <= max"));
  EXPECT_THAT(error_of({.cell_clip = {NAN, 1}}), HasSubstr("needs min <= max"));
  EXPECT_THAT(error_of({.use_cudnn = true, .projection = 2}), HasSubstr("use_cudnn takes no"));
  EXPECT_THAT(error_of({.use_cudnn = true, .cell_clip = kClip}), HasSubstr("use_cudnn takes no"));

  Rnn stack(Module({.device = TestDevice()}),
            {.inputs = 1, .hidden = 3, .layers = 2, .projection = 2});
  EXPECT_THAT(ErrorOf([&] { Gru(x, stack.weights); }), HasSubstr("only an LSTM has a projection"));
  stack.weights[1].weight_hr = Tensor();
  EXPECT_THAT(ErrorOf([&] { stack(x); }), HasSubstr("weight_hr_l1 must both be given"));
}

}  // namespace
}  // namespace lockstep
