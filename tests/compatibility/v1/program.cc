// Written against the first release. It never changes, and every later release must build and run
// it, on 2 ranks, beside plugin.so and with tests/fixtures as its argument.

#include <mpi.h>

#include <cmath>
#include <source_location>

#include "runtime/lockstep.h"

using namespace lockstep;  // NOLINT(google-build-using-namespace)

namespace {

void Expect(double actual, double expected,
            std::source_location at = std::source_location::current()) {
  if (!(std::abs(actual - expected) < 1e-4))
    throw Failure("line ", at.line(), ": ", actual, " is not ", expected);
}

void Expect(const Tensor& actual, double sum,
            std::source_location at = std::source_location::current()) {
  Expect(Sum(Cast(ToDense(actual), DType::kFloat64)).item(), sum, at);
}

void Expect(bool holds, std::source_location at = std::source_location::current()) {
  Expect(holds ? 1 : 0, 1, at);
}

Tensor Ids(std::vector<int64_t> ids) { return Tensor::FromVector(std::move(ids)); }

// [[1, 2], [3, 4]]
Tensor Counting() { return Tensor::FromVector<float>({1, 2, 3, 4}, {2, 2}); }

void UseTensors() {
  const Tensor x = Counting();
  Expect(x.defined() && x.rank() == 2 && x.size(-1) == 2 && x.elements() == 4 &&
         x.byte_size() == 16);
  Expect(x.options() == TensorOptions{DType::kFloat32, Device::kCpu} &&
         x.storage() == Storage::kDense);
  Expect(x.shape().With(0, 5).Inserting(0, 1).Without(2).ToString() == "[1, 5]");
  const Tensor copy = Tensor::Empty(x.shape(), x.options());
  copy.CopyFrom(x.Clone().Detach().To(x.device()));
  Expect(copy.View({2}, 2).ToVector<float>()[1] + copy.data<float>()[0], 5);
  Expect(FromDLPack(ToDLPack(x)).bytes() == x.bytes());
  try {
    MatMul(x, Tensor::Zeros({3, 3}));
    Expect(false);
  } catch (const Error& error) {
    Expect(error.exit_status() == 2 && absl::IsInvalidArgument(error.status()));
  }
}

void UseDenseOperators() {
  const Tensor x = Counting();
  const Tensor zero = ScalarLike(x, 0);
  Expect(Sqrt(Square(Abs(-x))) + Log(Exp(x)) - Relu(x) * 2 / 2, 10);
  Expect(Sigmoid(zero) + Tanh(zero) + Silu(zero) + Gelu(zero) + Softplus(zero), 0.5 + std::log(2));
  Expect(LeakyRelu(-x, 0.5) + Clamp(x, 2, 3) + Hypot(x, zero), 15);
  Expect(Maximum(x, zero) + Minimum(x, zero) + Equal(x, x) + (x > 2) + (x <= 1), 17);
  Expect(Mean(x) + Sum(x, 0) + Mean(x, 1) + Max(x, 0) + Min(x, 1), 31);
  Expect(ArgMax(x, 1), 2);
  Expect(Softmax(x) + LogSoftmax(x) + Unsqueeze(LogSumExp(x), 1), 12);
  Expect(Slice(Permute(Transpose(Reshape(x, {1, 4})), {1, 0}), 1, 1, 3), 5);
  Expect(Concatenate({Stack(Unstack(x)), BroadcastTo(zero, {1, 2})}), 10);
  Expect(MatMul(x, x) + Affine(x, x, Tensor::Zeros({2})) - AffineRelu(x, x, Tensor::Zeros({2})),
         54);
  Expect(SquaredError(x, x + 2) + AbsoluteError(x, x + 2) + HuberLoss(x, x + 2, 1), 30);
  Expect(CrossEntropy(x * 0, Ids({0, 1})), 2 * std::log(2));
  Expect(BinaryCrossEntropyWithLogits(zero, zero) + LogisticLoss(zero, zero), 2 * std::log(2));
  Expect(RandomUniform(RandomKey(1).Fork("a"), {3}, 2, 3) >= 2, 3);
  Expect(Dropout(RandomNormal(RandomKey(1).Fork(2), {3}, 1, 0), 0.5, Noise()), 3);

  const auto [u, s, vt] = Svd(x);
  Expect(MatMul(u * s, vt), 10);
  Expect(NuclearNorm(x) - Sum(SingularValues(x)) + SpectralNorm(Polar(x)), 1);
  Expect(MatMul(PseudoInverse(x), x), 2);

  const Tensor image = Reshape(x, {1, 2, 2, 1});
  Expect(Convolve(image, Tensor::Full({1, 1, 2, 2}, 1), {.stride = 1, .padding = 0}), 10);
  Expect(MaxPool(image, 2, {}) + AveragePool(image, 2, {}), 6.5);
}

void UseSparseTensors() {
  const Tensor x = Counting();
  const Tensor csr = CsrFromTriplets({2, 2}, Ids({1}), Ids({0}), Tensor::Full({1}, 5));
  Expect(x + CsrMatrix(csr.shape(), PartsOfCsr(csr)) + ToCsr(x), 25);
  Expect(RowSparseMatrix({2, 2}, PartsOfRowSparse(ToRowSparse(csr))), 5);
  Expect(SampledProduct(csr, x, x), 11);
  Expect(TakeRows(csr, Ids({1, 1})), 10);
  Expect(Factorize(csr, Slice(x, 1, 0, 1), x).scores, 5);

  const Tensor table = Counting().RequireGradient(Storage::kRowSparse);
  Tape tape;
  tape.Backward(Lookup(table, Ids({1, 1})));
  Expect(table.has_gradient() && table.gradient().storage() == Storage::kRowSparse);
  Expect(table.gradient(), 4);
  table.ClearGradient();
}

void UseOperatorsOfOurOwn() {
  LoadPlugin("plugin.so");
  Expect(LoadedOperators().size() == 1);
  const Tensor x = Counting().RequireGradient();
  Tape tape;
  const Tensor y = CustomOperator("scale", {{"factor", 3.0}})({x})[0];
  Expect(WouldRecord({y}));
  tape.Backward(Record(y.Clone(), {{y, [](const Tensor& dy) { return 2 * dy; }}}));
  Expect(x.gradient(), 24);
}

void UseSequencesAndLoops() {
  const Ragged x = Unpad(Reshape(Counting(), {2, 2, 1}), Ids({2, 1}));
  Expect(Pad(TakeRows(x, Ids({1})), 3), 3);
  Expect(SumOverTime(x) + MeanOverTime(x) + MaxOverTime(Dropout(x, 0.5, Noise())), 15.5);
  const Rnn lstm(Module(), {.cell = CellKind::kLstm, .inputs = 1, .hidden = 3, .layers = 2});
  Expect(lstm(x).last.cell - Lstm(x, lstm.weights).last.cell, 0);
  const Rnn gru(Module(),
                {.cell = CellKind::kGru, .inputs = 1, .hidden = 3, .bidirectional = true});
  Expect(Gru(x, gru.weights, {.bidirectional = true}).outputs.values().shape() == Shape{3, 6});

  const LoopResult loop =
      WhileLoop([](const LoopState& s) { return s[0] < 8; },
                [](const LoopState& s) { return LoopStep{.state = {2 * s[0]}, .outputs = {s[0]}}; },
                {Tensor::Full({}, 1)}, 10, {{.shape = {}}});
  Expect(loop.steps == 3 && !loop.hit_bound);
  Expect(Cond(loop.state[0] > 7, [&] { return loop.outputs[0]; }, Counting), 7);
  const auto add = [](const LoopState& s, const std::vector<Tensor>& rows) {
    return LoopStep{{s[0] + rows[0]}};
  };
  Expect(Scan(add, {Tensor::Zeros({2})}, {Counting()}).state[0], 10);
}

void UseCollectives(const World& world) {
  Communicator& ranks = world.communicator();
  const Tensor x = Counting();
  ranks.AllReduce(x);
  ranks.Broadcast(x, 1);
  Expect(ranks.AllGather(x), 40);
  const Tensor received = Counting();
  ranks.AllToAll(Device::kCpu, {{1 - ranks.rank(), x}}, {{1 - ranks.rank(), received}});
  ranks.Barrier();
  Expect(received, 20);
  Expect(AllReduceSparse(ranks, ToCsr(x), {.algorithm = SparseAlgorithm::kOwner}), 40);
  Expect(ranks.host() == 0 && world.ranks_on_host() == 2 && ranks.bytes_received() > 0);
  RunOn(MPI_COMM_SELF, [](World& alone) { Expect(alone.size() == 1); }, {.device = Device::kCpu});
}

class Images final : public Dataset {
 public:
  int64_t size() const override { return 16; }
  Batch Take(const Tensor& rows) const override {
    const Tensor brightness = Reshape(Cast(rows, DType::kFloat32), {rows.size(0), 1, 1, 1});
    return {.inputs = BroadcastTo(brightness, {rows.size(0), 3, 3, 1}),
            .labels = Cast(Cast(rows, DType::kFloat32) >= 8, DType::kInt64)};
  }
};

void UseTraining(const World& world) {
  const Module model({.device = world.device(), .dtype = DType::kFloat32, .seed = 2});
  const Conv2d convolution(model.Child("conv"),
                           {.inputs = 1, .outputs = 4, .size = 3, .bias = false});
  const BatchNorm norm(model.Child("norm"), 4);
  const Mlp head(model.Child("head"), {4, 8, 2});
  const auto logits = [&](const Batch& batch) {
    const Tensor y = norm(convolution(batch.inputs), batch.sum_over_ranks, {.relu = true});
    return head(Reshape(y, {y.size(0), 4}));
  };
  const TrainResult result = Train(
      world, model, Images(),
      [&](const Batch& batch) { return CrossEntropy(logits(batch), batch.labels); },
      {.optimizer = {.kind = OptimizerKind::kAdamW,
                     .learning_rate = 0.05,
                     .weight_decay = 0.01,
                     .clip_norm = 5,
                     .schedule = Schedule::kCosine,
                     .warmup_steps = 2},
       .batch_size = 16,
       .accumulate = 1,
       .epochs = 100,
       .max_steps = 80,
       .seed = 3,
       .shuffle = false,
       .exchange = {.sparse_algorithm = SparseAlgorithm::kAuto, .compression = Compression::kNone},
       .validate = [&] { return ClassMetrics(world, Images(), logits); },
       .output = "run",
       .log_every = 10,
       .show_progress = false,
       .checkpoint_every = 50,
       .keep_checkpoints = 1,
       .fresh = true,
       .precision = Precision::kFloat32});
  Expect(result.steps == 80 && result.skipped_steps == 0);
  Expect(result.valid.value_or(Metrics()).values.at("accuracy") > 0.9);

  const std::string file = absl::StrCat("weights-", world.rank());
  SaveTensors(file, model.state());
  LoadWeights(file, model);
  Expect(LoadTensors(file).size() == model.parameters().size() + model.buffers().size());
}

void UseData(const World& world, const std::filesystem::path& fixtures) {
  const std::filesystem::path rows = fixtures / "model_v1/rows.svm";
  const TrainedModel trained(world, fixtures / "model_v1");
  const TensorDataset data = ReadLibSvm({rows}, {.ignore_labels = true});
  Expect(std::ssize(trained.Predict(rows)) == data.size());
  Expect(trained.Evaluate(rows).samples == data.size());
  Expect(TrainedModel(fixtures / "lstm_lm_v1").Generate({.length = 5, .temperature = 0}).size() >=
         5);

  const Module model;
  const Embedding table(model.Child("table"), data.inputs().size(1), 2, 0);
  const Linear output(model.Child("output"), 2, 1);
  Expect(Predict(world, data,
                 [&](const Batch& batch) { return output(table(batch.inputs)) - output.bias; }),
         0);
  const SequenceDataset texts(Ragged(Ids({5, 6, 7}), Ids({1, 2})), Ids({0, 1}));
  Expect(texts.Take(Ids({1})).sequences().values(), 13);
  const Tensor scores = Tensor::FromVector<float>({-1, 1});
  Expect(BinaryMetrics(scores, Relu(scores)).values.at("auc"), 1);
  Expect(RegressionMetrics(scores, scores + 2).values.at("rmse"), 2);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return Main(
      [&](World& world) {
        UseTensors();
        UseDenseOperators();
        UseSparseTensors();
        UseOperatorsOfOurOwn();
        UseSequencesAndLoops();
        UseCollectives(world);
        UseTraining(world);
        UseData(world, argv[1]);
        world.Print("all hold");
      },
      {.device = Device::kCpu, .backend = CollectiveBackend::kMpi, .timeout_seconds = 100});
}
