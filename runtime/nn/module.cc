#include "runtime/nn/module.h"

#include <algorithm>

#include "ops/elementwise/elementwise.h"
#include "ops/random/random_shard.h"
#include "ops/shape/shape_ops.h"
#include "ops/tensor/in_place.h"
#include "ops/tensor/shard.h"
#include "ops/tensor/storage.h"
#include "ops/tensor/trained_parameters.h"
#include "runtime/world/world.h"

namespace lockstep {

Module::Module(ModuleOptions options) : options_(options), tree_(std::make_shared<Tree>()) {
  if (options.tables == TableLayout::kSharded && options.world == nullptr)
    throw BadInput("TableLayout::kSharded needs ModuleOptions::world");
}

Module Module::Child(std::string_view name) const {
  Module child = *this;
  absl::StrAppend(&child.prefix_, name, ".");
  return child;
}

Tensor Module::Zeros(std::string_view name, const Shape& shape, Storage gradient) const {
  if (options_.shapes_only) return RegisterShape(name, shape, gradient);
  return Register(name, Tensor::Zeros(shape, tensor_options()), gradient);
}

Tensor Module::Normal(std::string_view name, const Shape& shape, double deviation,
                      Storage gradient) const {
  if (options_.shapes_only) return RegisterShape(name, shape, gradient);
  return Register(name, RandomNormal(KeyFor(name), shape, 0, deviation, tensor_options()),
                  gradient);
}

Tensor Module::Uniform(std::string_view name, const Shape& shape, double bound,
                       Storage gradient) const {
  if (options_.shapes_only) return RegisterShape(name, shape, gradient);
  return Register(name, RandomUniform(KeyFor(name), shape, -bound, bound, tensor_options()),
                  gradient);
}

Tensor Module::Table(std::string_view name, int64_t rows, int64_t width,
                     const EmbeddingOptions& options) const {
  if (options.pooled && options.features.size() != 1)
    throw BadInput("the pooled table \"", prefix_, name, "\" must have exactly one feature");
  const Shape shape{rows, width};
  constexpr Storage kGradient = Storage::kRowSparse;
  if (Shards(rows, options))
    return Register(name, MakeShardedTable(name, shape, options), kGradient);
  // kSharded refuses a whole table only if it names no features, and not for having one rank.
  Module whole = *this;
  if (!options.features.empty()) whole.options_.tables = TableLayout::kReplicated;
  if (options.bound.has_value()) return whole.Uniform(name, shape, *options.bound, kGradient);
  return options.deviation == 0 ? whole.Zeros(name, shape, kGradient)
                                : whole.Normal(name, shape, options.deviation, kGradient);
}

Tensor Module::JoinedTable(std::string_view name, const std::vector<TableSection>& sections,
                           int64_t width, EmbeddingOptions options) const {
  int64_t rows = 0;
  for (const TableSection& section : sections) rows += section.rows;
  std::vector<Range> feature_rows(options.features.size(), {0, rows});
  for (int64_t first = 0; const TableSection& section : sections) {
    std::ranges::copy(section.features, std::back_inserter(options.features));
    feature_rows.resize(options.features.size(), {first, first + section.rows});
    first += section.rows;
  }
  const Tensor table = Table(name, rows, width, options);
  if (internal::ShardIn(table)) internal::ShardIn(table)->feature_rows = feature_rows;

  std::vector<TableSection>& named = tree_->sections[tree_->parameters.back().name] = sections;
  tree_->saved_parameters.pop_back();
  for (int64_t first = 0; TableSection& section : named) {
    section.name = UnusedName(section.name);
    tree_->saved_parameters.push_back(
        {section.name, options_.shapes_only
                           ? internal::TensorOver(nullptr, {section.rows, width}, tensor_options())
                           : internal::ViewOfRows(table, {first, first + section.rows})});
    // Loading tells a table, which may have grown, from other weights by its kind of gradient.
    tree_->saved_parameters.back().tensor.RequireGradient(Storage::kRowSparse);
    first += section.rows;
  }
  return table;
}

std::vector<TableSection> Module::SectionsOf(std::string_view name) const {
  const auto found = tree_->sections.find(absl::StrCat(prefix_, name));
  if (found == tree_->sections.end()) return {};
  std::vector<TableSection> sections = found->second;
  for (TableSection& section : sections) section.name.erase(0, prefix_.size());
  return sections;
}

bool Module::Shards(int64_t rows, const EmbeddingOptions& options) const {
  // Every batch touches much of a smaller table, so replicas lose little by all updating it.
  constexpr int64_t kFewestRowsWorthSharding = 1 << 16;
  if (options_.world == nullptr || options_.world->size() == 1 || options.features.empty())
    return false;
  return options_.tables == TableLayout::kSharded ||
         (options_.tables == TableLayout::kAuto && rows >= kFewestRowsWorthSharding);
}

Tensor Module::MakeShardedTable(std::string_view name, const Shape& shape,
                                const EmbeddingOptions& options) const {
  if (options.linear.defined()) {
    const std::shared_ptr<internal::Shard>& linear = internal::ShardIn(options.linear);
    if (!linear || !linear->may_pool || !options.pooled || linear->features != options.features ||
        options.linear.shape() != shape.With(1, 1)) {
      throw BadInput("the table \"", prefix_, name, "\" and its linear table of one column must ",
                     "both be pooled, and have the same rows and feature");
    }
  }
  const ShardMap map{shape[0], options_.world->size()};
  const Shape local = shape.With(0, map.local_rows());
  const Tensor table = internal::MakeSharded(
      shape,
      std::make_shared<internal::Shard>(internal::Shard{
          .layout = {options_.world->rank(), map},
          .local = options_.shapes_only ? internal::TensorOver(nullptr, local, tensor_options())
                                        : Tensor::Empty(local, tensor_options()),
          .name = absl::StrCat(prefix_, name),
          .features = options.features,
          .feature_rows = std::vector<Range>(options.features.size(), {0, shape[0]}),
          .may_pool = options.pooled,
          .linear = options.linear}));
  if (options_.shapes_only) return table;
  if (options.bound.has_value()) {
    internal::FillShardUniform(table, KeyFor(name), -*options.bound, *options.bound);
  } else if (options.deviation != 0) {
    internal::FillShardNormal(table, KeyFor(name), 0, options.deviation);
  } else {
    Fill(internal::LocalValues(table), 0);
  }
  return table;
}

Tensor Module::Parameter(std::string_view name, const Tensor& initial, Storage gradient) const {
  return Register(name, Cast(initial.Detach(), options_.dtype).Clone().To(options_.device),
                  gradient);
}

Tensor Module::Buffer(std::string_view name, const Tensor& initial) const {
  const DType dtype = IsFloating(initial.dtype()) ? options_.dtype : initial.dtype();
  const Tensor copy = Cast(initial.Detach(), dtype).Clone().To(options_.device);
  return tree_->buffers.emplace_back(UnusedName(name), copy).tensor;
}

Tensor Module::ZeroBuffer(std::string_view name, const Shape& shape) const {
  const Tensor zeros = options_.shapes_only ? internal::TensorOver(nullptr, shape, tensor_options())
                                            : Tensor::Zeros(shape, tensor_options());
  return tree_->buffers.emplace_back(UnusedName(name), zeros).tensor;
}

std::vector<NamedTensor> Module::state() const {
  std::vector<NamedTensor> all = saved_parameters();
  std::ranges::copy(buffers(), std::back_inserter(all));
  return all;
}

std::vector<NamedTensor> Module::Below(const std::vector<NamedTensor>& all) const {
  std::vector<NamedTensor> found;
  for (const auto& [name, tensor] : all) {
    if (name.starts_with(prefix_)) found.push_back({name.substr(prefix_.size()), tensor});
  }
  return found;
}

RandomKey Module::KeyFor(std::string_view name) const {
  return RandomKey(options_.seed).Fork("weights").Fork(absl::StrCat(prefix_, name));
}

std::string Module::UnusedName(std::string_view name) const {
  std::string full_name = absl::StrCat(prefix_, name);
  if (std::ranges::count(tree_->saved_parameters, full_name, &NamedTensor::name) > 0 ||
      tree_->sections.contains(full_name))
    throw BadInput("the model already has a parameter named \"", full_name, "\"");
  if (std::ranges::count(tree_->buffers, full_name, &NamedTensor::name) > 0)
    throw BadInput("the model already has a buffer named \"", full_name, "\"");
  return full_name;
}

Tensor Module::RegisterShape(std::string_view name, const Shape& shape, Storage gradient) const {
  return Register(name, internal::TensorOver(nullptr, shape, tensor_options()), gradient);
}

Tensor Module::Register(std::string_view name, const Tensor& tensor, Storage gradient) const {
  if (gradient == Storage::kRowSparse && options_.tables == TableLayout::kSharded &&
      !internal::ShardIn(tensor)) {
    throw BadInput("the table \"", prefix_, name, "\" cannot be sharded, since it does not say ",
                   "which features index it; make it with EmbeddingOptions::features");
  }
  tree_->parameters.push_back({UnusedName(name), tensor.RequireGradient(gradient)});
  tree_->saved_parameters.push_back(tree_->parameters.back());
  internal::MarkAsParameter(tensor);
  return tensor;
}

Tensor LocalPart(const Tensor& parameter) { return internal::LocalValues(parameter).Detach(); }

void AverageInto(const Module& average, const Module& model, double decay) {
  if (!(decay >= 0 && decay <= 1))
    throw BadInput("AverageInto: the decay must be from 0 to 1, not ", decay);
  const std::vector<NamedTensor> to = average.state();
  const std::vector<NamedTensor> from = model.state();
  const auto describe = [](const NamedTensor& one) {
    return absl::StrCat(one.name, " as ", one.tensor.Describe(),
                        internal::ShardIn(one.tensor) ? " in shards" : "");
  };
  const auto [mine, theirs] = std::ranges::mismatch(to, from, {}, describe, describe);
  if (mine != to.end() || theirs != from.end()) {
    throw BadInput("AverageInto: the average has ", mine == to.end() ? "nothing" : describe(*mine),
                   " where the model has ", theirs == from.end() ? "nothing" : describe(*theirs));
  }
  const size_t parameters = model.saved_parameters().size();
  for (size_t i = 0; i < to.size(); ++i) {
    const Tensor old = LocalPart(to[i].tensor);
    const Tensor now = LocalPart(from[i].tensor);
    // In this form a weight that never changes keeps its bits, as does any with a decay of 0.
    old.CopyFrom(i < parameters ? now + (old - now) * decay : now);
  }
}

}  // namespace lockstep
