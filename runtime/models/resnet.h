#ifndef LOCKSTEP_RUNTIME_MODELS_RESNET_H_
#define LOCKSTEP_RUNTIME_MODELS_RESNET_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/data/dataset.h"
#include "runtime/nn/layers.h"

namespace [[gnu::visibility("default")]] lockstep {

struct ResNetOptions {
  // torchvision's depths, 18, 34, 50, 101 and 152, have four stages after a stem that shrinks the
  // image. Any other 6n + 2, from 8, has three stages of n blocks, for small images.
  int64_t depth = 20;
  // The channels of the first stage. Each later stage doubles them.
  int64_t width = DefaultWidth(depth);
  // The channels of an input image.
  int64_t channels = 3;

  static bool IsDepth(int64_t depth);
  // 64 for torchvision's depths, and 16 for the others.
  static int64_t DefaultWidth(int64_t depth);
};

// The network of the built-in model `resnet`. Weights and running statistics have torchvision's
// names.
class ResNet {
 public:
  ResNet(const Module& module, const ResNetOptions& options, int64_t classes);

  // Maps `batch.inputs`, images [count, height, width, channels], to logits [count, classes]. In
  // training, batch normalisation takes the statistics of all ranks' samples.
  Tensor operator()(const Batch& batch) const;

 private:
  // A convolution and the batch normalisation after it.
  struct Layer {
    Layer(const Module& for_convolution, const Module& for_norm, const Conv2dOptions& options);
    Tensor operator()(const Tensor& x, const Batch& batch, const BatchNorm::Then& then) const;

    Conv2d convolution;
    BatchNorm norm;
  };
  struct Block {
    Block(const Module& module, int64_t inputs, int64_t width, int64_t stride, bool is_bottleneck);
    Tensor operator()(const Tensor& x, const Batch& batch) const;

    std::vector<Layer> layers;
    std::optional<Layer> shortcut;
    int64_t outputs;
  };

  static std::vector<Block> MakeBlocks(const Module& module, const ResNetOptions& options);

  bool pools_stem_;
  Layer stem_;
  std::vector<Block> blocks_;
  Linear output_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_RESNET_H_
