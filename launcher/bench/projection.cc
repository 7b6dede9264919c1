#include "launcher/bench/projection.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

class StepModel {
 public:
  StepModel(const MeasuredPoint& one, const MeasuredPoint& many, const ProjectedJob& job)
      : one_(one), many_(many), profile_(many.median.profile), job_(job) {}

  double SamplesOn(int ranks) const {
    return profile_.PerStep(static_cast<double>(profile_.samples)) *
           (job_.weak ? Growth(ranks) : 1);
  }

  // Scaled to the measurement, which knows of compression.
  double BytesOn(int ranks) const {
    return many_.bytes * PlainBytesOn(ranks) / PlainBytesOn(many_.ranks);
  }

  StepParts PartsOn(int ranks) const {
    // What the link does not account for is the merging of rows.
    const double merging =
        std::max(many_.parts.communication - WireSeconds(many_.ranks, many_.median.link), 0.0);
    StepParts parts{
        .data = SharedOut(&StepParts::data, ranks),
        .compute = SharedOut(&StepParts::compute, ranks),
        .communication = WireSeconds(ranks, job_.link) + merging * BytesOn(ranks) / many_.bytes,
        .update = many_.parts.update * UpdatedBytesOn(ranks) / UpdatedBytesOn(many_.ranks)};
    // The largest of N like delays grows as the root of log N.
    parts.waiting = many_.parts.waiting * parts.own_work() / many_.parts.own_work() *
                    std::sqrt(std::log(ranks) / std::log(many_.ranks));
    return parts;
  }

 private:
  double Growth(int ranks) const { return static_cast<double>(ranks) / many_.ranks; }

  // A fixed cost and one for each sample, through the two measurements.
  double SharedOut(double StepParts::* part, int ranks) const {
    const double measured = many_.parts.*part;
    if (job_.weak) return measured;
    const double fixed =
        std::clamp((many_.ranks * measured - one_.parts.*part) / (many_.ranks - 1), 0.0, measured);
    return fixed + (measured - fixed) / Growth(ranks);
  }

  // Distinct rows grow as a power of the samples, as a text's distinct words do.
  internal::SparseVolume TablesOn(int ranks) const {
    const double local = profile_.PerStep(profile_.sparse.local);
    const double whole = profile_.PerStep(profile_.sparse.whole);
    if (local == 0) return {.whole = whole};
    const double merged =
        std::clamp(profile_.PerStep(profile_.sparse.merged), local, std::max(local, whole));
    const double power = std::log(merged / local) / std::log(many_.ranks);
    const double more = std::pow(Growth(ranks), power);
    if (job_.weak) return {local, std::min(merged * more, whole), whole};
    return {local / more, merged, whole};
  }

  double UpdatedBytesOn(int ranks) const {
    const Measurement& median = many_.median;
    // A rank's share of the rows shrinks with more ranks, unless the batch grows with them.
    return median.bucket_bytes / (median.shards_optimizer ? ranks : 1) + TablesOn(ranks).merged +
           median.owned_row_bytes / (job_.weak ? 1 : Growth(ranks));
  }

  double PlainBytesOn(int ranks) const {
    const auto [local, merged, whole] = TablesOn(ranks);
    const std::map<int, double>& sharded = many_.median.sharded_bytes;
    const double gather = ranks * local;
    const double owner = local + merged;
    const double by_algorithm[] = {std::min(gather, owner), gather, owner, 2 * whole};
    return (2 * many_.median.bucket_bytes + by_algorithm[static_cast<int>(job_.algorithm)]) *
               (ranks - 1) / ranks +
           (sharded.contains(ranks) ? sharded.at(ranks) : 0);
  }

  double WireSeconds(int ranks, Link link) const {
    return profile_.PerStep(static_cast<double>(profile_.collectives)) * MessagesInARow(ranks) *
               link.latency +
           BytesOn(ranks) / link.bytes_per_s;
  }

  const MeasuredPoint& one_;
  const MeasuredPoint& many_;
  const Profile& profile_;
  const ProjectedJob& job_;
};

}  // namespace

std::vector<ScalingPoint> Project(const MeasuredPoint& one, const MeasuredPoint& many,
                                  const ProjectedJob& job) {
  const StepModel model(one, many, job);
  std::vector<ScalingPoint> points;
  for (int ranks = 2; ranks <= kMostProjectedRanks && ranks <= model.SamplesOn(ranks); ranks *= 2) {
    ScalingPoint& point = points.emplace_back(
        ScalingPoint{.ranks = ranks, .parts = model.PartsOn(ranks), .bytes = model.BytesOn(ranks)});
    point.samples_per_s = model.SamplesOn(ranks) / point.parts.total();
    CompareWithOneRank(one, job.weak, point);
  }
  return points;
}

}  // namespace lockstep
