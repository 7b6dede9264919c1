#ifndef LOCKSTEP_RUNTIME_INGEST_REMARK_H_
#define LOCKSTEP_RUNTIME_INGEST_REMARK_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lockstep {

// What a reader did with a line that is neither a plain row nor a bad one. The user is told.
enum class Remark : uint8_t {
  kAboveTable,
  kComment,
  kEmptyRow,
  kRepeatedHeader,
  kTotals,
  kNamedLikeTotals,
  kBlankAmongUnlabelled,
  kIndexInTwoFields,
  kCutText
};

// The message for each Remark. One that has none here is told by RowFormat::notes_on.
constexpr std::string_view kRemarkTexts[] = {
    "skipped a line above the table",
    "skipped a comment line",
    "skipped an empty row",
    "skipped a repeat of the header",
    "skipped a row of totals",
    "the last row is named like totals, and is read as data since it holds no column's sum",
    "skipped a blank line; a row with no label and no features is written as ?",
    "two fields of the row share an index, and so one feature; libffm counts across all fields",
    ""};

constexpr size_t kRemarkKinds = std::size(kRemarkTexts);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_REMARK_H_
