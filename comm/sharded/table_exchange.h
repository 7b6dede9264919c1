#ifndef LOCKSTEP_COMM_SHARDED_TABLE_EXCHANGE_H_
#define LOCKSTEP_COMM_SHARDED_TABLE_EXCHANGE_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "comm/group/communicator.h"
#include "ops/tensor/shard.h"

namespace lockstep {

class TableRoute;

// Brings each batch what it needs of the sharded tables, and takes the gradients back to the rows'
// owners. The collectives come before the forward pass and after the backward pass, so ranks may
// take different paths in between, or have no sample. All tables share each round.
class TableExchange {
 public:
  // The batch's feature of a name, or an undefined tensor.
  using FeatureSource = absl::FunctionRef<Tensor(const std::string& name)>;
  using Routes = std::vector<std::unique_ptr<TableRoute>>;

  // Lets operators read the tables for one batch, for as long as it lives.
  class Fetch {
   public:
    // All ranks construct one. During graph capture, its collectives are a graph break.
    Fetch(TableExchange& exchange, FeatureSource features);
    // Fetches the rows of several batches at once. No table may be pooled.
    Fetch(TableExchange& exchange, int64_t batches,
          absl::FunctionRef<Tensor(int64_t batch, const std::string& name)> features);
    ~Fetch();
    Fetch(const Fetch&) = delete;
    Fetch& operator=(const Fetch&) = delete;

    // Call it after the backward pass. It returns the collective that takes the gradients to their
    // owners, which must not be captured, and may run many times if this call was.
    std::function<void()> CollectGradients();

   private:
    TableExchange& exchange_;
    const std::shared_ptr<Routes> routes_;
  };

  // Takes the sharded ones among `tables`. `pools` says whether those that may be pooled for a
  // feature are, and must give the same answer on all ranks.
  TableExchange(Communicator& communicator, const std::vector<Tensor>& tables,
                const std::function<bool(const std::string& feature)>& pools = nullptr);

  bool empty() const { return groups_.empty(); }
  // How many of the tables are pooled, and how many exchange rows.
  int64_t CountTables(bool pooled) const;

  // The row-sparse sum of what has been returned to this rank's rows since the last call.
  Tensor TakeGradient(const Tensor& table);

 private:
  // Tables that share their ids, and so a route.
  struct Group {
    std::vector<Tensor> tables;
    bool is_pooled;
  };

  static std::unique_ptr<TableRoute> RouteOf(const Group& group, const std::vector<Tensor>& ids);
  void FetchValues(const Routes& routes);
  void ReturnGradients(const Routes& routes);
  void Release() const;

  Communicator& communicator_;
  Device device_ = Device::kCpu;
  std::vector<Group> groups_;
  std::map<const internal::Shard*, std::vector<Tensor>> gradients_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMM_SHARDED_TABLE_EXCHANGE_H_
