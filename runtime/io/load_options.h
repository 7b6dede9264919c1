#ifndef LOCKSTEP_RUNTIME_IO_LOAD_OPTIONS_H_
#define LOCKSTEP_RUNTIME_IO_LOAD_OPTIONS_H_

#include <string>
#include <vector>

namespace [[gnu::visibility("default")]] lockstep {

// Rules for loading a file whose tensors are not exactly the model's. A pattern matches whole
// names, and `*` in it stands for any text, dots included. A rule that matches nothing is an error.
struct LoadOptions {
  // Each `*` in `to` stands for the text that the same `*` in `from` matched. So {"bert.*", "*"}
  // removes a prefix, and {"*.gamma", "*.weight"} replaces a suffix.
  struct Rename {
    std::string from;
    std::string to;
  };

  // Changes the file's names before the other rules see them. Each rule renames the result of those
  // before it.
  std::vector<Rename> rename;
  // Tensors to leave out. Those of the model keep their values, and those of the file are ignored.
  // This and `transpose` also take the shell's `?` and `[0-3]`.
  std::vector<std::string> skip;
  // The model's matrices that the file stores transposed, as GPT-2 does its [inputs, outputs].
  std::vector<std::string> transpose;
};

// What loading left out.
struct LoadReport {
  // The model's tensors that kept their values, in the model's order.
  std::vector<std::string> not_loaded;
  // The file's tensors that were ignored, by their names in the file, sorted.
  std::vector<std::string> unused;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_LOAD_OPTIONS_H_
