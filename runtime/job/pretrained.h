#ifndef LOCKSTEP_RUNTIME_JOB_PRETRAINED_H_
#define LOCKSTEP_RUNTIME_JOB_PRETRAINED_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "nlohmann/json.hpp"
#include "runtime/job/settings.h"
#include "runtime/job/text_featurizer.h"
#include "runtime/nn/module.h"
#include "runtime/train/options.h"
#include "runtime/world/world.h"

namespace lockstep {

// The configuration and the tokenizer of a Hugging Face folder. model.json holds the text of their
// files, so a model or a checkpoint needs nothing beside it.
class Pretrained {
 public:
  // The folder that model.pretrained names, or what the model.json of a `trained` model or of
  // train.init_from holds. It is null if there is neither. Throws BadInput, naming the
  // architecture, unless that is Transformers' `model_type`.
  static std::shared_ptr<const Pretrained> Read(Settings& settings, bool trained,
                                                std::string_view model_type);

  // Sets model.kind by the folder's architecture, if the job has model.pretrained and no kind.
  static void SuggestKind(Settings& settings);

  // Each getter reads a key of config.json, and gives nothing if it is missing or null.
  std::optional<int64_t> Size(const std::string& key, int64_t least = 1) const;
  std::optional<double> Fraction(const std::string& key) const;
  // Whether `key` names GELU with erf, or with tanh. It throws for another activation.
  std::optional<bool> NamesExactGelu(const std::string& key) const;
  // Throws BadInput if `key` has another value than the one that Lockstep supports.
  void Require(const std::string& key, const nlohmann::json& supported) const;
  // The labels of a classifier, in its order. Transformers' LABEL_0 and so on become 0 and so on.
  Names Labels() const;

  // The tokenizer, for an embedding with this many rows.
  TextLimits LimitsFor(int64_t embedding_rows) const;
  // Warns if the embedding has so many rows to spare that the tokenizer may be another model's.
  void WarnOfUnusedRows(const World& world, const TextLimits& limits) const;
  // Adds the files' text to the contents of model.json.
  void Describe(nlohmann::ordered_json& description) const;

  // Makes a run start from the folder's weights, unless the job has train.init_from. The file may
  // leave `prefix` off its names. Parameters that match `optional` keep their initial values if the
  // file lacks them, and those that match `replaced` always do.
  void StartFromWeights(const Module& network, std::string_view prefix, const Names& optional,
                        const Names& replaced, TrainOptions& options) const;
  // The files with which Transformers opens a model, given the changes to config.json.
  std::map<std::string, std::string> FilesToSave(const nlohmann::json& changes,
                                                 int64_t most_tokens) const;

 private:
  nlohmann::json Find(const std::string& key) const { return config_.value(key, nlohmann::json()); }
  Error BadValue(const std::string& key, std::string_view problem) const;
  // For a message: where a file's text is from.
  std::string OriginOf(std::string_view file) const;
  nlohmann::json Parse(const std::string& file) const;

  // The folder, or else the model.json that the files' text is from.
  std::filesystem::path source_;
  bool is_folder_ = false;
  // The text of each file, by its name.
  std::map<std::string, std::string> files_;
  nlohmann::json config_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_PRETRAINED_H_
