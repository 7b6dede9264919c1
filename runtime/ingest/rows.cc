#include "runtime/ingest/rows.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace lockstep {
namespace {

template <typename T>
void Advise(std::span<const T> part, int advice) {
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t lead = reinterpret_cast<uintptr_t>(part.data()) % page;
  madvise(reinterpret_cast<char*>(const_cast<T*>(part.data())) - lead, lead + part.size_bytes(),
          advice);
}

}  // namespace

Rows::Rows(std::shared_ptr<const void> owner, std::span<const int32_t> words,
           std::span<const int64_t> starts, RowSummary summary, std::function<bool()> is_intact)
    : owner_(std::move(owner)),
      words_(words),
      starts_(starts),
      summary_(std::move(summary)),
      is_intact_(std::move(is_intact)) {}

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
  RequireIntact();
  // Otherwise the kernel reads around each miss, and favours used pages over those asked for here,
  // so with little memory it drops the next window to keep the last.
  if (!told_kernel_->exchange(true)) {
    Advise(words_, MADV_RANDOM);
    Advise(starts_, MADV_RANDOM);
  }
  Advise(starts_.subspan(begin, end - begin + 1), MADV_WILLNEED);
  const int64_t first = std::clamp<int64_t>(starts_[begin], 0, std::ssize(words_));
  const int64_t last = std::clamp<int64_t>(starts_[end], first, std::ssize(words_));
  Advise(words_.subspan(first, last - first), MADV_WILLNEED);
}

Error Rows::Damage() {
  return Failure(
      "the data's cache was damaged while it was in use. Run the job again, which builds a new one "
      "and resumes from the last checkpoint");
}

}  // namespace lockstep
