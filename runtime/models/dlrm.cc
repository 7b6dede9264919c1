#include "runtime/models/dlrm.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "ops/linalg/matmul.h"
#include "ops/shape/shape_ops.h"

namespace lockstep {
namespace {

// Beside the weights of a factorization machine, random ones stay at this scale, so that other
// crosses can still be learnt.
constexpr double kFaint = 0.1;

// The layers of TorchRec's MLP, each of which ends in a ReLU.
std::vector<Linear> Perceptrons(const Module& module, int64_t inputs,
                                const std::vector<int64_t>& widths) {
  std::vector<Linear> layers;
  for (const int64_t width : widths) {
    layers.emplace_back(module.Child(absl::StrCat("_mlp.", layers.size(), "._linear")), inputs,
                        width);
    inputs = width;
  }
  return layers;
}

Tensor ThroughPerceptrons(std::span<const Linear> layers, Tensor x) {
  for (const Linear& layer : layers) x = AffineRelu(x, layer.weight, layer.bias);
  return x;
}

// A parameter's values, on the host.
class Edited {
 public:
  explicit Edited(const Tensor& parameter, double scale = 1)
      : parameter_(parameter),
        values_(Cast(parameter.Detach(), DType::kFloat64).ToVector<double>()) {
    for (double& value : values_) value *= scale;
  }
  double& operator()(int64_t row, int64_t column = 0) { return values_[row * width() + column]; }
  void ClearRow(int64_t row) { std::fill_n(values_.begin() + row * width(), width(), 0); }
  void Store() const {
    parameter_.CopyFrom(
        Reshape(Cast(Tensor::FromVector(values_), parameter_.dtype()), parameter_.shape())
            .To(parameter_.device()));
  }

 private:
  int64_t width() const { return parameter_.rank() == 2 ? parameter_.size(1) : 1; }

  Tensor parameter_;
  std::vector<double> values_;
};

// Makes the layers' output the product of their input with `weights`, plus what their other units
// add. As relu(z) - relu(-z) is z, the first two units of each hidden layer carry it.
void PassThrough(const std::vector<Linear>& layers, std::vector<double> weights) {
  for (const Linear& layer : layers) {
    const bool is_last = &layer == &layers.back();
    Edited weight(layer.weight, is_last && layers.size() > 1 ? kFaint : 1);
    Edited bias(layer.bias);
    for (int64_t unit = 0; unit < (is_last ? 1 : 2); ++unit) {
      if (!is_last) weight.ClearRow(unit);
      bias(unit) = 0;
      for (int64_t i = 0; i < std::ssize(weights); ++i)
        weight(unit, i) = unit == 0 ? weights[i] : -weights[i];
    }
    weight.Store();
    bias.Store();
    weights = {1, -1};
  }
}

}  // namespace

Dlrm::Dlrm(const Module& module, const DlrmOptions& options)
    : dense_feature_(options.dense_feature) {
  if (options.dense_hidden.empty() || options.dense_hidden.back() != options.bags.width)
    throw BadInput("Dlrm: the last of dense_hidden must be the bags' width, ", options.bags.width);
  if (!options.bags.tables.empty())
    bags_.emplace(module.Child("sparse_arch.embedding_bag_collection.embedding_bags"),
                  options.bags);
  dense_ =
      Perceptrons(module.Child("dense_arch.model"), options.dense_inputs, options.dense_hidden);
  const int64_t width = (1 + (bags_.has_value() ? bags_->fields() : 0)) * options.bags.width;
  cross_ =
      CrossNet(module.Child("inter_arch.crossnet"), width, options.cross_layers, options.cross_rank)
          .weights;
  by_size_.resize(options.bags.fields.empty() || !options.bags.joined_feature.empty()
                      ? options.bags.tables.size()
                      : 0);
  std::iota(by_size_.begin(), by_size_.end(), 0);
  std::ranges::stable_sort(by_size_, std::greater<>(),
                           [&](int64_t i) { return options.bags.tables[i].rows; });
  over_ = Perceptrons(module.Child("over_arch.model.0"), width, options.hidden);
  over_.emplace_back(module.Child("over_arch.model.1"),
                     options.hidden.empty() ? width : options.hidden.back(), 1);
}

bool Dlrm::StartAsFactorizationMachine() const {
  const int64_t width = dense_.back().weight.size(0);
  const int64_t paired =
      cross_.empty() ? 0 : std::min(std::ssize(by_size_), cross_[0].v.size(0) / width);
  const auto is_too_narrow = [](const Linear& layer) { return layer.weight.size(0) < 2; };
  if (paired < 2 || width < 2 || std::any_of(over_.begin(), over_.end() - 1, is_too_narrow))
    return false;

  for (const CrossWeights& layer : std::span(cross_).subspan(1))
    Edited(layer.w, kFaint * kFaint).Store();
  Edited v(cross_[0].v, kFaint);
  Edited w(cross_[0].w, kFaint);
  Edited bias(cross_[0].bias);
  std::vector<double> output(cross_[0].bias.size(0));
  const auto place = [&](int64_t table, int64_t column) {
    return (1 + by_size_[table]) * width + column;
  };
  for (int64_t table = 0; table < std::ssize(by_size_); ++table) {
    output[place(table, 0)] = 1;
    for (int64_t column = 1; table < paired && column < width; ++column) {
      v(table * width + column, place(table, column)) = 1;
      for (int64_t other = 0; other < paired; ++other)
        w(place(table, column), other * width + column) = other == table ? 0 : 1;
      // This cancels the layer's copy of its input, and each pair's product comes twice.
      bias(place(table, column)) = -1;
      output[place(table, column)] = 0.5;
    }
  }
  for (const Edited* weights : {&v, &w, &bias}) weights->Store();
  PassThrough(over_, output);
  return true;
}

Tensor Dlrm::operator()(const Batch& batch) const {
  Tensor x;
  if (!bags_.has_value()) {
    x = ThroughPerceptrons(dense_, batch.features[dense_feature_]);
  } else if (dense_.front().weight.size(1) > 0) {
    x = bags_->After(ThroughPerceptrons(dense_, batch.features[dense_feature_]), batch);
  } else {
    // With no numbers, every sample has the same vector.
    const Tensor pooled = (*bags_)(batch);
    const Tensor constant = ThroughPerceptrons(dense_, Tensor::Empty({1, 0}, pooled.options()));
    x = Concatenate({BroadcastTo(constant, pooled.shape().With(1, 1)), pooled}, 1);
  }
  x = Reshape(x, {x.size(0), x.shape().Product(1, x.rank())});
  x = ThroughPerceptrons(std::span(over_).first(over_.size() - 1), Cross(x, cross_));
  return Reshape(over_.back()(x), {x.size(0)});
}

}  // namespace lockstep
