// Finds a model's tensors in a file that PyTorch saved, where they may have other names.

#ifndef LOCKSTEP_RUNTIME_IO_SAFETENSORS_NAMES_H_
#define LOCKSTEP_RUNTIME_IO_SAFETENSORS_NAMES_H_

#include <optional>
#include <string>
#include <vector>

#include "runtime/io/safetensors_file.h"

namespace lockstep {

// The name of the CSR matrix that the entry `name` is a part of, if the file has all four parts.
std::optional<std::string> CsrNameOf(const SafetensorsReader& reader, const std::string& name);

// A name under which a file offers one of its entries to a model.
struct OfferedName {
  // The name of the tensor, or of the CSR matrix that the entry is a part of.
  std::string name;
  // One of kCsrSuffixes for a part of a CSR matrix, and otherwise empty.
  std::string suffix;
  std::string entry;
  // Whether this is a further name of a tied weight, which the file stores under another.
  bool is_tie = false;
};

// The file's names as the model of `tensors` has them, ties last. They lose the "module." of
// DistributedDataParallel and the "_orig_mod." of torch.compile if more of them then match, and
// `renames` are applied. It throws for a rule that is malformed or that matches nothing.
std::vector<OfferedName> OfferedNames(const SafetensorsReader& reader,
                                      const std::vector<NamedTensor>& tensors,
                                      const std::vector<LoadOptions::Rename>& renames);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_SAFETENSORS_NAMES_H_
