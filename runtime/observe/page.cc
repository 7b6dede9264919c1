#include "runtime/observe/page.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

// The first eight colours are Okabe and Ito's, which the colour-blind can tell apart.
constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --faint: #8883; --muted: color-mix(in srgb, CanvasText 65%, Canvas) }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 0 auto; padding: 8px 16px 32px; overflow-wrap: anywhere }
h1 { font-size: 1.5em; margin-bottom: 0 }
h2 { font-size: 1.15em; margin: 1.6em 0 .5em }
p { color: var(--muted); margin: .4em 0; max-width: 50em }
.figures { display: flex; flex-wrap: wrap; gap: 10px 32px; margin: 18px 0 }
dt, .legend, .bars { font-size: 13px }
dt { color: var(--muted) }
dd { margin: 0; font-size: 1.35em; font-weight: 600 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 340px), 1fr)); gap: 16px; margin-top: 14px }
figure { margin: 0; padding: 12px; border: 1px solid var(--faint); border-radius: 8px }
figcaption { font-weight: 600 }
svg { display: block; width: 100% }
svg text { font-size: 11px; fill: var(--muted) }
svg line { stroke: var(--faint) }
polyline { fill: none; stroke: currentColor; stroke-width: 1.6; stroke-linejoin: round }
circle { fill: currentColor }
.dashed { stroke-dasharray: 5 4 }
.legend { display: flex; flex-wrap: wrap; gap: 0 12px; margin: 2px 0 8px }
i { display: inline-block; background: currentColor }
.legend i { width: 10px; height: 10px; margin-right: 4px; border-radius: 2px }
.bars { display: grid; grid-template-columns: max-content 1fr max-content; gap: 6px 8px; align-items: center }
.bars div { display: flex; height: 18px }
.table { overflow-x: auto; margin: 12px 0 }
table { border-collapse: collapse; white-space: nowrap; font-variant-numeric: tabular-nums }
th, td { padding: 4px 10px; text-align: right; border-bottom: 1px solid var(--faint) }
th:last-child, td:last-child { text-align: left }
.c0 { color: #0072b2 } .c1 { color: #e69f00 } .c2 { color: #009e73 } .c3 { color: #cc79a7 } .c4 { color: #999 }
.c5 { color: #d55e00 } .c6 { color: #56b4e9 } .c7 { color: CanvasText } .c8 { color: #b5a800 } .c9 { color: #8b5fd6 }
</style>
)";

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string ShortNumber(double value) {
  for (const char* suffix : {"", "k", "M", "G", "T"}) {
    if (std::abs(value) < 999.5) return absl::StrFormat("%.3g%s", value, suffix);
    value /= 1000;
  }
  return absl::StrFormat("%.3g", value * 1e15);
}

Page::Page(std::string_view title, std::string_view subtitle) : markup_(kHead) {
  AddText("title", title);
  AddText("h1", title);
  AddParagraph(subtitle);
}

void Page::AddText(std::string_view tag, std::string_view text) {
  absl::StrAppendFormat(&markup_, "<%1$s>%2$s</%1$s>\n", tag, EscapeHtml(text));
}

void Page::AddHeading(std::string_view text) { AddText("h2", text); }

void Page::AddParagraph(std::string_view text) { AddText("p", text); }

void Page::AddFacts(const std::vector<std::pair<std::string, std::string>>& figures) {
  markup_ += "<dl class=\"facts\">";
  for (const auto& [name, value] : figures) {
    markup_ += "<div>";
    AddText("dt", name);
    AddText("dd", value);
    markup_ += "</div>";
  }
  markup_ += "</dl>\n";
}

void Page::AddTable(const TextTable& table) {
  markup_ += "<div class=\"table\"><table>";
  for (const std::vector<std::string>& row : table) {
    markup_ += "<tr>";
    for (const std::string& cell : row) AddText(&row == table.data() ? "th" : "td", cell);
  }
  markup_ += "</table></div>\n";
}

void Page::AddCharts(const std::vector<Html>& charts) {
  markup_ += "<div class=\"charts\">\n";
  for (const Html& chart : charts) markup_ += chart.markup;
  markup_ += "</div>\n";
}

void Page::Write(const std::filesystem::path& path) const { WriteFile(path, markup_); }

}  // namespace lockstep
