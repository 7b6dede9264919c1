// The built-in model `resnet`.

#include "runtime/models/resnet.h"
#include "runtime/job/built_in_model.h"
#include "runtime/job/image_featurizer.h"

namespace lockstep {
namespace {

BuiltInModel MakeResNet(Settings& settings, bool trained) {
  const int64_t depth = settings.Integer("model.depth", 8, 1202).value_or(20);
  const int64_t width =
      settings.Integer("model.width", 1, 1 << 14).value_or(ResNetOptions::DefaultWidth(depth));
  if (!ResNetOptions::IsDepth(depth))
    throw settings.Problem("model.depth",
                           "must be 18, 34, 50, 101 or 152, or 6n + 2 as 8 and 20 are");
  const auto images = std::make_shared<ImageFeaturizer>(settings, trained);

  const auto make_network = [=](const Module& module, int64_t classes) -> Network {
    return {.outputs = ResNet(module, {depth, width, images->channels()}, classes)};
  };
  return {.featurizer = images,
          .make_network = make_network,
          .head = ClassesHead(),
          .keys = {{"depth", depth}, {"width", width}}};
}

constexpr ModelKind::Template kResNetTemplate = {
    .purpose = "A residual network, for images.",
    .data = ImageFeaturizer::kTemplate,
    .model =
        R"(depth = 20                # 6n + 2 for small images, or torchvision's 18, 34, 50, 101, 152
width = 16                # the first stage's channels)",
    .batch_size = 128};

}  // namespace

ModelKind ResNetKind() {
  return {.name = "resnet", .make = MakeResNet, .job_template = kResNetTemplate};
}

}  // namespace lockstep
