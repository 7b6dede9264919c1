#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_INITIAL_STATE_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_INITIAL_STATE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/io/load_options.h"
#include "runtime/io/named_tensor.h"

namespace lockstep {

// Loads what `init_from` names: a safetensors file, or the folder of a model, a checkpoint or a
// run.
class InitialState {
 public:
  // Loads `weights`. If `tables_grow`, an embedding table may have more rows than the file's, and
  // those at its end keep their values.
  InitialState(std::filesystem::path source, std::vector<NamedTensor> weights, LoadOptions rules,
               bool tables_grow);

  const std::filesystem::path& weights_file() const { return weights_file_; }
  // The weights, with each table cut to the rows that the file has.
  const std::vector<NamedTensor>& weights() const { return weights_; }
  // Lines for the log.
  const std::vector<std::string>& notes() const { return notes_; }

  // Loads the optimizer state that belongs to those weights, if the source is a checkpoint or a
  // run, into those parameters' tensors that it suits. Their names are "parameter/part". If a run
  // has been moved, some of its checkpoints may still be in `old_place`. Returns whether it loaded
  // any.
  bool LoadOptimizer(const std::vector<NamedTensor>& optimizer,
                     const std::filesystem::path& old_place);

 private:
  void RequireIntactSource() const;
  void CutTablesToStoredRows();
  bool IsSkipped(const std::string& name) const;
  bool LoadOptimizerFile(const std::filesystem::path& file,
                         const std::vector<NamedTensor>& optimizer);

  std::filesystem::path source_;
  std::filesystem::path weights_file_;
  std::vector<NamedTensor> weights_;
  LoadOptions rules_;
  std::vector<std::string> notes_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_INITIAL_STATE_H_
