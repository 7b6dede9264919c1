#include "launcher/inspect/tower_guess.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "launcher/inspect/label_guess.h"
#include "runtime/ingest/schema/fit_schema.h"
#include "runtime/job/table_encoding.h"

namespace lockstep {
namespace {

constexpr const char* kTowerKeys[] = {"model.user_columns", "model.item_columns"};

bool NamesSide(std::string_view name, size_t side) {
  if (side == 0) {
    return HasWord(
        name, {"user", "userid", "uid", "customer", "customerid", "member", "visitor", "visitorid",
               "client", "account", "reviewer", "reader", "listener", "viewer", "query"});
  }
  return HasWord(name, {"item", "itemid", "iid", "product", "productid", "movie", "movieid", "asin",
                        "sku", "isbn", "book", "song", "track", "video", "article", "game",
                        "business", "artist", "document"});
}

// The free column that most likely identifies one side: by its name, or else the first whose values
// recur.
size_t GuessIdColumn(const TabularSample& sample, const std::vector<bool>& is_taken, size_t side) {
  std::optional<size_t> best;
  const auto merit = [&](size_t i) {
    const std::string& name = sample.names[i];
    const bool is_id =
        NamesAnId(name) || name.ends_with("ID") || HasWord(name, {"id", "asin", "sku", "isbn"});
    const ColumnSample& cells = sample.columns[i];
    if (NamesSide(name, side)) return std::pair(is_id ? 4 : 3, cells.Distinct());
    // An id that never recurs has nothing to teach.
    const bool recurs = 10 * cells.Distinct() < 9 * cells.size() && !cells.HasFractions();
    return std::pair(NamesSide(name, 1 - side)        ? -1
                     : !recurs                        ? 0
                     : is_id && cells.Distinct() > 10 ? 2
                                                      : 1,
                     int64_t{0});
  };
  for (size_t i = 0; i < is_taken.size(); ++i) {
    if (!is_taken[i] && (!best.has_value() || merit(i) > merit(*best))) best = i;
  }
  if (best.has_value()) return *best;
  throw BadInput(sample.where, ": two_tower needs a column for the user and another for the item");
}

// Whether rows with the same `id` have the same `cells`, and enough ids recur to tell.
bool Determines(const ColumnSample& id, const ColumnSample& cells) {
  constexpr int64_t kFewestRepeats = 10;
  std::unordered_map<std::string_view, std::string_view> first;
  int64_t repeats = 0;
  int64_t changes = 0;
  for (int64_t row = 0; row < id.size(); ++row) {
    const auto [known, is_new] = first.try_emplace(id[row], cells[row]);
    repeats += is_new ? 0 : 1;
    changes += known->second == cells[row] ? 0 : 1;
  }
  // A column that nearly always has one value would pass for any id.
  int64_t by_chance = 0;
  for (int64_t row = 0; row < id.size(); ++row)
    by_chance += cells[row] == cells[(row + id.size() / 2) % id.size()] ? 0 : 1;
  return repeats >= kFewestRepeats && 20 * changes * id.size() < by_chance * repeats;
}

void SetList(Settings& settings, const std::string& key, const Names& names) {
  settings.Set(
      key, {.items = {names.begin(), names.end()}, .is_list = true, .origin = "inspect's guess"});
}

}  // namespace

std::string GuessTowers(const TabularSample& sample, Settings& settings) {
  Settings unasked = settings;
  const ColumnChoices choices = ReadColumnChoices(unasked);
  const ChosenKinds kinds = ChooseKinds(sample, choices);
  std::vector<bool> is_taken(kinds.size());
  for (size_t i = 0; i < kinds.size(); ++i) is_taken[i] = kinds[i] >= ColumnKind::kLabel;
  std::array<std::vector<size_t>, 2> towers;
  std::array<bool, 2> is_guessed{};
  for (const size_t side : {0, 1}) {
    towers[side] = FindChosenColumns(sample, unasked.Words(kTowerKeys[side]).value_or(Names()),
                                     kTowerKeys[side]);
    is_guessed[side] = towers[side].empty();
    for (const size_t i : towers[side]) is_taken[i] = true;
  }
  for (const size_t side : {0, 1}) {
    if (is_guessed[side])
      is_taken[towers[side].emplace_back(GuessIdColumn(sample, is_taken, side))] = true;
  }

  Names ignored = choices.ignored;
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (is_taken[i]) continue;
    const auto describes = [&](size_t side) {
      return is_guessed[side] &&
             Determines(sample.columns[towers[side].front()], sample.columns[i]);
    };
    if (describes(0) || describes(1)) {
      towers[describes(0) ? 0 : 1].push_back(i);
    } else {
      ignored.push_back(sample.names[i]);
    }
  }
  if (!ignored.empty()) SetList(settings, "data.ignore", ignored);
  std::string notice;
  for (const size_t side : {0, 1}) {
    if (!is_guessed[side]) continue;
    Names names;
    for (const size_t i : towers[side]) names.push_back(sample.names[i]);
    SetList(settings, kTowerKeys[side], names);
    absl::StrAppend(&notice, notice.empty() ? "took" : " and", " the column ",
                    Quoted(names.front()), " for the ", side == 0 ? "user" : "item");
  }
  return notice.empty()
             ? ""
             : notice + "; --set model.user_columns and model.item_columns choose others";
}

}  // namespace lockstep
