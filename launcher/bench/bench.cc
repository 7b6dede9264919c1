#include "launcher/bench/bench.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <string>

#include "absl/strings/str_format.h"
#include "comm/group/job_control.h"
#include "nlohmann/json.hpp"
#include "ops/device/stream.h"
#include "runtime/data/sampling.h"
#include "runtime/lockstep.h"
#include "runtime/world/host.h"

namespace lockstep {
namespace {

struct Contender {
  std::string algorithm;
  std::function<void()> run;
  // Wrong elements on this rank.
  int64_t wrong = 0;
  // What `auto` came to.
  std::string chosen;
  bool moves_the_table = false;
  std::vector<double> seconds;
};

// Contenders take turns in a changing order, so that a noisy moment slows them all. A turn starts
// with a call that is not timed, since ranks leave a barrier at different times and the caches are
// cold.
void Time(const World& world, std::vector<Contender>& contenders, int64_t bytes) {
  constexpr int kTurns = 15;
  const int64_t calls = std::clamp<int64_t>((int64_t{32} << 20) / (bytes + 1), 2, 50);
  for (int turn = 0; turn < kTurns; ++turn) {
    const Permutation order(std::ssize(contenders), RandomKey(turn));
    for (int64_t place = 0; place < std::ssize(contenders); ++place) {
      Contender& contender = contenders[order[place]];
      world.communicator().Barrier();
      for (int64_t call = 0; call <= (contender.moves_the_table ? 1 : calls); ++call) {
        const auto start = std::chrono::steady_clock::now();
        contender.run();
        Synchronize(world.device());
        if (call > 0)
          contender.seconds.push_back(
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      }
    }
  }
}

class Report {
 public:
  Report(const World& world, bool json) : world_(world), json_(json) {
    if (json) return;
    world.Print(absl::StrCat("# ", world.description()));
    world.Print(absl::StrFormat("#%11s %10s %14s %12s %12s %12s %7s", "size (B)", "count",
                                "algorithm", "time (us)", "algbw (GB/s)", "busbw (GB/s)",
                                "#wrong"));
  }

  // `bytes` and `count` are those of a rank's input. The time is the slowest rank's median.
  void Add(std::vector<Contender>& contenders, int64_t bytes, int64_t count,
           const nlohmann::ordered_json& sizes) {
    Time(world_, contenders, bytes);
    for (Contender& contender : contenders) {
      std::ranges::sort(contender.seconds);
      const Tensor all = world_.communicator().AllGather(Tensor::FromVector<double>(
          {contender.seconds[contender.seconds.size() / 2], static_cast<double>(contender.wrong)},
          {1, 2}));
      const double seconds = Max(all, 0).ToVector<double>()[0];
      const auto wrong = static_cast<int64_t>(Sum(all, 0).ToVector<double>()[1]);
      wrong_ += wrong;
      const double algbw = static_cast<double>(bytes) / seconds / 1e9;
      const double busbw = algbw * 2 * (world_.size() - 1) / world_.size();
      nlohmann::ordered_json line = {{"algorithm", contender.algorithm},
                                     {"milliseconds", seconds * 1e3},
                                     {"wrong", wrong},
                                     {"ranks", world_.size()},
                                     {"bytes", bytes},
                                     {"algbw", algbw},
                                     {"busbw", busbw}};
      line.update(sizes);
      if (!contender.chosen.empty()) line["chosen"] = contender.chosen;
      const std::string name =
          contender.algorithm + (contender.chosen.empty() ? "" : ":") + contender.chosen;
      world_.Print(json_ ? line.dump()
                         : absl::StrFormat("%12d %10d %14s %12.1f %12.2f %12.2f %7d", bytes, count,
                                           name, seconds * 1e6, algbw, busbw, wrong));
    }
  }

  void Finish() const {
    if (wrong_ > 0) throw Failure(wrong_, " elements of the sums were wrong");
  }

 private:
  const World& world_;
  const bool json_;
  int64_t wrong_ = 0;
};

// A rank's term is its number times a small whole number, so that every sum is exact.
Tensor Terms(const std::vector<int64_t>& ids, const std::vector<int64_t>& multiples,
             int64_t width) {
  const Tensor terms = Tensor::Empty({std::ssize(ids), width});
  float* term = terms.data<float>();
  for (size_t i = 0; i < ids.size(); ++i) {
    for (int64_t column = 0; column < width; ++column)
      *term++ = static_cast<float>(multiples[i] * (1 + (ids[i] + column) % 13));
  }
  return terms;
}

int64_t CountWrong(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return std::max(actual.elements(), expected.elements());
  const Tensor host = actual.To(Device::kCpu);
  const size_t size = SizeOf(host.dtype());
  const std::byte* const got = host.bytes();
  const std::byte* const wanted = expected.bytes();
  int64_t wrong = 0;
  for (size_t at = 0, end = host.byte_size(); at < end; at += size)
    wrong += std::equal(got + at, got + at + size, wanted + at) ? 0 : 1;
  return wrong;
}

// Distinct and ascending. An id's chance is inversely proportional to its rank, and all ranks
// scatter the popular ones alike.
std::vector<int64_t> DrawIds(int64_t rows, int64_t draws, int rank) {
  const Permutation scatter(rows, RandomKey());
  std::vector<int64_t> ids;
  for (const double draw :
       RandomUniform(RandomKey().Fork(rank), {draws}, 0, std::log1p(rows), {DType::kFloat64})
           .ToVector<double>()) {
    ids.push_back(scatter[std::min(rows - 1, static_cast<int64_t>(std::expm1(draw)))]);
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

RowSparseParts ExpectedSum(const BenchOptions& options, int64_t draws, int ranks) {
  std::map<int64_t, int64_t> multiple_of;
  for (int rank = 0; rank < ranks; ++rank) {
    for (const int64_t id : DrawIds(options.rows, draws, rank)) multiple_of[id] += rank + 1;
  }
  std::vector<int64_t> ids;
  std::vector<int64_t> multiples;
  for (const auto& [id, multiple] : multiple_of) {
    ids.push_back(id);
    multiples.push_back(multiple);
  }
  return {Tensor::FromVector(ids), Terms(ids, multiples, options.width)};
}

bool Fits(const World& world, double bytes_a_rank) {
  const Tensor too_large = Tensor::Full(
      {}, bytes_a_rank * world.ranks_on_host() > static_cast<double>(UsableMemoryBytes()) ? 1 : 0);
  world.communicator().AllReduce(too_large);
  return too_large.item() == 0;
}

}  // namespace

void BenchAllReduce(const World& world, const BenchOptions& options) {
  if (!Fits(world, 5 * static_cast<double>(options.largest_bytes)))
    throw BadInput("--max-bytes ", options.largest_bytes, " needs more memory than this host has");
  Communicator& communicator = world.communicator();
  Report report(world, options.json);
  for (int64_t bytes = std::min<int64_t>(4096, options.largest_bytes / 4 * 4);
       bytes <= options.largest_bytes; bytes *= bytes < 256 << 10 ? 4 : 2) {
    const int64_t count = bytes / static_cast<int64_t>(sizeof(float));
    const Tensor tensor = Tensor::Empty({1, count}, {.device = world.device()});
    std::vector<Contender> contenders = {{"auto", [&] { communicator.AllReduce(tensor); }}};
    if (world.size() > 1)
      contenders.push_back({"bare", [&] { UncheckedAllReduce(communicator, tensor); }});
    for (Contender& contender : contenders) {
      tensor.CopyFrom(Terms({0}, {world.rank() + 1}, count));
      contender.run();
      contender.wrong =
          CountWrong(tensor, Terms({0}, {int64_t{world.size()} * (world.size() + 1) / 2}, count));
    }
    // Repeated sums of anything else would overflow.
    tensor.CopyFrom(Tensor::Zeros(tensor.shape()));
    report.Add(contenders, bytes, count, {{"elements", count}});
  }
  report.Finish();
}

void BenchSparse(const World& world, const BenchOptions& options) {
  const double row_bytes = 4 * static_cast<double>(options.width) + 40;
  const auto most_draws = static_cast<double>(std::ranges::max(options.draws));
  if (!Fits(world,
            3 * world.size() * std::min(most_draws, static_cast<double>(options.rows)) * row_bytes +
                24 * most_draws)) {
    throw BadInput("--draws and --width need more memory than this host has");
  }
  const bool table_fits = Fits(world, 4 * static_cast<double>(options.rows) * row_bytes);
  if (!table_fits)
    world.Log(
        "warning: the dense algorithm is left out, since the whole table does not fit in memory");
  Report report(world, options.json);
  for (const int64_t draws : options.draws) {
    const std::vector<int64_t> ids = DrawIds(options.rows, draws, world.rank());
    const Tensor terms =
        Terms(ids, std::vector<int64_t>(ids.size(), world.rank() + 1), options.width);
    const Tensor matrix =
        RowSparseMatrix({options.rows, options.width}, {Tensor::FromVector(ids), terms})
            .To(world.device());
    const RowSparseParts expected = ExpectedSum(options, draws, world.size());
    std::vector<Contender> contenders;
    for (const auto algorithm : {SparseAlgorithm::kAuto, SparseAlgorithm::kGather,
                                 SparseAlgorithm::kOwner, SparseAlgorithm::kDense}) {
      if (algorithm == SparseAlgorithm::kDense && !table_fits) continue;
      const auto reduce =
          std::make_shared<SparseAllReduce>(world.communicator(), SparseOptions{algorithm});
      Contender& contender =
          contenders.emplace_back(NameOf(algorithm), [=] { (*reduce)({matrix}); });
      contender.moves_the_table = algorithm == SparseAlgorithm::kDense;
      // The second call knows the overlap, as the timed ones do.
      contender.run();
      const RowSparseParts sum = PartsOfRowSparse((*reduce)({matrix}).front());
      contender.wrong = CountWrong(sum.ids, expected.ids) + CountWrong(sum.values, expected.values);
      if (algorithm == SparseAlgorithm::kAuto && world.size() > 1)
        contender.chosen = NameOf(reduce->algorithms().front());
    }
    const Tensor stored = Tensor::FromVector<int64_t>({std::ssize(ids)});
    world.communicator().AllReduce(stored);
    const int64_t mean_rows = stored.ToVector<int64_t>()[0] / world.size();
    report.Add(contenders, mean_rows * (8 + 4 * options.width), mean_rows,
               {{"draws", draws}, {"stored_rows", mean_rows}});
  }
  report.Finish();
}

}  // namespace lockstep
