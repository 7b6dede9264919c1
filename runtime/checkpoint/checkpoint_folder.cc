#include "runtime/checkpoint/checkpoint_folder.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "nlohmann/json.hpp"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int64_t kFormatVersion = 1;
constexpr const char* kManifest = "checkpoint.json";
constexpr size_t kLargestManifest = size_t{64} << 20;
constexpr int kDeepestManifest = 8;

template <typename... Parts>
Error Damage(const fs::path& file, const Parts&... parts) {
  return Error(absl::DataLossError(absl::StrCat(file.string(), ": ", parts...)));
}

void ReadFileInPieces(const fs::path& path, const ByteSink& sink) {
  std::ifstream file(path, std::ios::binary);
  std::string piece(1 << 20, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0)
    sink({piece.data(), static_cast<size_t>(file.gcount())});
  if (!file.eof()) throw Damage(path, "cannot read: ", std::strerror(errno));
}

std::optional<int64_t> StepOf(std::string_view name) {
  int64_t step = 0;
  const bool is_read = absl::SimpleAtoi(absl::StripPrefix(name, "step-"), &step);
  return is_read && name == absl::StrCat("step-", step) ? std::optional(step) : std::nullopt;
}

Json ReadManifest(const fs::path& path) {
  std::string text;
  ReadFileInPieces(path, [&](std::string_view piece) {
    if (text.append(piece).size() > kLargestManifest) throw Damage(path, "it is over 64 MiB");
  });
  Json manifest = Json::parse(text, [&](int depth, Json::parse_event_t /*event*/, Json& /*at*/) {
    if (depth > kDeepestManifest) throw Damage(path, "it is nested too deeply");
    return true;
  });
  const Json stated = manifest.at("crc32c");
  manifest.erase("crc32c");
  if (stated != Checksum().Add(manifest.dump()).value())
    throw Damage(path, "its checksum does not match");
  return manifest;
}

// Whether the manifest lists every other entry of `folder`. A damaged manifest lists none.
bool HoldsOnlyItsOwnFiles(const fs::path& folder) {
  const Json files = ManifestIfIntact(folder).value("files", Json::object());
  std::error_code unreadable;
  for (const fs::path& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.filename() != kManifest && !files.contains(entry.filename().string())) return false;
  }
  return !unreadable;
}

}  // namespace

CheckpointWriter::CheckpointWriter(const fs::path& parent, int64_t step)
    : path_(parent / absl::StrCat("step-", step)), partial_path_(parent / ".partial") {
  fs::remove_all(partial_path_);
  CreateFolder(partial_path_);
}

CheckpointWriter::~CheckpointWriter() {
  std::error_code ignored;
  fs::remove_all(partial_path_, ignored);
}

uint32_t CheckpointWriter::Add(const std::string& name, const FileContents& contents) {
  OutputFile file(partial_path_ / name);
  Checksum checksum;
  contents([&](std::string_view bytes) {
    checksum.Add(bytes);
    file.Write(bytes);
  });
  file.Commit();
  return checksums_[name] = checksum.value();
}

std::unique_ptr<HeldFile> CheckpointWriter::Adopt(const std::string& name, HeldFile& file) {
  constexpr int64_t kLargestCopy = int64_t{256} << 20;
  if (file.size() > kLargestCopy && file.LinkTo(partial_path_ / name)) {
    checksums_[name] = file.checksum();
  } else {
    Add(name, [&](const ByteSink& sink) { file.Read(sink); });
  }
  return std::make_unique<HeldFile>(partial_path_ / name, checksums_[name]);
}

void CheckpointWriter::Commit(const Json& record, int64_t keep) {
  Json manifest = record;
  manifest.update({{"format_version", kFormatVersion}, {"files", checksums_}});
  manifest["crc32c"] = Checksum().Add(manifest.dump()).value();
  Add(kManifest, [&](const ByteSink& sink) { sink(manifest.dump(2) + "\n"); });
  Rename(partial_path_, path_);

  const std::vector<fs::path> all = ListCheckpoints(path_.parent_path());
  for (int64_t old = keep; old < std::ssize(all); ++old) {
    if (!HoldsOnlyItsOwnFiles(all[old])) continue;
    // Renamed first, so that a kill leaves no half of one under a checkpoint's name.
    fs::rename(all[old], partial_path_);
    fs::remove_all(partial_path_);
  }
}

std::vector<fs::path> ListCheckpoints(const fs::path& parent) {
  if (!fs::exists(parent)) return {};
  std::map<int64_t, fs::path, std::greater<>> by_step;
  for (const fs::path& folder : fs::directory_iterator(parent)) {
    if (const std::optional<int64_t> step = StepOf(folder.filename().string()))
      by_step[*step] = folder;
  }
  std::vector<fs::path> folders;
  folders.reserve(by_step.size());
  for (const auto& [step, folder] : by_step) folders.push_back(folder);
  return folders;
}

bool HasManifest(const fs::path& folder) { return fs::exists(folder / kManifest); }

Json ManifestIfIntact(const fs::path& folder) {
  try {
    return ReadManifest(folder / kManifest);
  } catch (const Error&) {
    return Json::object();
  } catch (const Json::exception&) {
    return Json::object();
  }
}

bool IsCheckpointEntry(const fs::path& path) {
  const std::string name = path.filename();
  return name == ".partial" || StepOf(absl::StripPrefix(name, "damaged-")).has_value();
}

uint32_t ChecksumOfFile(const fs::path& path) {
  Checksum checksum;
  ReadFileInPieces(path, [&](std::string_view piece) { checksum.Add(piece); });
  return checksum.value();
}

Json OpenCheckpoint(const fs::path& folder) {
  try {
    Json manifest = ReadManifest(folder / kManifest);
    if (const int64_t version = manifest.at("format_version"); version > kFormatVersion) {
      throw BadInput(folder.string(), ": format version ", version,
                     " needs a newer Lockstep; this one reads up to ", kFormatVersion);
    }
    for (const auto& [name, stated] : manifest.at("files").items()) {
      const fs::path file = folder / fs::path(name).filename();
      if (stated != ChecksumOfFile(file)) throw Damage(file, "its checksum does not match");
    }
    return manifest;
  } catch (const Json::exception& error) {
    throw Damage(folder / kManifest, error.what());
  }
}

}  // namespace lockstep
