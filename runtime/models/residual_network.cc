#include "runtime/models/residual_network.h"

#include <map>

#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"

namespace lockstep {
namespace {

// The blocks of each stage. Empty unless the depth is one of torchvision's.
std::vector<int64_t> TorchvisionStages(int64_t depth) {
  const std::map<int64_t, std::vector<int64_t>> stages = {{18, {2, 2, 2, 2}},
                                                          {34, {3, 4, 6, 3}},
                                                          {50, {3, 4, 6, 3}},
                                                          {101, {3, 4, 23, 3}},
                                                          {152, {3, 8, 36, 3}}};
  return stages.contains(depth) ? stages.at(depth) : std::vector<int64_t>();
}

Conv2dOptions Square(int64_t inputs, int64_t outputs, int64_t size, int64_t stride = 1) {
  return {inputs, outputs, size, {stride, size / 2}, /*bias=*/false};
}

ResNetPlan::Block PlanBlock(const std::string& name, int64_t inputs, int64_t width, int64_t stride,
                            bool is_bottleneck) {
  const std::vector<Conv2dOptions> convolutions =
      is_bottleneck ? std::vector{Square(inputs, width, 1), Square(width, width, 3, stride),
                                  Square(width, 4 * width, 1)}
                    : std::vector{Square(inputs, width, 3, stride), Square(width, width, 3)};
  ResNetPlan::Block block;
  for (const Conv2dOptions& options : convolutions) {
    const size_t number = block.layers.size() + 1;
    block.layers.push_back(
        {absl::StrCat(name, ".conv", number), absl::StrCat(name, ".bn", number), options});
  }
  if (const int64_t outputs = convolutions.back().outputs; stride != 1 || inputs != outputs)
    block.shortcut = {name + ".downsample.0", name + ".downsample.1",
                      Square(inputs, outputs, 1, stride)};
  return block;
}

}  // namespace

bool ResNetPlan::IsDepth(int64_t depth) {
  return !TorchvisionStages(depth).empty() || (depth >= 8 && depth % 6 == 2);
}

int64_t ResNetPlan::DefaultWidth(int64_t depth) {
  return TorchvisionStages(depth).empty() ? 16 : 64;
}

ResNetPlan::ResNetPlan(int64_t depth, int64_t width, int64_t channels)
    : pools_stem(!TorchvisionStages(depth).empty()), features(width) {
  stem = {"conv1", "bn1", pools_stem ? Square(channels, width, 7, 2) : Square(channels, width, 3)};
  const std::vector<int64_t> stages =
      pools_stem ? TorchvisionStages(depth) : std::vector<int64_t>(3, depth / 6);
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (int64_t i = 0; i < stages[stage]; ++i) {
      blocks.push_back(PlanBlock(absl::StrCat("layer", stage + 1, ".", i), features, width << stage,
                                 stage > 0 && i == 0 ? 2 : 1, pools_stem && depth >= 50));
      features = blocks.back().layers.back().options.outputs;
    }
  }
}

double ResNetPlan::ParameterCount(int64_t classes) const {
  auto count = static_cast<double>((features + 1) * classes);
  const auto add = [&](const Layer& layer) {
    const Conv2dOptions& o = layer.options;
    count += static_cast<double>((o.inputs * o.size * o.size + 2) * o.outputs);
  };
  add(stem);
  for (const Block& block : blocks) {
    for (const Layer& layer : block.layers) add(layer);
    if (const std::optional<Layer> shortcut = block.shortcut) add(*shortcut);
  }
  return count;
}

ResidualNetwork::Layer::Layer(const Module& module, const ResNetPlan::Layer& plan)
    : convolution(module.Child(plan.name), plan.options),
      norm(module.Child(plan.norm_name), plan.options.outputs) {}

Tensor ResidualNetwork::Layer::operator()(const Tensor& x, const Batch& batch,
                                          const BatchNorm::Then& then) const {
  return norm(convolution(x), batch.sum_over_ranks, then);
}

ResidualNetwork::Block::Block(const Module& module, const ResNetPlan::Block& plan) {
  for (const ResNetPlan::Layer& layer : plan.layers) layers.emplace_back(module, layer);
  if (plan.shortcut.has_value()) shortcut.emplace(module, *plan.shortcut);
}

Tensor ResidualNetwork::Block::operator()(const Tensor& x, const Batch& batch) const {
  Tensor y = x;
  for (size_t i = 0; i + 1 < layers.size(); ++i) y = layers[i](y, batch, {.relu = true});
  const Tensor residual = shortcut.has_value() ? (*shortcut)(x, batch, {}) : x;
  return layers.back()(y, batch, {.residual = residual, .relu = true});
}

std::vector<ResidualNetwork::Block> ResidualNetwork::MakeBlocks(const Module& module,
                                                                const ResNetPlan& plan) {
  std::vector<Block> blocks;
  blocks.reserve(plan.blocks.size());
  for (const ResNetPlan::Block& block : plan.blocks) blocks.emplace_back(module, block);
  return blocks;
}

ResidualNetwork::ResidualNetwork(const Module& module, const ResNetPlan& plan, int64_t classes)
    : stem_(module, plan.stem),
      pools_stem_(plan.pools_stem),
      blocks_(MakeBlocks(module, plan)),
      output_(module.Child("fc"), plan.features, classes) {}

Tensor ResidualNetwork::operator()(const Batch& batch) const {
  Tensor x = stem_(batch.inputs, batch, {.relu = true});
  if (pools_stem_) x = MaxPool(x, 3, {.stride = 2, .padding = 1});
  for (const Block& block : blocks_) x = block(x, batch);
  return output_(Mean(Reshape(x, {x.size(0), x.size(1) * x.size(2), x.size(3)}), 1));
}

}  // namespace lockstep
