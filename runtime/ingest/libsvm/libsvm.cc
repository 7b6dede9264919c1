#include "runtime/ingest/libsvm/libsvm.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ops/tensor/storage.h"
#include "runtime/ingest/libsvm/libsvm_source.h"

namespace lockstep {

TensorDataset ReadLibSvm(const std::vector<std::filesystem::path>& files,
                         const LibSvmOptions& options) {
  if (files.empty()) throw BadInput("ReadLibSvm: no file was named");
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<float> values;
  std::vector<float> labels;
  std::vector<float> weights;
  // Reserved memory costs nothing until it is written, while growing would hold two copies at once.
  constexpr int64_t kShortestEntry = 4;  // " 1:1"
  const DataFiles data(files);
  columns.reserve(std::min(data.bytes() / kShortestEntry, int64_t{1} << 30));
  values.reserve(columns.capacity());

  const RowFormat format = LibSvmFormat(
      {.features = options.features,
       .skips_larger_indices = options.skipped_entries != nullptr,
       .labels = {.kind = options.ignore_labels ? LabelKind::kIgnored : LabelKind::kValue,
                  .encode = options.encode_label},
       .weights = {options.weights != nullptr ? std::optional(true) : std::nullopt}});
  const RowSummary summary = StreamRows(data, format, [&](const RowBuilder& builder) {
    const Rows chunk = builder.chunk();
    for (int64_t i = 0; i < chunk.size(); ++i) {
      const Row row = chunk[i];
      labels.push_back(std::bit_cast<float>(row.label));
      if (options.weights != nullptr) weights.push_back(row.weight);
      columns.insert(columns.end(), row.ids.begin(), row.ids.end());
      for (const int32_t bits : row.values) values.push_back(std::bit_cast<float>(bits));
      values.resize(columns.size(), 1);
      offsets.push_back(std::ssize(columns));
    }
  });
  if (options.weights != nullptr) {
    *options.weights = Tensor::FromVector(std::move(weights));
  } else if (summary.weighted_rows > 0) {
    throw BadInput(
        "ReadLibSvm: ", data.Names(),
        " has rows that start with label:weight; set LibSvmOptions::weights to get them");
  }
  if (options.skipped_entries != nullptr) *options.skipped_entries += summary.skipped_entries;

  const Shape shape{std::ssize(labels),
                    options.features.value_or(std::max<int64_t>(summary.id_limit, 1))};
  return {internal::MakeCsr(shape, Tensor::FromVector(std::move(offsets)),
                            Tensor::FromVector(std::move(columns)),
                            Tensor::FromVector(std::move(values))),
          options.ignore_labels ? Tensor() : Tensor::FromVector(std::move(labels))};
}

}  // namespace lockstep
