// A saved model for lockstep.Model. Each call releases the GIL while it reads and computes.

#include <omp.h>

#include <cmath>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "ops/sparse/sparse.h"
#include "runtime/ingest/arrow/memory_table.h"
#include "runtime/job/feeding.h"
#include "runtime/job/loaded_model.h"
#include "runtime/job/pair_featurizer.h"
#include "runtime/job/recommend.h"
#include "runtime/python/arrays.h"
#include "runtime/python/bindings.h"

namespace lockstep {
namespace {

namespace nb = nanobind;

// A path and None, or a name for messages and the capsule of an Arrow C stream.
using Source = std::pair<std::filesystem::path, nb::object>;

DataInput InputOf(const Source& source) {
  const auto& [name, capsule] = source;
  DataInput input(name);
  if (!capsule.is_none()) {
    void* const stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
    if (stream == nullptr) throw nb::python_error();
    input.table = TableOfStream(name, *static_cast<ArrowArrayStream*>(stream));
  }
  input.check_interrupt = [] {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  return input;
}

DataInputs InputsOfSources(const std::vector<Source>& sources) {
  DataInputs inputs;
  std::ranges::transform(sources, std::back_inserter(inputs), InputOf);
  return inputs;
}

template <typename T>
Tensor CopyOf(const VectorView<T>& view) {
  return Tensor::FromVector(std::vector<T>(view.data(), view.data() + view.size()));
}

class ScoringModel {
 public:
  ScoringModel(const std::filesystem::path& folder, const std::vector<std::string>& assignments,
               std::optional<bool> on_gpu, std::optional<int> threads) {
    const nb::gil_scoped_release no_gil;
    WorldOptions options;
    if (on_gpu.has_value()) options.device = *on_gpu ? Device::kCuda : Device::kCpu;
    Communicator alone;
    const World world(alone, options);
    const int usual_threads = omp_get_max_threads();
    const absl::Cleanup restore = [&] { omp_set_num_threads(usual_threads); };
    omp_set_num_threads(threads.value_or(usual_threads));
    loaded_ = std::make_unique<internal::LoadedModel>(&world, folder, assignments);
    for (int32_t number = 0; const std::string& name : labels()) numbers_.emplace(name, number++);
  }

  std::string kind() const { return std::string(model().kind->name); }

  // A classifier's classes or a two_tower's items. Results give their positions in this list.
  const Names& labels() const {
    const auto* const pairs = dynamic_cast<const PairFeaturizer*>(model().featurizer.get());
    return pairs != nullptr ? pairs->items() : model().featurizer->classes();
  }

  nb::tuple Predict(const Source& source, std::optional<int64_t> top, const Names& keep) const {
    const DataInput input = InputOf(source);
    Predictions all;
    Score(input, [&] {
      PredictFile(world(), model(), input, {keep, ClassesToPredict(model(), top)},
                  [&](const std::vector<Prediction>& part, const Names& kept) {
                    Append(part, all);
                    all.kept.insert(all.kept.end(), kept.begin(), kept.end());
                  });
    });
    return std::move(all).ToPython();
  }

  nb::tuple PredictMatrix(const CsrView& matrix, std::optional<int64_t> top) const {
    Predictions all;
    {
      const nb::gil_scoped_release no_gil;
      const auto& [offsets, columns, values, width] = matrix;
      const Tensor inputs = CsrMatrix({static_cast<int64_t>(offsets.size()) - 1, width},
                                      {CopyOf(offsets), CopyOf(columns), CopyOf(values)});
      Append(loaded_->Predict(inputs, ClassesToPredict(model(), top)), all);
    }
    return std::move(all).ToPython();
  }

  std::pair<int64_t, std::map<std::string, double>> Evaluate(
      const Source& source, const std::vector<Source>& exclude) const {
    const DataInput input = InputOf(source);
    const DataInputs excluded = InputsOfSources(exclude);
    Metrics metrics;
    Score(input, [&] { metrics = EvaluateAny(world(), model(), input, excluded); });
    return {metrics.samples, metrics.values};
  }

  nb::tuple Recommend(const Source& source, int64_t top, const std::vector<Source>& exclude) const {
    const DataInput input = InputOf(source);
    const DataInputs excluded = InputsOfSources(exclude);
    std::vector<int64_t> rows;
    std::vector<int64_t> ranks;
    std::vector<int32_t> items;
    std::vector<double> scores;
    Score(input, [&] {
      RecommendForFile(world(), model(), input, top, excluded,
                       [&](std::span<const Recommendation> part) {
                         input.check_interrupt();
                         for (const Recommendation& line : part) {
                           rows.push_back(line.row);
                           ranks.push_back(line.rank);
                           items.push_back(numbers_.at(line.item));
                           scores.push_back(line.score);
                         }
                       });
    });
    return nb::make_tuple(AsNumpy(std::move(rows)), AsNumpy(std::move(ranks)),
                          AsNumpy(std::move(items)), AsNumpy(std::move(scores)));
  }

  nb::bytes Generate(const std::string& prompt, int64_t length, double temperature,
                     uint64_t seed) const {
    std::string text;
    {
      const nb::gil_scoped_release no_gil;
      text = loaded_->Generate({prompt, length, temperature, seed});
    }
    return nb::bytes(text.data(), text.size());
  }

 private:
  struct Predictions {
    // Each label's position, or -1, and its probability or a regression's value, or NaN.
    std::vector<int32_t> labels;
    std::vector<double> numbers;
    Names kept;

    nb::tuple ToPython() && {
      return nb::make_tuple(AsNumpy(std::move(labels)), AsNumpy(std::move(numbers)), kept);
    }
  };

  const World& world() const { return loaded_->world; }
  const BuiltInModel& model() const { return loaded_->model; }

  void Score(const DataInput& input, const std::function<void()>& call) const {
    const nb::gil_scoped_release no_gil;
    const bool is_small =
        input.table != nullptr && input.table->starts().back() < internal::kRowsWorthThreads;
    const internal::InferenceScope scope(*loaded_, world(), is_small);
    call();
  }

  void Append(const std::vector<Prediction>& part, Predictions& all) const {
    for (const auto& [label, probability, value] : part) {
      all.labels.push_back(probability.has_value() ? numbers_.at(label) : -1);
      all.numbers.push_back(probability.value_or(value.value_or(NAN)));
    }
  }

  std::unique_ptr<const internal::LoadedModel> loaded_;
  absl::flat_hash_map<std::string_view, int32_t> numbers_;
};

}  // namespace

void BindScoring(nanobind::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::class_<ScoringModel>(module, "Model")
      .def(nb::init<const std::filesystem::path&, const std::vector<std::string>&,
                    std::optional<bool>, std::optional<int>>(),
           "folder"_a, "assignments"_a, "on_gpu"_a.none(), "threads"_a.none())
      .def_prop_ro("kind", &ScoringModel::kind)
      .def("labels",
           [](const ScoringModel& model) {
             // A token of a language model may be part of a character, which is not UTF-8.
             nb::list labels;
             for (const std::string& name : model.labels())
               labels.append(nb::bytes(name.data(), name.size()));
             return labels;
           })
      .def("predict", &ScoringModel::Predict, "source"_a, "top"_a.none(), "keep"_a)
      .def("predict_matrix", &ScoringModel::PredictMatrix, "matrix"_a, "top"_a.none())
      .def("evaluate", &ScoringModel::Evaluate)
      .def("recommend", &ScoringModel::Recommend)
      .def("generate", &ScoringModel::Generate);
}

}  // namespace lockstep
