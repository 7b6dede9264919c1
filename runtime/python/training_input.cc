// What lockstep.train needs before it starts the command.

#include <charconv>
#include <filesystem>
#include <string>
#include <vector>

#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "runtime/io/output_file.h"
#include "runtime/job/job.h"
#include "runtime/job/job_file.h"
#include "runtime/python/arrays.h"
#include "runtime/python/bindings.h"

namespace lockstep {
namespace {

// The fewest digits that read back as the same number.
template <typename Number>
void AppendNumber(Number number, std::string& text) {
  char digits[32];
  text.append(digits, std::to_chars(std::begin(digits), std::end(digits), number).ptr);
}

void WriteLibSvm(const std::filesystem::path& path, const CsrView& matrix,
                 const VectorView<double>& labels) {
  constexpr size_t kBytesAtOnce = 1 << 20;
  const auto& [offsets, columns, values, width] = matrix;
  OutputFile file(path);
  std::string text;
  for (size_t row = 0; row < labels.size(); ++row) {
    AppendNumber(labels(row), text);
    for (int64_t entry = offsets(row); entry < offsets(row + 1); ++entry) {
      absl::StrAppend(&text, " ", columns(entry), ":");
      AppendNumber(values(entry), text);
    }
    text += '\n';
    if (text.size() >= kBytesAtOnce) file.Write(std::exchange(text, {}));
  }
  file.Write(text);
  file.Commit();
}

}  // namespace

void BindTrainingInput(nanobind::module_& module) {
  module.def("write_libsvm", WriteLibSvm, nanobind::call_guard<nanobind::gil_scoped_release>());
  module.def("output_folder", [](const std::filesystem::path& job_file,
                                 const std::vector<std::string>& assignments) {
    Settings settings = ReadJobFile(job_file, assignments);
    return ReadOutputFolder(settings, job_file);
  });
}

}  // namespace lockstep
