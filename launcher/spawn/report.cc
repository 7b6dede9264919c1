#include "launcher/spawn/report.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace lockstep {
namespace {

constexpr std::string_view kMark = "@monitor ";

}  // namespace

std::string Report::ToLine() const {
  return absl::StrCat(kMark, rank, " ", std::string(1, static_cast<char>(kind)), " ",
                      absl::Base64Escape(text), "\n");
}

std::optional<Report> Report::FromLine(std::string_view line) {
  // A site's settings may have mpirun put a tag or a time first.
  const size_t mark = line.rfind(kMark);
  if (mark == std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> words = absl::StrSplit(line.substr(mark + kMark.size()), ' ');
  Report report{};
  if (words.size() != 3 || !absl::SimpleAtoi(words[0], &report.rank) || words[1].size() != 1 ||
      !absl::Base64Unescape(words[2], &report.text))
    return std::nullopt;
  report.kind = static_cast<Kind>(words[1][0]);
  return report;
}

}  // namespace lockstep
