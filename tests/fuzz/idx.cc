#include "runtime/data/sampling.h"
#include "runtime/ingest/idx/idx_source.h"
#include "tests/fuzz/harness.h"

namespace lockstep {

// The first byte says how many of the others are the file of labels.
void Fuzz(std::string_view input) {
  if (input.empty()) return;
  const std::string_view labels = input.substr(1, static_cast<uint8_t>(input[0]));
  WriteInput("labels", labels);
  const DataFiles files({WriteInput("images", input.substr(1 + labels.size()))}, "");
  Attempt([&] {
    const Shape image = ImageShapeOf(files);
    StreamRows(files, IdxFormat(image, {LabelKind::kClass}), [&](const RowBuilder& rows) {
      const auto data = ImageDataset(std::make_shared<Rows>(rows.chunk()), image, std::nullopt);
      Require(Attempt([&] { data->Take(NumbersIn({0, rows.size()})); }).empty());
    });
  });
}

}  // namespace lockstep
