#ifndef LOCKSTEP_RUNTIME_JOB_SETTINGS_H_
#define LOCKSTEP_RUNTIME_JOB_SETTINGS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "ops/base/error.h"

namespace lockstep {

// Keys such as "model.factors", from a job file, the command line or a saved model. Each remembers
// where it was set, so that an error can name that place. A key is known once something asks for
// it.
class Settings {
 public:
  // The first alternative stands for anything that no key accepts, such as a date.
  using Scalar = std::variant<std::monostate, bool, int64_t, double, std::string>;

  struct Entry {
    std::vector<Scalar> items;  // One item, unless the value is a list.
    bool is_list = false;
    std::string origin;            // Such as "job.toml:12".
    std::filesystem::path folder;  // What its paths are relative to.
    // The value's text, if --set gave it. Text needs no quotes there, so `2024` may be a number or
    // a folder's name.
    std::optional<std::string> as_typed;
  };

  // `source` is named when a key is missing.
  explicit Settings(std::string source) : source_(std::move(source)) {}

  void Set(const std::string& key, Entry entry) { entries_[key] = std::move(entry); }
  void Erase(const std::string& key) { entries_.erase(key); }
  void CopyUnlessSet(const std::string& from, const std::string& to);
  // Has and entries do not make a key known.
  bool Has(const std::string& key) const { return entries_.contains(key); }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  // A copy in which nothing has asked for any key yet.
  Settings WithNoKeyKnown() const;

  // The model.json of the model that a job starts from, or an empty path.
  const std::filesystem::path& warm_start() const { return warm_start_; }
  void set_warm_start(std::filesystem::path path) { warm_start_ = std::move(path); }

  // Each getter below returns nothing if the key is not set, and throws BadInput if its value is
  // not of the kind asked for.
  std::optional<bool> Boolean(const std::string& key);
  // Reads true, false or "auto". Both "auto" and a missing key give nothing.
  std::optional<bool> BooleanOrAuto(const std::string& key);
  std::optional<int64_t> Integer(const std::string& key, int64_t least, int64_t most = INT64_MAX);
  // A number that is at least 0 and less than `limit`.
  std::optional<double> Number(const std::string& key, double limit);
  std::optional<double> SignedNumber(const std::string& key);
  std::optional<std::vector<int64_t>> Integers(const std::string& key, int64_t least, int64_t most);
  std::optional<std::vector<double>> Numbers(const std::string& key);
  std::optional<std::string> Name(const std::string& key) { return Text(key, "a name in quotes"); }
  std::optional<std::vector<std::string>> Texts(const std::string& key);
  // A name, or a number as its text.
  std::optional<std::string> Word(const std::string& key);
  // One name or number, or a list of them, as texts.
  std::optional<std::vector<std::string>> Words(const std::string& key);
  std::optional<std::filesystem::path> Path(const std::string& key);
  // A file, a folder, a glob or a list of them, each of which must exist. See ListDataFiles.
  std::optional<std::vector<std::filesystem::path>> Files(const std::string& key);
  // The position of the key's text among `names`, in any letter case.
  std::optional<size_t> Choice(const std::string& key, absl::Span<const std::string_view> names);

  // Throws for a key with `prefix` that nothing has asked for, and suggests the nearest known one.
  void RejectUnknownKeys(std::string_view prefix = "") const;

  // An error about `key`, whose message starts with the place where the key was set.
  template <typename... Parts>
  Error Problem(const std::string& key, const Parts&... parts) const {
    return BadInput(OriginOf(key), ": ", key, " ", parts...);
  }

 private:
  const Entry* Find(const std::string& key);
  const std::string& OriginOf(const std::string& key) const;
  Error WrongValue(const std::string& key, std::string_view wanted) const;
  std::optional<std::string> Text(const std::string& key, std::string_view wanted);

  std::string source_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> known_;
  std::filesystem::path warm_start_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_JOB_SETTINGS_H_
