#ifndef LOCKSTEP_RUNTIME_MODELS_DLRM_H_
#define LOCKSTEP_RUNTIME_MODELS_DLRM_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/models/embedding_bags.h"
#include "runtime/nn/layers.h"

namespace [[gnu::visibility("default")]] lockstep {

struct DlrmOptions {
  // The batch's feature [samples, dense_inputs] of numbers. It is not read if there are none.
  std::string dense_feature = "dense";
  int64_t dense_inputs = 0;
  // It may have no tables.
  EmbeddingBagsOptions bags;
  // The widths of the layers that the numbers go through. The last must be that of the bags.
  std::vector<int64_t> dense_hidden;
  int64_t cross_layers = 0;
  int64_t cross_rank = 1;
  // The widths between the cross layers and the one output.
  std::vector<int64_t> hidden;
};

// The network of the built-in model `dlrm`: DLRM with DCNv2's cross layers. Its parameters have the
// names and layouts of TorchRec's DLRM_DCN.
class Dlrm {
 public:
  Dlrm(const Module& module, const DlrmOptions& options);

  // The scores [samples].
  Tensor operator()(const Batch& batch) const;

  // Changes the initial weights so that the network starts as a factorization machine, which a few
  // ids learn from far better than from random crosses. The first column of each table is its
  // linear weight, and the other columns of the largest tables are multiplied in pairs, as far as
  // `cross_rank` has room. Returns false, and changes nothing, if the sizes allow no pair.
  bool StartAsFactorizationMachine() const;

  const Tensor& output_bias() const { return over_.back().bias; }

 private:
  std::string dense_feature_;
  // The numbers of the tables, largest first.
  std::vector<int64_t> by_size_;
  std::optional<EmbeddingBags> bags_;
  std::vector<Linear> dense_;
  std::vector<CrossWeights> cross_;
  std::vector<Linear> over_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_MODELS_DLRM_H_
