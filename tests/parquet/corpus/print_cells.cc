// print_cells FILE: prints a JSON list of the columns that can be read, and then one for each row.

#include <algorithm>
#include <iostream>

#include "nlohmann/json.hpp"
#include "runtime/ingest/tabular/tabular_format.h"

namespace lockstep {
namespace {

void PrintCells(const std::filesystem::path& file) {
  const DataFiles files({file});
  const TabularFiles settings{.is_parquet = true};
  const TabularSample sample = SampleTabularFiles(files, settings, std::nullopt);
  std::vector<Column> columns;
  nlohmann::json names = nlohmann::json::array();
  for (size_t i = 0; i < sample.names.size(); ++i) {
    if (!sample.is_named[i] || std::ranges::count(sample.unsupported, sample.names[i]) > 0)
      continue;
    columns.push_back({sample.names[i]});
    names.push_back(sample.names[i]);
  }
  std::cout << names << '\n';
  const std::unique_ptr<RowSource> source = TabularRowFormat(settings, {}).source_of(files);
  RowBuilder unused;
  std::string buffer;
  for (const RowSource::Piece& piece : source->PiecesOf(0, /*piece_bytes=*/1)) {
    for (const auto reader = source->Open(piece, columns); !reader->AtEnd();) {
      nlohmann::json row = nlohmann::json::array();
      for (const Cell& cell : *reader->Read(unused)) row.push_back(TextOf(cell, buffer));
      std::cout << row << '\n';
    }
  }
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  try {
    for (int i = 1; i < argc; ++i) lockstep::PrintCells(argv[i]);
  } catch (const lockstep::Error& error) {
    std::cerr << error.what() << '\n';
    return error.exit_status();
  }
}
