#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "ops/primitives/cpu/threads.h"
#include "ops/primitives/primitives.h"

namespace lockstep::cpu {
namespace {

// The widest radix digit. Up to this width, a wider digit costs less than another pass, provided
// that there are more keys than digit values.
constexpr int kMaxDigitBits = 13;
constexpr int kMostMergedRuns = 8;
constexpr int kKeysInALine = 8;

// One stable pass of a radix sort. Each block of the input counts its digits, and then writes its
// keys after those of the same digit in earlier blocks.
void SortByDigit(const int64_t* from, int64_t* to, int64_t count, int shift, int bits, int blocks) {
  const int64_t digits = int64_t{1} << bits;
  std::vector<int64_t> places(blocks * digits);
  const auto for_each_key = [&](const auto& visit) {
    ForEachShare(blocks, blocks, [=, &places](int64_t first, int64_t last) {
      for (int64_t block = first; block < last; ++block) {
        int64_t* const place = &places[block * digits];
        const int64_t mask = digits - 1;
        const int64_t* const end = from + count * (block + 1) / blocks;
        for (const int64_t* key = from + count * block / blocks; key != end; ++key) {
          visit(*key, place[(*key >> shift) & mask]);
        }
      }
    });
  };

  for_each_key([](int64_t /*key*/, int64_t& tally) { ++tally; });
  int64_t total = 0;
  for (int64_t digit = 0; digit < digits; ++digit) {
    for (int block = 0; block < blocks; ++block) {
      total += std::exchange(places[block * digits + digit], total);
    }
  }
  for_each_key([to](int64_t key, int64_t& place) {
    PrefetchToWrite(to + place + kKeysInALine);
    to[place++] = key;
  });
}

// Merges two ascending runs that lie side by side. It works from both ends and has no branch on the
// keys, so that the processor overlaps two chains of comparisons and mispredicts neither.
void MergePair(const int64_t* left, const int64_t* right, const int64_t* end, int64_t* out) {
  const int64_t* left_end = right;
  int64_t* out_end = out + (end - left);
  while (left_end - left > 1 && end - right > 1) {
    const bool right_is_first = *right < *left;
    *out++ = std::min(*left, *right);
    right += static_cast<int>(right_is_first);
    left += static_cast<int>(!right_is_first);
    const bool left_is_last = end[-1] < left_end[-1];
    *--out_end = std::max(left_end[-1], end[-1]);
    left_end -= static_cast<int>(left_is_last);
    end -= static_cast<int>(!left_is_last);
  }
  std::merge(left, left_end, right, end, out);
}

void MergeRuns(const kernels::SortKeys& k) {
  int64_t* from = k.keys;
  int64_t* to = k.sorted;
  for (int runs = k.runs; runs > 1; runs = (runs + 1) / 2) {
    for (int64_t *left = from, *const last = from + k.count; left != last;) {
      int64_t* const right = std::is_sorted_until(left, last);
      int64_t* const end = std::is_sorted_until(right, last);
      MergePair(left, right, end, to + (left - from));
      left = end;
    }
    std::swap(from, to);
  }
  if (from != k.sorted) std::copy_n(from, k.count, k.sorted);
}

}  // namespace

void Run(const kernels::SortKeys& k) {
  if (k.runs > 0 && k.runs <= kMostMergedRuns) return MergeRuns(k);
  const int bits = k.last_bit - k.first_bit;
  const int digit_bits =
      std::clamp<int>(std::bit_width(static_cast<uint64_t>(k.count)) - 3, 8, kMaxDigitBits);
  const int passes = static_cast<int>(DivideRoundingUp(bits, digit_bits));
  int64_t* from = k.keys;
  int64_t* to = k.sorted;
  for (int pass = 0; pass < passes; ++pass) {
    const int first = bits * pass / passes;
    const int last = bits * (pass + 1) / passes;
    SortByDigit(from, to, k.count, k.first_bit + first, last - first, ThreadsFor(k.count));
    std::swap(from, to);
  }
  if (from != k.sorted) std::copy_n(from, k.count, k.sorted);
}

void Run(const kernels::FindRuns& k) {
  const kernels::FindRuns local = k;
  int64_t runs = 0;
  int64_t previous = -1;
  // The loop has no branch on the keys, since one would be mispredicted about every other key.
  for (int64_t i = 0; i < local.count; ++i) {
    const int64_t value = local.keys[i] >> local.first_bit;
    local.starts[runs] = i;
    runs += static_cast<int64_t>(value != previous);
    previous = value;
  }
  *k.runs = runs;
}

void Run(const kernels::ExclusiveScan& k) {
  std::exclusive_scan(k.values, k.values + k.count, k.values, int64_t{0});
}

}  // namespace lockstep::cpu
