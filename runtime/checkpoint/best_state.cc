#include "runtime/checkpoint/best_state.h"

#include "nlohmann/json.hpp"
#include "runtime/io/safetensors_file.h"

namespace lockstep {

void BestState::Take(const std::filesystem::path& folder, const std::vector<NamedTensor>& weights,
                     const std::vector<NamedTensor>& optimizer) {
  const auto take = [&](std::unique_ptr<HeldFile>& file, const std::vector<NamedTensor>& tensors) {
    if (!file || !file->is_scratch()) file = std::make_unique<HeldFile>(folder);
    file->Overwrite([&](const ByteSink& sink) { WriteSafetensors(sink, tensors); });
  };
  take(weights_, weights);
  take(optimizer_, optimizer);
}

void BestState::Resume(const std::filesystem::path& checkpoint) {
  const nlohmann::json files = ManifestIfIntact(checkpoint).value("files", nlohmann::json());
  if (!files.contains(kBestWeights) || !files.contains(kBestOptimizer)) return Forget();
  weights_ = std::make_unique<HeldFile>(checkpoint / kBestWeights, files[kBestWeights]);
  optimizer_ = std::make_unique<HeldFile>(checkpoint / kBestOptimizer, files[kBestOptimizer]);
}

void BestState::AddTo(CheckpointWriter& checkpoint) {
  if (!weights_) return;
  weights_ = checkpoint.Adopt(kBestWeights, *weights_);
  optimizer_ = checkpoint.Adopt(kBestOptimizer, *optimizer_);
}

FileContents BestState::weights() const {
  if (!weights_) throw Failure("the checkpoint names a best epoch, and lacks its weights");
  return [file = weights_.get()](const ByteSink& sink) { file->Read(sink); };
}

}  // namespace lockstep
