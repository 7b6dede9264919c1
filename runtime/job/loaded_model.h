#ifndef LOCKSTEP_RUNTIME_JOB_LOADED_MODEL_H_
#define LOCKSTEP_RUNTIME_JOB_LOADED_MODEL_H_

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ops/autograd/tape.h"
#include "runtime/job/built_in_model.h"

namespace lockstep::internal {

// A saved model that several threads may call, each under an InferenceScope.
struct LoadedModel {
  // With no `given` world, the model is for this process alone. `assignments` override keys of
  // [data], as --set does. Calls use as many threads as the calling thread now has.
  LoadedModel(const World* given, const std::filesystem::path& folder,
              const std::vector<std::string>& assignments = {});

  std::vector<Prediction> Predict(const Tensor& inputs, std::optional<int64_t> top) const;
  std::string Generate(const GenerateOptions& options) const;

  Communicator alone;
  // This process alone. Its communicator keeps no state, so threads may share it.
  const World local;
  const World world;
  const BuiltInModel model;
  const RowFormat format;
  const int threads;
  // Held by a call that uses other ranks or the GPU, whose one stream runs calls in turn anyway.
  mutable std::mutex turn;
};

// A call with fewer rows than this is small, unless they are images.
constexpr int64_t kRowsWorthThreads = 64;

// Sets up the calling thread for one call of a model, and restores it afterwards.
class InferenceScope {
 public:
  // A matrix product's bits may depend on the number of threads, so that number follows from the
  // model and the call, never from the caller. A small call wakes no other thread.
  InferenceScope(const LoadedModel& loaded, const World& world, bool is_small = false);
  ~InferenceScope();
  InferenceScope(const InferenceScope&) = delete;
  InferenceScope& operator=(const InferenceScope&) = delete;

 private:
  std::unique_lock<std::mutex> turn_;
  const int callers_threads_;
  Tape* const callers_tape_;
};

}  // namespace lockstep::internal

#endif  // LOCKSTEP_RUNTIME_JOB_LOADED_MODEL_H_
