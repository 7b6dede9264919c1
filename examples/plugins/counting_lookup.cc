// A plug-in in C++, with state and a row-sparse gradient. It gives the scaled rows of a table that
// ids name, and how many distinct ids it has met so far:
//
//   c++ -std=c++17 -shared -fPIC -O2 -I ops/plugin/include examples/plugins/counting_lookup.cc -o
//   counting_lookup.so

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>
#include <string>

#include "lockstep_plugin_cpp.h"

namespace {

using lockstep_plugin_cpp::Require;
using lockstep_plugin_cpp::Values;

class CountingLookup : public lockstep_plugin_cpp::Operator {
 public:
  static constexpr const char* kName = "counting_lookup";
  static constexpr int32_t kInputs = 2;
  static constexpr int32_t kOutputs = 2;
  static std::vector<LockstepAttribute> Attributes() {
    return {lockstep_plugin_cpp::Number("scale", 1)};
  }

  explicit CountingLookup(const Call& call)
      : scale_(static_cast<float>(call.attribute(0).number)) {}

  void Infer(const Call& call) const {
    const LockstepTensor& table = call.input(0);
    const LockstepTensor& ids = call.input(1);
    Require(table.storage == LOCKSTEP_DENSE && table.rank == 2 && ids.rank == 1,
            "the inputs must be a dense matrix and a vector");
    call.SetOutput(0, table.dtype, {ids.stored, table.shape[1]});
    call.SetOutput(1, LOCKSTEP_INT64, {});
  }

  void Forward(const Call& call) {
    const LockstepTensor& table = call.input(0);
    const int64_t width = table.shape[1];
    for (int64_t i = 0; i < call.input(1).stored; ++i) {
      const int64_t id = Values<int64_t>(call.input(1))[i];
      Require(id >= 0 && id < table.shape[0], "an id is outside the table");
      met_.insert(id);
      const float* const row = Values<float>(table) + id * width;
      std::transform(row, row + width, Values<float>(call.output(0)) + i * width,
                     [&](float x) { return scale_ * x; });
    }
    *Values<int64_t>(call.output(1)) = static_cast<int64_t>(met_.size());
  }

  void Backward(const Call& call) const {
    const int64_t* const ids = Values<int64_t>(call.input(1));
    const std::set<int64_t> touched(ids, ids + call.input(1).stored);
    LockstepTensor& gradient = *call.input_gradient(0);
    gradient.storage = LOCKSTEP_ROW_SPARSE;
    call.Allocate(gradient, static_cast<int64_t>(touched.size()));
    int64_t* const end = std::copy(touched.begin(), touched.end(), gradient.indices);
    const int64_t width = gradient.shape[1];
    const float* const dy = Values<float>(call.output_gradient(0));
    for (int64_t i = 0; i < call.input(1).stored; ++i) {
      float* const row =
          Values<float>(gradient) +
          (std::lower_bound(gradient.indices, end, ids[i]) - gradient.indices) * width;
      for (int64_t column = 0; column < width; ++column)
        row[column] += scale_ * dy[i * width + column];
    }
  }

  // With these two, a resumed run goes on counting.
  std::string SaveState() const {
    std::string saved;
    for (const int64_t id : met_) saved += std::to_string(id) + " ";
    return saved;
  }

  void LoadState(std::string_view saved) {
    std::istringstream ids{std::string(saved)};
    met_ = std::set<int64_t>(std::istream_iterator<int64_t>(ids), {});
  }

 private:
  float scale_;
  std::set<int64_t> met_;
};

}  // namespace

LOCKSTEP_PLUGIN(CountingLookup)
