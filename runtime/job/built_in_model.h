#ifndef LOCKSTEP_RUNTIME_JOB_BUILT_IN_MODEL_H_
#define LOCKSTEP_RUNTIME_JOB_BUILT_IN_MODEL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nlohmann/json.hpp"
#include "runtime/job/featurizer.h"
#include "runtime/job/head.h"
#include "runtime/job/network.h"
#include "runtime/nn/module.h"
#include "runtime/optim/options.h"
#include "runtime/train/options.h"

namespace lockstep {

// The most that a job may ask for as the width of a layer.
constexpr int64_t kWidestLayer = 1 << 20;

// Up to this many columns, every pair of them is likely to matter.
constexpr int64_t kFewColumns = 4;

struct ModelKind;

// A model that a job file or a model.json describes: a featurizer, a network and a head.
struct BuiltInModel {
  std::shared_ptr<Featurizer> featurizer;
  // Makes the network's parameters in `module`, for that many classes. To count parameters it is
  // also called with ModuleOptions::shapes_only, even before the featurizer has seen any data, so
  // it must accept sizes of 0 and must not touch the parameters' values.
  std::function<Network(const Module& module, int64_t classes)> make_network;
  std::shared_ptr<const Head> head;
  // The network's keys of [model], as model.json saves them. A null only gives one of the
  // featurizer's keys its place in that file.
  nlohmann::ordered_json keys;

  // If set, it completes the data and the options for training, in place of the search for a
  // constant model.
  std::function<void(const World&, const BuiltInModel&, DataSplit&, TrainOptions&)> prepare;

  // If set, these replace the defaults of [optimizer]. The rate is for Adam and AdamW, and the
  // decay for AdamW.
  std::optional<OptimizerOptions> optimizer_defaults;
  // Globs of the parameters that weight decay spares.
  Names undecayed;
  // If set, it completes the options for training, once the network has been built.
  std::function<void(const World&, const BuiltInModel&, TrainOptions&)> complete_options;

  // MakeModel sets the kind, and BuildNetwork the network.
  const ModelKind* kind = nullptr;
  Network network;

  Tensor Losses(const Batch& batch) const { return head->Losses(network, batch); }
  Metrics Evaluate(const World& world, const Parts<Dataset>& data) const {
    return head->Evaluate(world, network, data);
  }
  std::vector<Prediction> Predictions(const World& world, const Dataset& data) const {
    return head->Predictions(world, network, data, featurizer->classes());
  }
};

// All that is known of one value of model.kind. Each kind has a file that defines one of these.
struct ModelKind {
  // What `lockstep init` writes for the kind.
  struct Template {
    // A sentence on what the model is for.
    const char* purpose;
    // Lines for [data] and for [model].
    const char* data;
    const char* model;
    // Empty for a kind whose models have optimizer_defaults, here and in Proposal.
    std::optional<double> learning_rate = 0.002;
    int64_t batch_size = 64;
  };
  // What `lockstep inspect` proposes. It picks a batch size and epochs up to these by the data's
  // size.
  struct Proposal {
    std::optional<double> learning_rate = 0.003;
    int64_t largest_batch = 64;
    int64_t most_epochs = 20;
  };

  std::string_view name;
  // Reads the kind's keys from a job, or from the model.json of a `trained` model.
  BuiltInModel (*make)(Settings& settings, bool trained);
  // The default for optimizer.kind.
  OptimizerKind optimizer = OptimizerKind::kAdam;
  // Defaults that differ from those of TrainOptions. The rate is for `optimizer` alone.
  struct {
    std::optional<double> learning_rate;
    std::optional<int64_t> batch_size;
    std::optional<int64_t> epochs;
  } defaults;
  Template job_template;
  Proposal proposal;
};

// The built-in models, of which the first is the default. X(Fm) stands for the function FmKind().
// clang-format off
#define LOCKSTEP_MODEL_KINDS(X) \
  X(Fm) \
  X(Mlp) \
  X(Dlrm) \
  X(TwoTower) \
  X(LstmClassifier) \
  X(LstmLm) \
  X(BertClassifier) \
  X(Gpt) \
  X(ResNet)
// clang-format on

#define LOCKSTEP_DECLARE_KIND(Name) ModelKind Name##Kind();
LOCKSTEP_MODEL_KINDS(LOCKSTEP_DECLARE_KIND)
#undef LOCKSTEP_DECLARE_KIND

const std::vector<ModelKind>& ModelKinds();

// Makes the model that model.kind names, from a job or from the model.json of a `trained` model. It
// has no network yet.
BuiltInModel MakeModel(Settings& settings, bool trained = false);

// Whether the globs `skip` match the network's whole output layer: each parameter whose shape
// depends on the number of classes. It is false for a network that has no such parameter.
bool CoversOutputLayer(const BuiltInModel& model, const World& world,
                       const std::vector<std::string>& skip);

// The network's parameters, with their shapes and no memory. Before the featurizer is fitted, they
// are only part of the network.
Module ShapesOfNetwork(const BuiltInModel& model, const World& world, TableLayout tables);

// Sets `model.network`.
void BuildNetwork(BuiltInModel& model, const World& world, uint64_t seed, TableLayout tables);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_BUILT_IN_MODEL_H_
