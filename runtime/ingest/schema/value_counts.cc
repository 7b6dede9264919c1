#include "runtime/ingest/schema/value_counts.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

// Enough to estimate the number of values to a few percent, and few enough to stay in the cache.
constexpr int64_t kMostSampledValues = 2048;
constexpr int kMostZeroBits = 40;

}  // namespace

void ValueCounts::List(const Category& value) {
  values_.push_back({value.hash, value.folded_hash, std::string(value.text)});
  while (zero_bits_ < kMostZeroBits &&
         std::ssize(values_) > (is_complete() ? limit_ : std::min(limit_, kMostSampledValues)))
    Thin(zero_bits_ + 1);
}

void ValueCounts::Thin(int zero_bits) {
  zero_bits_ = zero_bits;
  std::erase_if(values_, [&](const Value& value) {
    return !IsSampled(value.folded_hash) && counts_.erase(value.hash) > 0;
  });
  values_.shrink_to_fit();
  counts_.rehash(0);
}

void ValueCounts::Merge(const ValueCounts& other) {
  if (other.zero_bits_ > zero_bits_) Thin(other.zero_bits_);
  while (!is_complete() && zero_bits_ < kMostZeroBits && std::ssize(values_) > kMostSampledValues)
    Thin(zero_bits_ + 1);
  for (const Value& value : other.values_)
    Add({value.text, value.hash, value.folded_hash}, other.counts_.find(value.hash)->second);
}

int64_t ValueCounts::distinct() const { return std::ssize(values_) << zero_bits_; }

double ValueCounts::UniqueShare() const {
  int64_t all = 0;
  int64_t unique = 0;
  for (const auto& [hash, count] : counts_) {
    all += count;
    unique += count == 1 ? 1 : 0;
  }
  return static_cast<double>(unique) / static_cast<double>(std::max<int64_t>(all, 1));
}

bool ValueCounts::TellsCaseApart() const {
  std::vector<uint64_t> folded;
  folded.reserve(values_.size());
  for (const Value& value : values_) folded.push_back(value.folded_hash);
  std::ranges::sort(folded);
  return std::ranges::adjacent_find(folded) != folded.end();
}

Names ValueCounts::Sorted() const {
  Names values;
  values.reserve(values_.size());
  for (const Value& value : values_) values.push_back(value.text);
  std::ranges::sort(values);
  return values;
}

int64_t ValueCounts::CountOf(std::string_view text) const {
  const auto found = counts_.find(Fnv1a(kFnvStart, text));
  return found == counts_.end() ? 0 : found->second;
}

void ValueCounts::Walk(ArchiveWriter& archive) const {
  archive.Plain(limit_);
  archive.Plain(zero_bits_);
  archive.Plain(values_.size());
  for (const Value& value : values_) {
    archive.Plain(counts_.find(value.hash)->second);
    archive.Text(value.text);
  }
}

void ValueCounts::Walk(ArchiveReader& archive) {
  archive.Plain(limit_);
  archive.Plain(zero_bits_);
  size_t left = archive.Count();
  counts_.reserve(left);
  for (std::string text; left > 0; --left) {
    int64_t count = 0;
    archive.Plain(count);
    archive.Text(text);
    Add(CategoryNamed(text), count);
  }
}

}  // namespace lockstep
