#include "runtime/ingest/schema/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace lockstep {

void Histogram::Insert(const Bin& bin) {
  bins_.emplace(KeyOf(bin), bin);
  if (std::ssize(bins_) <= limit_) return;
  // The first number of bits that joins two bins, since trying each in turn would be slow.
  std::vector<uint64_t> keys;
  keys.reserve(bins_.size());
  for (const auto& [key, unused] : bins_) keys.push_back(key);
  std::ranges::sort(keys);
  uint64_t nearest = UINT64_MAX;
  for (size_t i = 1; i < keys.size(); ++i) nearest = std::min(nearest, keys[i - 1] ^ keys[i]);
  DropBits(dropped_bits_ + std::bit_width(nearest));
}

void Histogram::DropBits(int bits) {
  dropped_bits_ = bits;
  for (const auto& [key, bin] : std::exchange(bins_, {})) Add(bin);
}

void Histogram::Merge(const Histogram& other) {
  if (other.dropped_bits_ > dropped_bits_) DropBits(other.dropped_bits_);
  for (const auto& [key, bin] : other.bins_) Add(bin);
}

Bins Histogram::Sorted() const {
  Bins bins;
  bins.reserve(bins_.size());
  for (const auto& [key, bin] : bins_) bins.push_back(bin);
  std::ranges::sort(bins, {}, &Bin::least);
  return bins;
}

void Histogram::Walk(ArchiveWriter& archive) const {
  archive.Plain(limit_);
  archive.Plain(dropped_bits_);
  archive.Plain(bins_.size());
  for (const auto& [key, bin] : bins_) archive.Plain(bin);
}

void Histogram::Walk(ArchiveReader& archive) {
  archive.Plain(limit_);
  archive.Plain(dropped_bits_);
  for (size_t left = archive.Count(); left > 0; --left) {
    Bin bin;
    archive.Plain(bin);
    Add(bin);
  }
}

int64_t CountIn(const Bins& bins) {
  int64_t count = 0;
  for (const Bin& bin : bins) count += bin.count;
  return count;
}

double QuantileOf(const Bins& bins, double share) {
  auto left = static_cast<int64_t>(share * static_cast<double>(CountIn(bins)));
  for (const Bin& bin : bins) {
    left -= bin.count;
    if (left < 0) return bin.least;
  }
  return bins.back().least;
}

Moments MomentsOf(const Bins& bins, double least, double most) {
  if (bins.empty()) return {};
  // Sums of differences from the median keep the precision of numbers with a large offset.
  const double median = QuantileOf(bins, 0.5);
  double sum = 0;
  double squares = 0;
  for (const Bin& bin : bins) {
    const double difference = std::clamp((bin.least + bin.most) / 2, least, most) - median;
    sum += static_cast<double>(bin.count) * difference;
    squares += static_cast<double>(bin.count) * difference * difference;
  }
  const auto count = static_cast<double>(CountIn(bins));
  const double shift = sum / count;
  return {median + shift, std::sqrt(std::max(squares / count - shift * shift, 0.0))};
}

}  // namespace lockstep
