#include "runtime/checkpoint/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <fstream>
#include <list>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "nlohmann/json.hpp"
#include "ops/base/error.h"
#include "runtime/io/output_file.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr const char* kRunRecord = ".run.json";

// How the files that a run writes begin.
constexpr std::string_view kStepStart = R"({"event":"step","step":)";
constexpr std::string_view kEpochStart = R"({"event":"epoch","epoch":)";
constexpr std::string_view kValuesStart = R"({"event":"values","step":)";
constexpr std::string_view kValidationStart = R"({"event":"validation","step":)";
constexpr std::string_view kOutcomeStart = "{\n  \"lockstep_outcome\":";
constexpr std::string_view kProfileStart = R"({"world":")";
constexpr std::string_view kTraceStart = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n";
constexpr std::string_view kReportStart = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none')";

// Up to `most` bytes, or nothing if it is no file.
std::optional<std::string> StartOf(const fs::path& path, size_t most) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return std::nullopt;
  std::string start(most, '\0');
  start.resize(
      std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  return start;
}

bool BeginsWith(const fs::path& path, std::string_view start) {
  return StartOf(path, start.size()) == start;
}

// A kill may have left it empty, or cut its first line short.
bool IsMetricsLog(const fs::path& path) {
  return std::ranges::any_of(std::array{kStepStart, kEpochStart, kValuesStart, kValidationStart},
                             [&](std::string_view start) {
                               const std::optional<std::string> found = StartOf(path, start.size());
                               return found.has_value() && start.starts_with(*found);
                             });
}

// Other writers add their host's name to the time.
bool IsEventFile(std::string_view name) {
  return absl::ConsumePrefix(&name, "events.out.tfevents.") && name.size() == 17 &&
         name.find_first_not_of("0123456789.") == std::string_view::npos;
}

std::vector<fs::path> EntriesOf(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

}  // namespace

fs::path WeightsFileOf(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return path;
  const fs::path of_run = RunPaths{path}.model() / kWeights;
  return fs::exists(of_run, ignored) ? of_run : path / kWeights;
}

bool IsForeignPage(const fs::path& path) {
  return fs::exists(fs::symlink_status(path)) && !BeginsWith(path, kReportStart);
}

bool HasOutcome(const RunPaths& paths) { return BeginsWith(paths.outcome(), kOutcomeStart); }

bool MayDrawReport(const RunPaths& paths) {
  return IsMetricsLog(paths.metrics()) && !IsForeignPage(paths.report());
}

RunFolder::RunFolder(fs::path path, double wait_seconds) : RunPaths{std::move(path)} {
  CreateFolder(folder);
  lock_ = open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) throw WriteError(folder);
  // Any other error means a file system without locks, which must not stop a run.
  for (double waited = 0; flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    waited += 0.05;
    if (waited > wait_seconds) {
      close(lock_);
      throw BadInput(folder.string(),
                     ": another job is running in this folder; wait for it, or choose another "
                     "train.output");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  absl::Cleanup unlock = [this] { close(lock_); };
  ReadRecord();
  std::move(unlock).Cancel();
}

RunFolder::RunFolder(fs::path path) : RunPaths{std::move(path)} { ReadRecord(); }

RunFolder::~RunFolder() {
  if (lock_ >= 0) close(lock_);
}

void RunFolder::ReadRecord() {
  holds_run_ =
      IsMetricsLog(metrics()) || (fs::is_directory(checkpoints()) &&
                                  std::ranges::any_of(ListCheckpoints(checkpoints()), HasManifest));
  try {
    const auto record = nlohmann::json::parse(std::ifstream(folder / kRunRecord));
    owner_ = {record.at("launch"), record.at("job")};
    is_unfinished_ = record.value("unfinished", false);
    record.at("moved").get_to(moved_);
    record.at("model").get_to(model_checksums_);
    std::erase_if(model_checksums_,
                  [](const auto& entry) { return fs::path(entry.first).has_parent_path(); });
  } catch (const nlohmann::json::exception&) {
    // The first release kept no record, and a copy of a run may have left it behind.
    for (const char* name : {kWeights, kDescription}) {
      if (holds_run_ && fs::is_regular_file(model() / name))
        model_checksums_[name] = {ChecksumOfFile(model() / name)};
    }
  }
  holds_run_ = holds_run_ || std::ranges::any_of(model_checksums_, [&](const auto& entry) {
                 return HasOwnContents(entry.first);
               });
  // The record has outlived its run.
  if (!holds_run_) model_checksums_.clear();
}

void RunFolder::WriteRecord() const {
  const nlohmann::json record = {{"launch", owner_.launch},
                                 {"job", owner_.job},
                                 {"unfinished", is_unfinished_},
                                 {"moved", moved_},
                                 {"model", model_checksums_}};
  WriteFile(folder / kRunRecord,
            record.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

bool RunFolder::HasOwnContents(const std::string& model_file) const {
  const auto own = model_checksums_.find(model_file);
  return own != model_checksums_.end() && fs::is_regular_file(model() / model_file) &&
         std::ranges::count(own->second, ChecksumOfFile(model() / model_file)) > 0;
}

std::vector<fs::path> RunFolder::OwnParts() const {
  if (!holds_run_) return {};
  std::vector<fs::path> parts;
  // A folder with nothing else in it goes whole: that is atomic, and it may be a link.
  const auto add_from = [&](const fs::path& parent, const auto& is_own) {
    std::vector<fs::path> entries = EntriesOf(parent);
    if (std::erase_if(entries, std::not_fn(is_own)) == 0 && !entries.empty()) entries = {parent};
    parts.insert(parts.end(), entries.begin(), entries.end());
  };
  add_from(model(), [&](const fs::path& file) {
    return model_checksums_.contains(
        std::string(absl::StripSuffix(file.filename().string(), ".partial")));
  });
  add_from(tensorboard(),
           [](const fs::path& file) { return IsEventFile(file.filename().string()); });
  for (const auto& [file, start] : {std::pair(profile(), kProfileStart),
                                    {report(), kReportStart},
                                    {trace(), kTraceStart},
                                    {outcome(), kOutcomeStart}}) {
    if (BeginsWith(file, start)) parts.push_back(file);
  }
  add_from(checkpoints(), IsCheckpointEntry);
  if (IsMetricsLog(metrics())) parts.push_back(metrics());
  return parts;
}

void RunFolder::RequireNothingInTheWay(const std::vector<std::string>& model_files, bool traces,
                                       bool starts_over) const {
  const auto refuse = [](const fs::path& path, std::string_view why) {
    throw BadInput(path.lexically_normal().string(), ": ", why,
                   ", and would replace it. Move it away, or choose another output folder");
  };
  constexpr std::string_view kForeign = "this job did not write this";
  for (const fs::path& part : {model(), checkpoints(), tensorboard()}) {
    if (fs::exists(part) && !fs::is_directory(part)) refuse(part, kForeign);
  }
  std::vector<fs::path> written = ListCheckpoints(checkpoints());
  written.insert(written.end(), {metrics(), profile(), report(), outcome()});
  if (traces) written.push_back(trace());
  for (const std::string& name : model_files) written.push_back(model() / name);
  const std::vector<fs::path> own = OwnParts();
  for (const fs::path& path : written) {
    const bool is_own =
        std::ranges::count(own, path) + std::ranges::count(own, path.parent_path()) > 0;
    if (!is_own && fs::exists(fs::symlink_status(path))) refuse(path, kForeign);
  }
  for (const std::string& name : model_files) {
    if (!starts_over && fs::exists(model() / name) && !HasOwnContents(name))
      refuse(model() / name, "this job wrote another file here");
  }
}

std::string RunFolder::Relative(const fs::path& path) const {
  return fs::absolute(path).lexically_normal().lexically_relative(
      fs::absolute(folder / ".").lexically_normal());
}

fs::path RunFolder::Locate(const fs::path& init_from, bool starts_over) const {
  const auto moved = init_from.empty() ? moved_.end() : moved_.find(Relative(init_from));
  if (moved == moved_.end() || !fs::exists(WeightsFileOf(folder / moved->second))) return init_from;
  return starts_over && has_finished() && fs::exists(WeightsFileOf(init_from))
             ? init_from
             : folder / moved->second;
}

std::optional<fs::path> RunFolder::StartOver(const RunOwner& owner, const fs::path& init_from) {
  fs::path aside;
  for (int number = 1; aside.empty() || fs::exists(aside); ++number)
    aside = folder / "old" / absl::StrCat(number);
  const std::vector<fs::path> parts = OwnParts();

  if (Locate(init_from, /*starts_over=*/true) == init_from) {
    moved_.clear();
    // These two folders stay, if the user has files in them, while the run's parts leave them.
    for (const fs::path& parent : {folder, model()}) {
      if (std::error_code absent; !parts.empty() && fs::equivalent(init_from, parent, absent))
        moved_[Relative(init_from)] = Relative(aside / Relative(parent));
    }
    for (const fs::path& part : parts) {
      // By identity, since the job may reach the file through a link.
      std::error_code absent;
      const fs::path inside = fs::relative(init_from, part, absent);
      if (inside.empty() || *inside.begin() == "..") continue;
      moved_[Relative(init_from)] =
          Relative(inside == "." ? aside / Relative(part) : aside / Relative(part) / inside);
    }
  }
  // First, so that the initial weights are found wherever a kill leaves them.
  WriteRecord();
  for (const fs::path& part : parts) {
    CreateFolder((aside / Relative(part)).parent_path());
    Rename(part, aside / Relative(part));
  }
  model_checksums_.clear();
  Claim(owner);
  return parts.empty() ? std::nullopt : std::optional(aside);
}

void RunFolder::Claim(const RunOwner& owner) {
  owner_ = owner;
  WriteRecord();
}

void RunFolder::MarkFinished() {
  if (std::exchange(is_unfinished_, false)) WriteRecord();
}

void RunFolder::WriteModel(const std::map<std::string, FileContents>& files, bool is_final) {
  is_unfinished_ = !is_final && !has_finished();
  CreateFolder(model());
  std::list<OutputFile> written;
  for (const auto& [name, contents] : files) {
    OutputFile& file = written.emplace_back(model() / name);
    Checksum checksum;
    contents([&](std::string_view bytes) {
      checksum.Add(bytes);
      file.Write(bytes);
    });
    file.Sync();
    model_checksums_[name].push_back(checksum.value());
  }
  WriteRecord();
  for (OutputFile& file : written) file.Commit();
  for (const auto& [name, contents] : files)
    model_checksums_[name] = {model_checksums_[name].back()};
  WriteRecord();
}

}  // namespace lockstep
