#include "runtime/checkpoint/initial_state.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "comm/gradients/parameter.h"
#include "nlohmann/json.hpp"
#include "runtime/checkpoint/run_folder.h"
#include "runtime/io/glob.h"
#include "runtime/io/safetensors_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// The leading rows of `table` if `stored` is its shape with fewer rows, and otherwise all of it.
Tensor LeadingRows(const Tensor& table, const Shape& stored) {
  if (table.rank() == 0 || stored.rank() == 0 || stored[0] >= table.size(0) ||
      stored != table.shape().With(0, stored[0]))
    return table;
  const std::shared_ptr<internal::Shard>& shard = internal::ShardIn(table);
  return shard ? internal::MakeSharded(stored, shard) : table.Detach().View(stored);
}

// The intact file of optimizer state that a checkpoint of `run` has for weights with this checksum.
std::optional<fs::path> FindOptimizerFile(const fs::path& run, uint32_t weights_checksum) {
  const fs::path parent = RunPaths{run}.checkpoints();
  if (!fs::is_directory(parent)) return std::nullopt;
  for (const fs::path& checkpoint : ListCheckpoints(parent)) {
    nlohmann::json files = ManifestIfIntact(checkpoint).value("files", nlohmann::json::object());
    for (const auto& [weights, optimizer] :
         {std::pair(kWeights, kOptimizer), {kBestWeights, kBestOptimizer}}) {
      fs::path file = checkpoint / optimizer;
      if (files[weights] == weights_checksum && fs::is_regular_file(file) &&
          files[optimizer] == ChecksumOfFile(file))
        return file;
    }
  }
  return std::nullopt;
}

std::string ParameterOfState(const std::string& name) { return name.substr(0, name.rfind('/')); }

std::string FirstFew(std::vector<std::string> names) {
  constexpr size_t kMostShown = 4;
  if (names.size() > kMostShown + 1) {
    names[kMostShown] = absl::StrCat(names.size() - kMostShown, " more");
    names.resize(kMostShown + 1);
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

InitialState::InitialState(fs::path source, std::vector<NamedTensor> weights, LoadOptions rules,
                           bool tables_grow)
    : source_(std::move(source)),
      weights_file_(WeightsFileOf(source_)),
      weights_(std::move(weights)),
      rules_(std::move(rules)) {
  RequireIntactSource();
  if (tables_grow) CutTablesToStoredRows();
  if (const auto note = LoadInto(weights_file_, weights_, rules_)) notes_.push_back(*note);
}

void InitialState::RequireIntactSource() const {
  if (!fs::is_directory(source_)) return;
  if (HasManifest(source_)) {
    try {
      OpenCheckpoint(source_);
    } catch (const Error& error) {
      if (!absl::IsDataLoss(error.status())) throw;
      throw BadInput("init_from names a damaged checkpoint: ", error.what());
    }
  }
  if (fs::exists(weights_file_)) return;
  const fs::path parent = RunPaths{source_}.checkpoints();
  const std::vector<fs::path> checkpoints =
      ListCheckpoints(fs::is_directory(parent) ? parent : source_);
  throw BadInput(source_.string(), ": init_from names this folder, which holds no model",
                 checkpoints.empty() ? "; name a run, a model or a checkpoint"
                                     : "; name a checkpoint, such as " + checkpoints[0].string());
}

void InitialState::CutTablesToStoredRows() {
  const SafetensorsReader file(weights_file_);
  std::map<std::pair<int64_t, int64_t>, std::vector<std::string>> grown;
  for (auto& [name, tensor] : weights_) {
    // A buffer that is a matrix has a row for each of a model's items.
    const bool may_grow =
        tensor.requires_gradient() ? Parameter::Of(name, tensor).is_table : tensor.rank() == 2;
    if (!file.entries().contains(name) || IsSkipped(name) || !may_grow) continue;
    const int64_t rows = tensor.size(0);
    tensor = LeadingRows(tensor, file.EntryShape(name));
    if (tensor.size(0) < rows) grown[{tensor.size(0), rows - tensor.size(0)}].push_back(name);
  }
  for (const auto& [rows, names] : grown) {
    notes_.push_back(absl::StrCat("note: ", rows.second, rows.second == 1 ? " row is" : " rows are",
                                  " new in ", FirstFew(names), ", after the ", rows.first,
                                  " that were loaded"));
  }
}

bool InitialState::IsSkipped(const std::string& name) const {
  return MatchesAnyGlob(rules_.skip, name);
}

bool InitialState::LoadOptimizer(const std::vector<NamedTensor>& optimizer,
                                 const fs::path& old_place) {
  if (!fs::is_directory(source_)) return false;
  const bool is_run = weights_file_ != source_ / kWeights;
  if (!is_run && !HasManifest(source_)) return false;
  const auto start_over = [&](const auto&... why) {
    notes_.push_back(absl::StrCat("note: the optimizer starts over, because ", why...));
    return false;
  };
  if (!rules_.rename.empty() || !rules_.transpose.empty())
    return start_over("the weights are renamed or transposed");
  if (!is_run) return LoadOptimizerFile(source_ / kOptimizer, optimizer);

  const uint32_t checksum = ChecksumOfFile(weights_file_);
  for (const fs::path& run : {source_, old_place}) {
    if (const auto file = FindOptimizerFile(run, checksum))
      return LoadOptimizerFile(*file, optimizer);
  }
  return start_over("no checkpoint in ", source_.string(), " has the state of its model");
}

bool InitialState::LoadOptimizerFile(const fs::path& file,
                                     const std::vector<NamedTensor>& optimizer) {
  SafetensorsReader reader(file);
  // Each kind of optimizer has its own set of parts, apart from Adam and AdamW, whose states agree.
  std::map<std::string, std::set<std::string>> stored;
  std::map<std::string, std::set<std::string>> wanted;
  for (const auto& [name, entry] : reader.entries()) stored[ParameterOfState(name)].insert(name);
  for (const auto& [name, tensor] : optimizer) wanted[ParameterOfState(name)].insert(name);

  std::map<std::string_view, std::vector<std::string>> left_out;
  std::set<std::string> suited;
  for (const auto& [name, tensor] : weights_) {
    const bool has = stored.contains(name);
    const bool wants = wanted.contains(name);
    if (!has && !wants) continue;
    const std::string_view why = IsSkipped(name)                ? "skipped"
                                 : !wants                       ? "frozen"
                                 : !has                         ? "frozen in that run"
                                 : stored[name] != wanted[name] ? "another kind of optimizer"
                                                                : "";
    if (why.empty()) {
      suited.insert(name);
    } else {
      left_out[why].push_back(name);
    }
  }
  for (const auto& [name, tensor] : optimizer) {
    if (!suited.contains(ParameterOfState(name))) continue;
    const Shape shape = reader.EntryShape(name);
    const Tensor part = LeadingRows(tensor, shape);
    if (part.shape() != shape)
      throw BadInput(file.string(), ": \"", name, "\" has shape ", shape, ", not ", part.shape());
    reader.ReadInto(part, name);
  }

  if (!suited.empty())
    notes_.push_back(absl::StrCat("the optimizer goes on from ", file.lexically_normal().string()));
  for (const auto& [why, names] : left_out) {
    notes_.push_back(
        absl::StrCat("note: the optimizer state of ", FirstFew(names), " is left out (", why, ")"));
  }
  return !suited.empty();
}

}  // namespace lockstep
