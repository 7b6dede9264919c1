#include "runtime/ingest/file_lists.h"

#include <glob.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <string_view>

#include "absl/strings/str_replace.h"

namespace lockstep {
namespace {

// Whether Spark, Hadoop or Dask leaves a file or folder of this name beside a table's shards.
bool IsWritersMarker(const std::string& name) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"_SUCCESS", "_metadata", "_common_metadata",
                                              "_temporary", "_started_", "_committed_"},
      [&](std::string_view marker) { return name.starts_with(marker); });
}

Files GlobMatches(const std::filesystem::path& base, const std::string& pattern) {
  const std::filesystem::path literal_base = absl::StrReplaceAll(
      base.string(), {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  glob_t found{};
  glob((literal_base / pattern).c_str(), GLOB_NOSORT, nullptr, &found);
  Files matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::erase_if(matches, [](const auto& match) { return IsWritersMarker(match.filename()); });
  std::ranges::sort(matches);
  return matches;
}

void AddFilesAt(const std::filesystem::path& path, Files& files) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return files.push_back(path);
  Files entries;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error))
    entries.push_back(entry->path());
  if (error) throw FileError(path, "cannot list the folder: ", error.message());
  std::ranges::sort(entries);
  for (const std::filesystem::path& entry : entries) {
    const std::string name = entry.filename();
    if (name == "_delta_log" || name == ".hoodie") {
      throw FileError(path,
                      "this is a Delta Lake or Hudi table, whose files may hold deleted rows; ",
                      "export it as plain Parquet, or name its files with a glob");
    }
    const bool is_partition = name.find('=') != std::string::npos;
    if (!name.starts_with('.') && (!name.starts_with('_') || is_partition))
      AddFilesAt(entry, files);
  }
}

// Undoes escapes such as "%3A", unless that would give something other than UTF-8.
std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* const digits = text.data() + i + 1;
    unsigned char byte = 0;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return IsUtf8(decoded) ? decoded : std::string(text);
}

}  // namespace

Files ListDataFiles(const std::string& pattern, const std::filesystem::path& base) {
  const std::filesystem::path path = base / pattern;
  std::error_code ignored;
  Files matches;
  if (pattern.find_first_of("*?[") != std::string::npos && !std::filesystem::exists(path, ignored))
    matches = GlobMatches(base, pattern);
  if (matches.empty()) matches = {path};
  Files files;
  for (const std::filesystem::path& match : matches) AddFilesAt(match, files);
  if (files.empty()) throw FileError(path, "there are no data files in this folder");
  return files;
}

Partition PartitionOf(const std::filesystem::path& file) {
  Partition partition;
  std::error_code ignored;
  for (const std::string name :
       std::filesystem::absolute(file, ignored).lexically_normal().parent_path()) {
    const size_t mark = name.find('=');
    if (mark == 0 || mark == std::string::npos || !IsUtf8(name)) continue;
    const std::string key = PercentDecoded(name.substr(0, mark));
    const std::string value = PercentDecoded(name.substr(mark + 1));
    // The innermost folder counts, if several have one key.
    const size_t place = std::ranges::find(partition.keys, key) - partition.keys.begin();
    if (place == partition.keys.size()) partition.keys.push_back(key);
    partition.values.resize(partition.keys.size());
    partition.values[place] = value == "__HIVE_DEFAULT_PARTITION__" ? "" : value;
  }
  return partition;
}

Names PartitionKeysOf(const Files& files) {
  const Partition first = PartitionOf(files.front());
  std::set<std::string> varying;
  for (size_t file = 1; file < files.size() && !first.keys.empty(); ++file) {
    const Partition other = PartitionOf(files[file]);
    for (size_t i = 0; i < first.keys.size(); ++i) {
      const size_t place = std::ranges::find(other.keys, first.keys[i]) - other.keys.begin();
      if (place < other.keys.size() && other.values[place] != first.values[i])
        varying.insert(first.keys[i]);
    }
  }
  Names keys = first.keys;
  std::erase_if(keys, [&](const std::string& key) { return !varying.contains(key); });
  return keys;
}

}  // namespace lockstep
