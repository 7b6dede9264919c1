#include "runtime/models/resnet.h"

#include <map>

#include "ops/reduce/reduce.h"
#include "ops/shape/shape_ops.h"

namespace lockstep {
namespace {

// The number of blocks in each stage. Empty unless the depth is one of torchvision's.
std::vector<int64_t> TorchvisionStages(int64_t depth) {
  const std::map<int64_t, std::vector<int64_t>> stages = {{18, {2, 2, 2, 2}},
                                                          {34, {3, 4, 6, 3}},
                                                          {50, {3, 4, 6, 3}},
                                                          {101, {3, 4, 23, 3}},
                                                          {152, {3, 8, 36, 3}}};
  return stages.contains(depth) ? stages.at(depth) : std::vector<int64_t>();
}

bool IsTorchvisionDepth(int64_t depth) { return !TorchvisionStages(depth).empty(); }

Conv2dOptions SquareWindow(int64_t inputs, int64_t outputs, int64_t size, int64_t stride = 1) {
  return {inputs, outputs, size, {stride, size / 2}, /*bias=*/false};
}

}  // namespace

bool ResNetOptions::IsDepth(int64_t depth) {
  return IsTorchvisionDepth(depth) || (depth >= 8 && depth % 6 == 2);
}

int64_t ResNetOptions::DefaultWidth(int64_t depth) { return IsTorchvisionDepth(depth) ? 64 : 16; }

ResNet::Layer::Layer(const Module& for_convolution, const Module& for_norm,
                     const Conv2dOptions& options)
    : convolution(for_convolution, options), norm(for_norm, options.outputs) {}

Tensor ResNet::Layer::operator()(const Tensor& x, const Batch& batch,
                                 const BatchNorm::Then& then) const {
  return norm(convolution(x), batch.sum_over_ranks, then);
}

ResNet::Block::Block(const Module& module, int64_t inputs, int64_t width, int64_t stride,
                     bool is_bottleneck)
    : outputs(is_bottleneck ? 4 * width : width) {
  const std::vector<Conv2dOptions> convolutions =
      is_bottleneck
          ? std::vector{SquareWindow(inputs, width, 1), SquareWindow(width, width, 3, stride),
                        SquareWindow(width, outputs, 1)}
          : std::vector{SquareWindow(inputs, width, 3, stride), SquareWindow(width, outputs, 3)};
  for (const Conv2dOptions& options : convolutions) {
    const size_t number = layers.size() + 1;
    layers.emplace_back(module.Child(absl::StrCat("conv", number)),
                        module.Child(absl::StrCat("bn", number)), options);
  }
  if (stride != 1 || inputs != outputs) {
    shortcut.emplace(module.Child("downsample.0"), module.Child("downsample.1"),
                     SquareWindow(inputs, outputs, 1, stride));
  }
}

Tensor ResNet::Block::operator()(const Tensor& x, const Batch& batch) const {
  Tensor y = x;
  for (size_t i = 0; i + 1 < layers.size(); ++i) y = layers[i](y, batch, {.relu = true});
  const Tensor residual = shortcut.has_value() ? (*shortcut)(x, batch, {}) : x;
  return layers.back()(y, batch, {.residual = residual, .relu = true});
}

std::vector<ResNet::Block> ResNet::MakeBlocks(const Module& module, const ResNetOptions& options) {
  const auto [depth, width, channels] = options;
  if (!ResNetOptions::IsDepth(depth))
    throw BadInput("ResNet: the depth must be 18, 34, 50, 101, 152 or 6n + 2 from 8, not ", depth);
  const std::vector<int64_t> stages =
      IsTorchvisionDepth(depth) ? TorchvisionStages(depth) : std::vector<int64_t>(3, depth / 6);
  std::vector<Block> blocks;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (int64_t i = 0; i < stages[stage]; ++i) {
      const int64_t inputs = blocks.empty() ? width : blocks.back().outputs;
      blocks.emplace_back(module.Child(absl::StrCat("layer", stage + 1, ".", i)), inputs,
                          width << stage, /*stride=*/stage > 0 && i == 0 ? 2 : 1,
                          /*is_bottleneck=*/IsTorchvisionDepth(depth) && depth >= 50);
    }
  }
  return blocks;
}

ResNet::ResNet(const Module& module, const ResNetOptions& options, int64_t classes)
    : pools_stem_(IsTorchvisionDepth(options.depth)),
      stem_(module.Child("conv1"), module.Child("bn1"),
            pools_stem_ ? SquareWindow(options.channels, options.width, 7, 2)
                        : SquareWindow(options.channels, options.width, 3)),
      blocks_(MakeBlocks(module, options)),
      output_(module.Child("fc"), blocks_.back().outputs, classes) {}

Tensor ResNet::operator()(const Batch& batch) const {
  Tensor x = stem_(batch.inputs, batch, {.relu = true});
  if (pools_stem_) x = MaxPool(x, 3, {.stride = 2, .padding = 1});
  for (const Block& block : blocks_) x = block(x, batch);
  return output_(Mean(Reshape(x, {x.size(0), x.size(1) * x.size(2), x.size(3)}), 1));
}

}  // namespace lockstep
