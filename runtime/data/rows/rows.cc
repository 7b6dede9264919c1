#include "runtime/data/rows/rows.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace lockstep {
namespace {

void AskKernelFor(std::span<const std::byte> bytes) {
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % page;
  madvise(const_cast<std::byte*>(bytes.data()) - lead, lead + bytes.size(), MADV_WILLNEED);
}

}  // namespace

Rows::Rows(std::shared_ptr<const void> owner, std::span<const int32_t> words,
           std::span<const int64_t> starts, RowSummary summary)
    : owner_(std::move(owner)), words_(words), starts_(starts), summary_(std::move(summary)) {}

int64_t Rows::IdsBefore(int64_t row) const {
  if (starts_[row] < Row::kHeaderWords * row || starts_[row] > std::ssize(words_)) throw Damage();
  return starts_[row] - Row::kHeaderWords * row;
}

int64_t Rows::RowOfId(int64_t position) const {
  const auto rows = std::views::iota(int64_t{0}, size());
  const auto ends_by_then = [&](int64_t row) { return IdsBefore(row + 1) <= position; };
  return *std::ranges::partition_point(rows, ends_by_then);
}

void Rows::Prefetch(int64_t begin, int64_t end) const {
  AskKernelFor(std::as_bytes(starts_.subspan(begin, end - begin + 1)));
  const int64_t first = std::clamp<int64_t>(starts_[begin], 0, std::ssize(words_));
  const int64_t last = std::clamp<int64_t>(starts_[end], first, std::ssize(words_));
  AskKernelFor(std::as_bytes(words_.subspan(first, last - first)));
}

Error Rows::Damage() {
  return Failure(
      "the data's cache is damaged. Delete the folder `cache` in train.output, or the one that "
      "data.cache names");
}

}  // namespace lockstep
