// HTML pages that are one file, with no script. Every string given here is shown as text.

#ifndef LOCKSTEP_RUNTIME_OBSERVE_PAGE_H_
#define LOCKSTEP_RUNTIME_OBSERVE_PAGE_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

struct Html {
  std::string markup;
};

std::string EscapeHtml(std::string_view text);

// Formats a number to three digits, as 0.0123 or 45.6k.
std::string ShortNumber(double value);

// A table of text cells, whose first row names the columns.
using TextTable = std::vector<std::vector<std::string>>;

class Page {
 public:
  Page(std::string_view title, std::string_view subtitle);

  void AddHeading(std::string_view text);
  void AddParagraph(std::string_view text);
  // Names, each with a value in large type.
  void AddFacts(const std::vector<std::pair<std::string, std::string>>& figures);
  void AddTable(const TextTable& table);
  // Adds charts, side by side where there is room.
  void AddCharts(const std::vector<Html>& charts);

  void Write(const std::filesystem::path& path) const;

 private:
  void AddText(std::string_view tag, std::string_view text);

  std::string markup_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_PAGE_H_
