#include "runtime/models/embedding_bags.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ops/autograd/tape.h"
#include "ops/linalg/matmul.h"
#include "ops/ragged/bags.h"
#include "ops/ragged/device_lengths.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/launch.h"
#include "ops/tensor/storage.h"
#include "ops/tensor/tensor_state.h"

namespace lockstep {
namespace {

template <typename... Parts>
Error BadFeature(const std::string& name, const Tensor& values, const Parts&... wanted) {
  return BadInput("EmbeddingBags: the feature \"", name, "\" must be ", wanted..., ", not ",
                  values.Describe());
}

// A feature at its full capacity, if a captured graph has padded it.
Tensor WholeFeature(const Features& features, const std::string& name, const Tensor& table) {
  const Tensor whole = internal::Unwrap(features[name]).whole;
  if (whole.device() != table.device())
    throw BadFeature(name, whole, "on ", NameOf(table.device()));
  if (WouldRecord({whole})) {
    throw BadInput("EmbeddingBags: gives the feature \"", name,
                   "\" no gradient; to learn weights, multiply an Embedding's rows by them");
  }
  return whole;
}

void RequireCsrBags(const std::string& name, const Tensor& x, int64_t columns, DType dtype) {
  if (x.storage() != Storage::kCsr || x.size(1) != columns || x.dtype() != dtype)
    throw BadFeature(name, x, "a ", NameOf(dtype), " CSR matrix of ", columns, " columns");
}

// One field's ids, and their number of samples.
std::pair<BagIds, int64_t> IdsOfField(const Features& features, const BagField& field, Range rows,
                                      const Tensor& table) {
  const Tensor x = WholeFeature(features, field.feature, table);
  if (x.storage() == Storage::kCsr && field.weights.empty()) {
    RequireCsrBags(field.feature, x, rows.size(), table.dtype());
    return {{internal::CsrColumns(x), internal::CsrOffsets(x), internal::StoredValues(x), rows,
             field.mean},
            x.size(0)};
  }
  const bool has_sequences =
      std::ranges::find(features, field.feature, &Feature::name)->lengths.defined();
  if (x.storage() != Storage::kDense || IsFloating(x.dtype()) || x.rank() < 1 ||
      x.rank() > (has_sequences ? 1 : 2))
    throw BadFeature(field.feature, x, "integer ids",
                     field.weights.empty() ? " or a CSR matrix" : "");
  BagIds bags{.ids = x, .rows = rows, .is_mean = field.mean};
  if (!field.weights.empty()) {
    bags.weights = WholeFeature(features, field.weights, table);
    if (bags.weights.storage() != Storage::kDense || bags.weights.shape() != x.shape() ||
        bags.weights.dtype() != table.dtype())
      throw BadFeature(field.weights, bags.weights, NameOf(table.dtype()), " ", x.shape(),
                       ", like its ids");
  }
  if (!has_sequences) return {bags, x.size(0)};
  const Ragged sequences = features.sequences(field.feature);
  bags.starts = sequences.on_device().starts;
  return {bags, sequences.size()};
}

}  // namespace

EmbeddingBags::EmbeddingBags(const Module& module, EmbeddingBagsOptions options)
    : options_(std::move(options)) {
  const bool is_joined = !options_.joined_feature.empty();
  if (options_.width < 1 || options_.tables.empty())
    throw BadInput("EmbeddingBags: needs a width of at least 1, and at least one table");
  std::vector<TableSection> sections;
  std::map<std::string, std::pair<size_t, Range>> places;
  const bool has_fields = !options_.fields.empty();
  for (int64_t first = 0; const auto& [name, rows] : options_.tables) {
    if (rows < 1) throw BadInput("EmbeddingBags: the table \"", name, "\" needs at least one row");
    if (!places.try_emplace(name, sections.size(), Range{first, first + rows}).second)
      throw BadInput("EmbeddingBags: two tables are named \"", name, "\"");
    sections.push_back({name + ".weight", rows});
    if (!has_fields) options_.fields.push_back({name});
    first += rows;
  }

  std::vector<int64_t> described = {0, 0};
  for (const BagField& field : options_.fields) {
    const std::string& table = field.table.empty() ? field.feature : field.table;
    const auto found = places.find(table);
    if (found == places.end()) throw BadInput("EmbeddingBags: no table is named \"", table, "\"");
    const auto& [number, rows] = found->second;
    if (is_joined && (number != rows_.size() || options_.fields.size() != sections.size() ||
                      !field.weights.empty())) {
      throw BadInput("EmbeddingBags: with a joined feature, each table has one field, in the same ",
                     "order, and the matrix holds the weights");
    }
    if (!is_joined) sections[number].features.push_back(field.feature);
    rows_.push_back(rows);
    described.insert(described.end(), {rows.begin, field.mean ? 1 : 0});
  }
  EmbeddingOptions embedding{.deviation = options_.deviation};
  if (is_joined) embedding.features = {options_.joined_feature};
  weight_ = module.JoinedTable("weight", sections, options_.width, embedding);
  device_fields_ = Reshape(Tensor::FromVector(std::move(described)), {-1, 2}).To(weight_.device());
}

Tensor EmbeddingBags::operator()(const Batch& batch) const {
  return Pool(batch.features, /*blanks=*/0);
}

Tensor EmbeddingBags::After(const Tensor& first, const Batch& batch) const {
  const Tensor pooled = Pool(batch.features, /*blanks=*/1);
  RequireDense("EmbeddingBags", first);
  RequireAlike("EmbeddingBags", first, pooled);
  if (first.shape() != pooled.shape().Without(1)) {
    throw BadInput("EmbeddingBags: the vectors to put first must have the shape ",
                   pooled.shape().Without(1), ", not ", first.shape());
  }
  return FillFirstField(pooled, first);
}

Tensor EmbeddingBags::Pool(const Features& features, int64_t blanks) const {
  const Tensor bags = options_.joined_feature.empty() ? BagsOfFields(features, blanks)
                                                      : BagsOfJoinedFeature(features, blanks);
  const int64_t count = blanks + fields();
  return Reshape(MatMul(bags, weight_), {bags.size(0) / count, count, options_.width});
}

Tensor EmbeddingBags::BagsOfFields(const Features& features, int64_t blanks) const {
  std::vector<BagIds> all;
  int64_t samples = 0;
  for (const BagField& field : options_.fields) {
    const auto [ids, count] = IdsOfField(features, field, rows_[all.size()], weight_);
    if (!all.empty() && count != samples) {
      throw BadInput("EmbeddingBags: the feature \"", field.feature, "\" has ", count,
                     " samples, and those before it have ", samples);
    }
    samples = count;
    all.push_back(ids);
  }
  if (blanks > 0)
    all.insert(all.begin(), {.ids = Tensor::Empty({0}, {DType::kInt64, weight_.device()})});
  return JoinBags(all, samples, weight_);
}

Tensor EmbeddingBags::BagsOfJoinedFeature(const Features& features, int64_t blanks) const {
  const Tensor x = WholeFeature(features, options_.joined_feature, weight_);
  RequireCsrBags(options_.joined_feature, x, weight_.size(0), weight_.dtype());
  return SplitIntoBags(x, device_fields_.View({blanks + fields(), 2}, 2 * (1 - blanks)),
                       std::ranges::any_of(options_.fields, &BagField::mean));
}

}  // namespace lockstep
