#ifndef LOCKSTEP_RUNTIME_MODELS_EMBEDDING_BAGS_H_
#define LOCKSTEP_RUNTIME_MODELS_EMBEDDING_BAGS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "ops/base/range.h"
#include "runtime/data/batch.h"
#include "runtime/nn/module.h"

namespace [[gnu::visibility("default")]] lockstep {

struct BagTable {
  std::string name;
  int64_t rows = 0;
};

// A bag of ids for each sample, whose rows are pooled into one vector. An empty bag gives zeros.
struct BagField {
  // The batch's feature that holds the ids: integers [samples] or [samples, ids], sequences of
  // integers, or a CSR matrix [samples, the table's rows], whose values weigh its entries.
  std::string feature;
  // By default, the table that has the feature's name.
  std::string table;
  // Whether the sum is divided by the number of ids, or by the sum of their weights.
  bool mean = false;
  // A floating feature with the layout of the ids, which weighs them. It gets no gradient.
  std::string weights;
};

struct EmbeddingBagsOptions {
  int64_t width = 0;
  std::vector<BagTable> tables;
  // Several fields may share a table. By default, each table has one field of its own name.
  std::vector<BagField> fields;
  // If set, this one feature replaces those of the fields, and saves joining them in each step. It
  // is a CSR matrix with the columns of all tables in turn, and field i must then read table i.
  std::string joined_feature;
  // The rows start normal with this deviation.
  double deviation = 0.01;
};

// Many embedding tables of one width, like TorchRec's EmbeddingBagCollection. All fields share one
// lookup, one sort of the gradient's ids, and if the tables are sharded one exchange. The tables
// are the one parameter "weight", and files hold each as "<name>.weight".
//
//   const EmbeddingBags bags(model.Child("bags"),
//                            {.width = 32,
//                             .tables = {{"user", 5000}, {"item", 900}},
//                             .fields = {{"user"}, {"item"}, {"history", "item", /*mean=*/true}}});
class EmbeddingBags {
 public:
  EmbeddingBags(const Module& module, EmbeddingBagsOptions options);

  // The pooled vectors, as [samples, fields, width].
  Tensor operator()(const Batch& batch) const;
  // The same after the vectors `first` [samples, width], as [samples, 1 + fields, width]. It is
  // faster than a Concatenate.
  Tensor After(const Tensor& first, const Batch& batch) const;

  int64_t fields() const { return std::ssize(options_.fields); }

 private:
  // Each of these puts `blanks` empty bags, which is 0 or 1, before those of a sample.
  Tensor Pool(const Features& features, int64_t blanks) const;
  Tensor BagsOfFields(const Features& features, int64_t blanks) const;
  Tensor BagsOfJoinedFeature(const Features& features, int64_t blanks) const;

  EmbeddingBagsOptions options_;
  // The rows of each field's table.
  std::vector<Range> rows_;
  Tensor weight_;
  // For a joined feature: an empty field and then the fields, as SplitIntoBags takes them.
  Tensor device_fields_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_EMBEDDING_BAGS_H_
