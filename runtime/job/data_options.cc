#include "runtime/job/data_options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

std::string ReadEncoding(Settings& settings) {
  std::string name = absl::AsciiStrToLower(settings.Name("data.encoding").value_or(""));
  if (name.empty() || name == "utf-8" || name == "utf8") return "";
  if (Decoder::Knows(name)) return name;
  throw settings.Problem("data.encoding", "is ", Quoted(name),
                         ", which is not known. Some that are: ",
                         "utf-8, utf-16, latin1, windows-1252, windows-1251, shift_jis, gb18030");
}

std::optional<char> ReadSeparator(Settings& settings) {
  const std::optional<std::string> text = settings.Name("data.separator");
  if (!text.has_value()) return std::nullopt;
  if (*text == "\\t" || absl::EqualsIgnoreCase(*text, "tab")) return '\t';
  if (text->size() == 1 && absl::ascii_isascii(text->front()) &&
      !absl::StrContains("\"\r\n", *text))
    return text->front();
  throw settings.Problem(
      "data.separator", R"(must be one ASCII character, such as ";" or "\t", not )", Quoted(*text));
}

}  // namespace

void DataOptions::Describe(nlohmann::ordered_json& description) const {
  if (reader_version.has_value()) description["reader_version"] = *reader_version;
  if (!encoding.empty()) description["encoding"] = encoding;
  if (tables.header.has_value()) description["header"] = *tables.header;
  if (tables.separator.has_value()) description["separator"] = std::string(1, *tables.separator);
  if (tables.decimal != DecimalMark::kUnknown)
    description["decimal"] = tables.decimal == DecimalMark::kPoint ? "." : ",";
  if (!tables.columns.empty()) description["columns"] = tables.columns;
}

DataOptions ReadDataOptions(Settings& settings, bool reads_tabular) {
  DataOptions options{.encoding = ReadEncoding(settings),
                      .skips_bad_rows = settings.Boolean("data.skip_bad_rows").value_or(false)};
  if (!reads_tabular) return options;
  options.tables = {.header = settings.Boolean("data.header"),
                    .separator = ReadSeparator(settings),
                    .columns = settings.Words("data.columns").value_or(Names())};
  if (const std::optional<size_t> mark = settings.Choice("data.decimal", {".", ","}))
    options.tables.decimal = *mark == 0 ? DecimalMark::kPoint : DecimalMark::kComma;
  options.day_order = ReadDayOrder(settings, "data.date_order");
  return options;
}

DayOrder ReadDayOrder(Settings& settings, const std::string& key) {
  const std::optional<size_t> order = settings.Choice(key, kDayOrderNames);
  return order.has_value() ? static_cast<DayOrder>(*order + 1) : DayOrder::kUnknown;
}

void AdoptSavedDataKeys(Settings& saved) {
  for (const char* name :
       {"encoding", "header", "separator", "decimal", "columns", "text_column", "label_column"})
    saved.CopyUnlessSet(absl::StrCat("model.", name), absl::StrCat("data.", name));
}

}  // namespace lockstep
