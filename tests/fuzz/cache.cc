// The input is a file of rows, which gets the right checksums, so that the checks behind those run.

#include <cstring>

#include "runtime/ingest/row_datasets.h"
#include "runtime/ingest/row_file.h"
#include "tests/fuzz/harness.h"

namespace lockstep {
namespace {

std::string Signed(std::string bytes) {
  constexpr size_t kTrailer = 32;
  if (bytes.size() < kTrailer) return bytes;
  char* const trailer = bytes.data() + bytes.size() - kTrailer;
  size_t notes = 0;
  std::memcpy(&notes, trailer + 16, sizeof(notes));
  if (notes > bytes.size() - kTrailer) return bytes;
  const uint32_t of_body = Checksum().Add({bytes.data(), trailer - notes}).value();
  std::memcpy(trailer + 24, &of_body, sizeof(of_body));
  const uint32_t of_rest = Checksum().Add({trailer - notes, trailer + 28}).value();
  std::memcpy(trailer + 28, &of_rest, sizeof(of_rest));
  return bytes;
}

// libFuzzer starts with the empty input, and reads its corpus after that.
void WriteSeed() {
  RowBuilder rows;
  for (const char* token : {"a", "b", "c"}) {
    rows.BeginRow({});
    rows.Add(rows.NumberOfToken(token), token[0] == 'a' ? 2 : 1);
    rows.Add(5);
    rows.EndRow(rows.NumberOfLabel(token));
  }
  RowFileWriter writer("corpus/seed");
  writer.Drain(rows);
  writer.Finish("", rows.summary());
}

void TakeAll(const Dataset& data) {
  Attempt([&] {
    data.Prefetch(0, data.size());
    data.Take(NumbersIn({0, data.size()}));
  });
}

}  // namespace

void Fuzz(std::string_view input) {
  if (input.empty()) return WriteSeed();
  const auto rows = OpenRowFile(WriteInput("rows", Signed(std::string(input))), "");
  if (rows == nullptr || rows->size() == 0) return;
  const Numbering numbering{8, {7, 6, 5, 4, 3, 2, 1, 0}};
  TakeAll(*CsrDataset(rows, 8, {{1, 2}, {0, 1}}, RowLabels()));
  TakeAll(*TokenDataset(rows, numbering, RowLabels{DType::kInt32, numbering}));
  Attempt([&] {
    const int64_t tokens = rows->IdsBefore(rows->size());
    if (tokens >= 2) TakeAll(*WindowDataset(rows, numbering, {0, tokens}, 3));
  });
}

}  // namespace lockstep
