#ifndef LOCKSTEP_RUNTIME_MODELS_RESIDUAL_NETWORK_H_
#define LOCKSTEP_RUNTIME_MODELS_RESIDUAL_NETWORK_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/data/dataset.h"
#include "runtime/nn/layers.h"

namespace lockstep {

// The convolutions of a ResNet, with torchvision's names.
struct ResNetPlan {
  struct Layer {
    // Of the convolution, and of the batch normalisation after it.
    std::string name;
    std::string norm_name;
    Conv2dOptions options;
  };
  struct Block {
    std::vector<Layer> layers;
    std::optional<Layer> shortcut;
  };

  // torchvision's depths, 18, 34, 50, 101 and 152, have four stages after a stem that shrinks the
  // image. Any other 6n + 2 has three stages of n blocks, for small images.
  static bool IsDepth(int64_t depth);
  static int64_t DefaultWidth(int64_t depth);

  // `width` is that of the first stage.
  ResNetPlan(int64_t depth, int64_t width, int64_t channels);

  double ParameterCount(int64_t classes) const;

  Layer stem;
  bool pools_stem;
  std::vector<Block> blocks;
  int64_t features;
};

class ResidualNetwork {
 public:
  ResidualNetwork(const Module& module, const ResNetPlan& plan, int64_t classes);

  // The logits of a batch of images.
  Tensor operator()(const Batch& batch) const;

 private:
  struct Layer {
    Layer(const Module& module, const ResNetPlan::Layer& plan);
    Tensor operator()(const Tensor& x, const Batch& batch, const BatchNorm::Then& then) const;

    Conv2d convolution;
    BatchNorm norm;
  };
  struct Block {
    Block(const Module& module, const ResNetPlan::Block& plan);
    Tensor operator()(const Tensor& x, const Batch& batch) const;

    std::vector<Layer> layers;
    std::optional<Layer> shortcut;
  };

  static std::vector<Block> MakeBlocks(const Module& module, const ResNetPlan& plan);

  Layer stem_;
  bool pools_stem_;
  std::vector<Block> blocks_;
  Linear output_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_RESIDUAL_NETWORK_H_
