#include "runtime/ingest/row_source.h"

#include <sys/stat.h>

#include <random>

namespace lockstep {
namespace {

DayOrder FirstShownOrder(RowSource::Reader& reader, const std::vector<Column>& columns) {
  while (!reader.AtEnd()) {
    RowBuilder unused;
    const Cells* cells = nullptr;
    try {
      cells = reader.Read(unused);
    } catch (const FileError&) {
      throw;
    } catch (const Error&) {
      // The bad row is reported when its turn comes to be encoded.
      continue;
    }
    for (size_t i = 0; cells != nullptr && i < columns.size(); ++i) {
      const auto* const text = std::get_if<std::string_view>(&(*cells)[i]);
      if (text == nullptr || !columns[i].may_hold_dates) continue;
      const std::optional<Date> date = ParseDate(Trimmed(*text));
      if (date.has_value() && date->shown_order() != DayOrder::kUnknown) return date->shown_order();
    }
  }
  return DayOrder::kUnknown;
}

}  // namespace

DayOrder RowSource::FindDayOrder(const std::vector<Column>& columns) const {
  const std::lock_guard lock(mutex_);
  if (day_order_.has_value()) return *day_order_;
  DayOrder order = DayOrder::kUnknown;
  for (size_t file = 0; order == DayOrder::kUnknown && file < files_.paths().size(); ++file) {
    if (files_.IsRereadable(file)) order = FirstShownOrder(*Open({.file = file}, columns), columns);
  }
  return day_order_.emplace(order);
}

std::string RowSource::StateOnDisk(const std::filesystem::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || IsPipe(file)) status.st_ino = std::random_device()();
  std::string state = absl::StrCat(status.st_ino, " ", status.st_size);
  // A copy or a restore can keep the time of writing, but not the time of change.
  for (const timespec time : {status.st_mtim, status.st_ctim})
    absl::StrAppend(&state, " ", time.tv_sec, ".", time.tv_nsec);
  return state;
}

}  // namespace lockstep
