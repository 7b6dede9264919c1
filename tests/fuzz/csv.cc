// The first byte chooses the options. Parsing in pieces must give what one pass gives.

#include <omp.h>

#include <algorithm>

#include "runtime/ingest/row_cache.h"
#include "runtime/job/table_encoding.h"
#include "tests/fuzz/harness.h"

namespace lockstep {
namespace {

RowFormat FormatFor(DataFiles& files, unsigned char options) {
  const TabularFiles settings{.format = static_cast<TabularFormat>((options & 3) % 3)};
  const LabelRule labels{(options & 4) != 0 ? LabelKind::kIgnored : LabelKind::kClass};
  if ((options & 8) != 0 || settings.format == TabularFormat::kJsonLines)
    return LabelledTextFormat({settings, "text", "label", labels}, nullptr);
  const ColumnChoices choices{.numbers =
                                  (options & 16) != 0 ? NumberViews::kScaled : NumberViews::kAuto};
  Communicator alone;
  DataOptions data{.skips_bad_rows = (options & 32) != 0, .tables = settings};
  const TableEncoding table({alone, files}, data, choices, {choices.numbers});
  return table.Format(data, table.schema()->CountFeatures(), labels, /*is_training=*/true);
}

}  // namespace

void Fuzz(std::string_view input) {
  if (input.empty()) return;
  const auto options = static_cast<unsigned char>(input[0]);
  DataFiles files({WriteInput("table", input.substr(1))}, options >= 240 ? "utf-16" : "");
  RowFormat format;
  if (!Attempt([&] { format = FormatFor(files, options); }).empty()) return;
  format.skips_bad_rows = (options & 32) != 0;

  std::vector<int32_t> words;
  const std::string error = Attempt([&] {
    StreamRows(files, format, [&](const RowBuilder& rows) {
      std::ranges::copy(rows.chunk().words(), std::back_inserter(words));
    });
  });
  if ((options & 64) == 0) return;
  omp_set_num_threads(2);
  std::filesystem::remove_all("cache");
  Communicator alone;
  Require(error == Attempt([&] {
            const CacheOptions cache{.folder = "cache", .piece_bytes = std::ssize(input) / 3 + 1};
            Require(std::ranges::equal(LoadRows(alone, files, format, cache)->words(), words));
          }));
}

}  // namespace lockstep
