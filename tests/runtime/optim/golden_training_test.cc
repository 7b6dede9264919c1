#include "runtime/models/factorization_machine.h"
#include "tests/support/support.h"

namespace lockstep {
namespace {

// tools/golden/training.py has a recipe of the same name.
struct Recipe {
  std::string model;
  std::string name;
  OptimizerOptions optimizer;
};

void PrintTo(const Recipe& recipe, std::ostream* out) {
  *out << recipe.model << "_" << recipe.name;
}

Tensor GoldenTensor(const std::string& name, DType dtype) {
  return Cast(Golden("training").at(name), dtype);
}

void UseInitialWeights(const Module& module, const std::string& model) {
  for (const auto& [name, tensor] : module.parameters()) {
    tensor.CopyFrom(GoldenTensor(absl::StrCat(model, "/initial/", name), tensor.dtype()));
  }
}

void ExpectPyTorchsWeights(const Recipe& recipe, DType dtype, double tolerance) {
  const Module module({TestDevice(), dtype});
  Tensor x = GoldenTensor("x", dtype);
  std::function<Tensor(const Tensor&)> model;
  if (recipe.model == "fm") {
    model = FactorizationMachine(module, 40, 4, {6, 3});
    x = ToCsr(x);
  } else {
    model = Mlp(module, {40, 6, 3, 1});
  }
  UseInitialWeights(module, recipe.model);

  const auto losses = [&](const Batch& batch) {
    return BinaryCrossEntropyWithLogits(Reshape(model(batch.inputs), batch.labels.shape()),
                                        batch.labels);
  };
  Train(TestWorld(), module, TensorDataset(x, GoldenTensor("labels", dtype)), losses,
        {.optimizer = recipe.optimizer,
         .batch_size = 8,
         .epochs = 8,
         .shuffle = false,
         .show_progress = false,
         .replay = true});

  double moved = 0;
  for (const auto& [name, tensor] : module.parameters()) {
    EXPECT_LT(
        LargestDifference(
            tensor, GoldenTensor(absl::StrCat(recipe.model, "/", recipe.name, "/", name), dtype)),
        tolerance)
        << name;
    moved = std::max(
        moved, LargestDifference(
                   tensor, GoldenTensor(absl::StrCat(recipe.model, "/initial/", name), dtype)));
  }
  EXPECT_GT(moved, 0.01);
}

class GoldenTrainingTest : public testing::TestWithParam<Recipe> {};

// The cosine schedule's factor is rounded to float32.
TEST_P(GoldenTrainingTest, ReachesPyTorchsWeightsInFloat64) {
  ExpectPyTorchsWeights(GetParam(), DType::kFloat64, GetParam().name == "Cosine" ? 1e-7 : 1e-11);
}

TEST_P(GoldenTrainingTest, ReachesPyTorchsWeightsInFloat32) {
  ExpectPyTorchsWeights(GetParam(), DType::kFloat32, 1e-5);
}

using enum OptimizerKind;

INSTANTIATE_TEST_SUITE_P(
    Recipes, GoldenTrainingTest,
    testing::Values(
        Recipe{"mlp", "Sgd", {.kind = kSgd, .learning_rate = 0.1}},
        Recipe{"mlp",
               "SgdMomentum",
               {.kind = kSgd, .learning_rate = 0.05, .momentum = 0.9, .weight_decay = 0.01}},
        Recipe{"mlp", "Adagrad", {.kind = kAdagrad, .weight_decay = 0.01}},
        Recipe{"mlp", "Adam", {.kind = kAdam, .weight_decay = 0.01}},
        Recipe{"mlp",
               "AdamW",
               {.kind = kAdamW, .learning_rate = 0.01, .weight_decay = 0.1, .epsilon = 1e-3}},
        Recipe{"mlp",
               "Linear",
               {.kind = kSgd,
                .learning_rate = 0.2,
                .schedule = Schedule::kLinear,
                .warmup_steps = 10}},
        Recipe{"mlp",
               "Cosine",
               {.kind = kSgd,
                .learning_rate = 0.2,
                .schedule = Schedule::kCosine,
                .warmup_steps = 10}},
        Recipe{"fm", "Sgd", {.kind = kSgd, .learning_rate = 0.1}},
        Recipe{"fm", "Clipped", {.kind = kSgd, .learning_rate = 0.1, .clip_norm = 0.5}},
        Recipe{"fm", "Adagrad", {.kind = kAdagrad, .learning_rate = 0.05}},
        Recipe{"fm", "Adam", {.kind = kAdam, .learning_rate = 0.01, .epsilon = 1e-3}}),
    testing::PrintToStringParamName());

TEST(FactorizationMachineTest, GivesPyTorchsLogits) {
  const Module module({.device = TestDevice()});
  const FactorizationMachine machine(module, 40, 4, {6, 3});
  UseInitialWeights(module, "fm");
  const Tensor x = ToCsr(GoldenTensor("x", DType::kFloat32)).To(TestDevice());
  EXPECT_LT(LargestDifference(machine(x), GoldenTensor("fm/logits", DType::kFloat32)), 1e-6);
}

}  // namespace
}  // namespace lockstep
