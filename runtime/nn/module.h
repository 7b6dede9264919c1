#ifndef LOCKSTEP_RUNTIME_NN_MODULE_H_
#define LOCKSTEP_RUNTIME_NN_MODULE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/random/random.h"
#include "ops/tensor/tensor.h"
#include "runtime/io/named_tensor.h"

namespace [[gnu::visibility("default")]] lockstep {

class World;

// Where the rows of embedding tables are kept when there are several ranks.
enum class TableLayout : uint8_t {
  // Tables of 65,536 rows or more that declare their features are sharded.
  kAuto,
  // Every rank holds every table.
  kReplicated,
  // Each row, with its optimizer state, is on one rank. Every table must declare its features.
  kSharded
};

struct EmbeddingOptions {
  // The features of a batch that hold the table's ids, as integers or as a CSR matrix. The name
  // "inputs" also stands for Batch::inputs. Only a table that has some can be sharded.
  std::vector<std::string> features;
  // A promise that the table is only ever multiplied by its one feature, an unchanged CSR matrix.
  // Ranks can then exchange a sum for each sample in place of the rows.
  bool pooled = false;
  // For pooled factors that Factorize reads: the pooled table of linear weights that it reads with
  // them.
  Tensor linear;
  // The rows start normal with this deviation, or if `bound` is set, uniform from -bound to bound.
  double deviation = 0.1;
  std::optional<double> bound;
};

// Some neighbouring rows of a table that files hold as a tensor of their own.
struct TableSection {
  std::string name;
  int64_t rows = 0;
  // The features whose ids count from this section's first row.
  std::vector<std::string> features;
};

struct ModuleOptions {
  Device device = Device::kCpu;
  DType dtype = DType::kFloat32;
  uint64_t seed = 1;
  // Zeros, Normal and Uniform then give tensors that have a shape and no memory, so that a model
  // can be measured before it is made. Such a model cannot be run.
  bool shapes_only = false;
  // The ranks that tables may be sharded over, which must outlive the module. With none, every
  // table is replicated.
  const World* world = nullptr;
  TableLayout tables = TableLayout::kAuto;
};

// A place in a model's tree of parameters. Copies and children share the tree. A layer is given a
// child and makes its parameters there, so `Linear(model.Child("output"), 8, 1)` adds
// "output.weight" and "output.bias". Initial values depend on the seed and the full name alone.
class Module {
 public:
  explicit Module(ModuleOptions options = {});

  Module Child(std::string_view name) const;

  // Each of the next methods adds a parameter and returns it. `gradient` is kRowSparse for an
  // embedding table: see Tensor::RequireGradient.
  Tensor Zeros(std::string_view name, const Shape& shape, Storage gradient = Storage::kDense) const;
  Tensor Normal(std::string_view name, const Shape& shape, double deviation,
                Storage gradient = Storage::kDense) const;
  // Adds a parameter whose values are uniform from -bound to bound.
  Tensor Uniform(std::string_view name, const Shape& shape, double bound,
                 Storage gradient = Storage::kDense) const;
  // Adds an embedding table [rows, width], of which this rank may hold only a shard. Its initial
  // values do not depend on that.
  Tensor Table(std::string_view name, int64_t rows, int64_t width,
               const EmbeddingOptions& options) const;
  // Adds one table that holds the rows of all `sections` in turn, so that they share each lookup,
  // sort, exchange and update. It is one parameter, and state() lists the sections in its place.
  Tensor JoinedTable(std::string_view name, const std::vector<TableSection>& sections,
                     int64_t width, EmbeddingOptions options) const;
  // A copy of `initial`, in the module's type and on its device. If it is CSR, only its stored
  // values are trained.
  Tensor Parameter(std::string_view name, const Tensor& initial,
                   Storage gradient = Storage::kDense) const;

  // Adds a buffer: a tensor that is saved but not trained, such as running statistics. Integers
  // keep their type. All ranks must change a buffer alike.
  Tensor Buffer(std::string_view name, const Tensor& initial) const;
  Tensor ZeroBuffer(std::string_view name, const Shape& shape) const;

  // The parameters of this module and its children, in the order they were made, with names
  // relative to this module.
  std::vector<NamedTensor> parameters() const { return Below(tree_->parameters); }
  std::vector<NamedTensor> buffers() const { return Below(tree_->buffers); }
  // The parameters and then the buffers, as a saved model has them.
  std::vector<NamedTensor> state() const;
  // The parameters alone, as state() has them.
  std::vector<NamedTensor> saved_parameters() const { return Below(tree_->saved_parameters); }
  // The sections of the parameter `name` if it is a joined table, and otherwise none.
  std::vector<TableSection> SectionsOf(std::string_view name) const;

  const World* world() const { return options_.world; }
  TensorOptions tensor_options() const { return {options_.dtype, options_.device}; }

 private:
  struct Tree {
    std::vector<NamedTensor> parameters;
    std::vector<NamedTensor> saved_parameters;
    std::vector<NamedTensor> buffers;
    // By the parameter's name. Here each section has its full name.
    std::map<std::string, std::vector<TableSection>> sections;
  };

  std::vector<NamedTensor> Below(const std::vector<NamedTensor>& all) const;
  std::string UnusedName(std::string_view name) const;
  Tensor RegisterShape(std::string_view name, const Shape& shape, Storage gradient) const;
  bool Shards(int64_t rows, const EmbeddingOptions& options) const;
  Tensor MakeShardedTable(std::string_view name, const Shape& shape,
                          const EmbeddingOptions& options) const;
  RandomKey KeyFor(std::string_view name) const;
  Tensor Register(std::string_view name, const Tensor& tensor, Storage gradient) const;

  ModuleOptions options_;
  std::string prefix_;
  std::shared_ptr<Tree> tree_;
};

// The rows of a sharded table that this rank holds, in an order of Lockstep's own, or all of any
// other parameter. It shares their memory, and no gradient flows through it.
Tensor LocalPart(const Tensor& parameter);

// Sets each weight of `average` to decay x itself + (1 - decay) x the same weight of `model`, and
// copies the buffers. Both have the same structure, as when one network is built on each.
void AverageInto(const Module& average, const Module& model, double decay);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_NN_MODULE_H_
