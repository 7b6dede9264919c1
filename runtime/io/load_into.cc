// Loads a safetensors file into a model's tensors. It plans and checks every read before the first.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/str_join.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/shard.h"
#include "runtime/io/glob.h"
#include "runtime/io/safetensors_file.h"
#include "runtime/io/safetensors_names.h"

namespace lockstep {
namespace {

// The first few names in quotes, so that a note stays one line.
std::string ShortList(std::span<const std::string> names) {
  const size_t shown = std::min<size_t>(names.size(), 6);
  return absl::StrCat(
      "\"", absl::StrJoin(names.first(shown), "\", \""), "\"",
      shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
}

class LoadPlan {
 public:
  LoadPlan(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors,
           const std::optional<LoadOptions>& options)
      : reader_(path),
        takes_rules_(options.has_value()),
        rules_(options.value_or(LoadOptions())),
        offered_(OfferedNames(reader_, tensors, rules_.rename)) {
    RequireRulesToMatch(tensors);
    for (const OfferedName& offered : offered_)
      entry_of_.emplace(offered.name + offered.suffix, offered.entry);
    for (const NamedTensor& tensor : tensors) PlanTensor(tensor);
    if (reads_.empty() && !tensors.empty()) throw Problem("the skip rules leave nothing to load");
    ListUnusedEntries();
  }

  void Run() {
    for (const auto& [entry, tensor, is_transposed] : reads_) {
      if (is_transposed) {
        tensor.CopyFrom(Converted(Transpose(reader_.Read(entry)), tensor.dtype()));
      } else if (!IsCsrPattern(entry, tensor)) {
        reader_.ReadInto(tensor, entry);
      }
    }
  }

  const LoadReport& report() const { return report_; }

 private:
  struct PlannedRead {
    std::string entry;
    Tensor tensor;
    bool is_transposed;
  };

  template <typename... Parts>
  Error Problem(const Parts&... parts) const {
    return BadInput(reader_.path().string(), ": ", parts...);
  }

  // The end of an error message: how rules would mend it, if the caller can give any.
  std::string Advice(std::string_view name, std::string_view otherwise = "") const {
    if (!takes_rules_) return "";
    return absl::StrCat("; to leave it out, add \"", name,
                        "\" to LoadOptions::skip (in a job, train.init_skip)", otherwise);
  }

  bool IsSkipped(std::string_view name) const { return MatchesAnyGlob(rules_.skip, name); }

  void RequireRulesToMatch(const std::vector<NamedTensor>& tensors) const {
    constexpr std::string_view kWhole = ". A pattern matches whole names, as \"head.*\" does";
    for (const std::string& pattern : rules_.skip) {
      const auto matches = [&](const auto& named) { return MatchesGlob(pattern, named.name); };
      if (std::ranges::none_of(tensors, matches) && std::ranges::none_of(offered_, matches)) {
        throw Problem("the skip rule \"", pattern, "\" matches no name in the model or the file",
                      rules_.rename.empty() ? "" : " after renaming", kWhole);
      }
    }
    for (const std::string& pattern : rules_.transpose) {
      const auto matches = [&](const NamedTensor& named) {
        return MatchesGlob(pattern, named.name) && !IsSkipped(named.name);
      };
      if (std::ranges::none_of(tensors, matches)) {
        throw Problem("the transpose rule \"", pattern, "\" matches no tensor that the model loads",
                      kWhole);
      }
    }
  }

  void PlanTensor(const NamedTensor& named) {
    if (IsSkipped(named.name)) return report_.not_loaded.push_back(named.name);
    const bool is_transposed = MatchesAnyGlob(rules_.transpose, named.name);
    if (is_transposed && (named.tensor.storage() != Storage::kDense || named.tensor.rank() != 2)) {
      throw Problem("a transpose rule matches \"", named.name,
                    "\", which is not a dense matrix: ", named.tensor.Describe());
    }
    if (is_transposed && internal::ShardIn(named.tensor))
      throw Problem("a transpose rule matches \"", named.name, "\", which is a sharded table");
    for (const auto& [name, part] : AsDenseTensors({named})) {
      const auto found = entry_of_.find(name);
      if (found == entry_of_.end()) {
        throw Problem("the model needs \"", name, "\", which the file lacks",
                      Advice(named.name, ", or if the file has another name for it, rename that"));
      }
      RequireFit(reads_.emplace_back(found->second, part, is_transposed), named.name);
    }
  }

  // `name` is the model's, which rules go by.
  void RequireFit(const PlannedRead& read, const std::string& name) {
    const auto& [entry, tensor, is_transposed] = read;
    const auto problem = [&](const auto&... parts) {
      return Problem("\"", read.entry, "\" ", parts...);
    };
    const Shape stored = reader_.EntryShape(entry);
    const Shape flipped = stored.rank() == 2 ? Shape{stored[1], stored[0]} : stored;
    if ((is_transposed ? flipped : stored) != tensor.shape()) {
      const bool fits_otherwise = (is_transposed ? stored : flipped) == tensor.shape();
      const char* const otherwise = is_transposed ? ", or to load it, do not transpose it"
                                                  : ", or to load it, to the transpose rules";
      throw problem("has shape ", stored, is_transposed ? " before it is transposed" : "",
                    ", and the model's settings make it ", tensor.shape(),
                    Advice(name, fits_otherwise ? otherwise : ""));
    }
    const std::string_view code = reader_.entries().at(entry).type->code;
    if (!IsFloating(reader_.EntryType(entry)) && IsFloating(tensor.dtype()) &&
        (code == "I8" || code == "U8"))
      throw problem("has type ", code, ", as quantized weights have; save it as floats");
    const auto integers = [](const Tensor& of) {
      return Converted(of, DType::kInt64).ToVector<int64_t>();
    };
    if (IsCsrPattern(entry, tensor) && integers(reader_.Read(entry)) != integers(tensor))
      throw problem("differs from the model's CSR pattern; build the model from LoadTensors");
  }

  bool IsCsrPattern(const std::string& entry, const Tensor& tensor) const {
    return !IsFloating(tensor.dtype()) && CsrNameOf(reader_, entry).has_value();
  }

  // An entry may go unused if it is skipped, or if it is BOOL, as attention masks are.
  void ListUnusedEntries() {
    std::set<std::string> used;
    for (const PlannedRead& read : reads_) used.insert(read.entry);
    for (const auto& [name, suffix, entry, is_tie] : offered_) {
      if (is_tie || used.contains(entry)) continue;
      report_.unused.push_back(entry);
      if (IsSkipped(name)) continue;
      if (const std::string& first = entry_of_.at(name + suffix); used.contains(first))
        throw Problem("both \"", first, "\" and \"", entry, "\" would load into \"", name, "\"");
      if (reader_.entries().at(entry).type->code == "BOOL") continue;
      throw Problem("the file has \"", entry, "\", which the model lacks", Advice(name));
    }
  }

  SafetensorsReader reader_;
  const bool takes_rules_;
  const LoadOptions rules_;
  const std::vector<OfferedName> offered_;
  // The file's entry for each dense tensor's name.
  std::map<std::string, std::string> entry_of_;
  std::vector<PlannedRead> reads_;
  LoadReport report_;
};

}  // namespace

std::optional<std::string> LoadInto(const std::filesystem::path& path,
                                    const std::vector<NamedTensor>& tensors,
                                    const std::optional<LoadOptions>& options, LoadReport* report) {
  LoadPlan plan(path, tensors, options);
  plan.Run();
  if (report != nullptr) *report = plan.report();
  const auto& [not_loaded, unused] = plan.report();
  if (not_loaded.empty() && unused.empty()) return std::nullopt;
  return absl::StrCat("note: ", path.string(), ": loaded ", tensors.size() - not_loaded.size(),
                      " of the model's ", tensors.size(), " tensors",
                      not_loaded.empty() ? "" : "; not loaded: " + ShortList(not_loaded),
                      unused.empty() ? "" : "; unused in the file: " + ShortList(unused));
}

}  // namespace lockstep
