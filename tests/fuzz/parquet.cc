// Reading the rows one by one and counting each column's cells must find as many rows.

#include "runtime/ingest/arrow/parquet_source.h"
#include "tests/fuzz/harness.h"

namespace lockstep {

void Fuzz(std::string_view input) {
  // A few bytes may rightly hold billions of equal rows.
  constexpr int64_t kMostRows = 20'000;
  const DataFiles files({WriteInput("table.parquet", input)});
  const ParquetSource source(files);
  Attempt([&] {
    TabularSample sample = source.EmptySampleOf(0);
    const std::vector<Column> columns = sample.ColumnsToRead();
    const RowSource::Piece piece{.end = kMostRows};
    source.AddRowsTo(sample, 0);
    int64_t rows = 0;
    RowBuilder unused;
    for (const auto reader = source.Open(piece, columns); !reader->AtEnd(); ++rows)
      reader->Read(unused);
    const auto counter = source.Open(piece, columns);
    while (!counter->AtEnd()) {
      const int64_t counted = counter->CountCells(
          [](size_t /*column*/, const Cell& /*cell*/, int64_t count) { Require(count > 0); });
      if (counted == 0) return;
      rows -= counted;
    }
    Require(rows == 0);
  });
}

}  // namespace lockstep
