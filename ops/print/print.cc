#include "ops/print/print.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "ops/shape/shape_ops.h"
#include "ops/sparse/sparse.h"

namespace lockstep {
namespace {

// PyTorch's defaults.
constexpr int64_t kMostPrintedWhole = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 80;

bool IsAbbreviated(const Shape& shape, int axis) {
  return shape.elements() > kMostPrintedWhole && shape[axis] > 2 * kEdgeItems;
}

Tensor ShownElements(const Tensor& x) {
  Tensor shown = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!IsAbbreviated(x.shape(), axis)) continue;
    const int64_t size = x.size(axis);
    shown = Concatenate(
        {Slice(shown, axis, 0, kEdgeItems), Slice(shown, axis, size - kEdgeItems, size)}, axis);
  }
  return shown;
}

// One notation for all, chosen by PyTorch's rule.
std::vector<std::string> FormatFloating(const std::vector<double>& values) {
  double largest = 0;
  double smallest = INFINITY;
  bool all_whole = true;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    largest = std::max(largest, std::abs(value));
    smallest = std::min(smallest, std::abs(value));
    all_whole = all_whole && value == std::trunc(value);
  }
  const bool scientific = largest > 1000 * smallest || largest > 1e8 || smallest < 1e-4;
  std::vector<std::string> cells;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      cells.push_back(absl::StrCat(value));
    } else if (scientific) {
      cells.push_back(absl::StrFormat("%.4e", value));
    } else {
      cells.push_back(absl::StrFormat("%#.*f", all_whole ? 0 : 4, value));
    }
  }
  return cells;
}

// The elements in row-major order, padded to one width.
std::vector<std::string> FormatElements(const Tensor& x) {
  std::vector<std::string> cells;
  if (IsFloating(x.dtype())) {
    cells = FormatFloating(Cast(x, DType::kFloat64).ToVector<double>());
  } else {
    for (const int64_t value : Cast(x, DType::kInt64).ToVector<int64_t>())
      cells.push_back(absl::StrCat(value));
  }
  const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
  for (std::string& cell : cells) cell.insert(0, width - cell.size(), ' ');
  return cells;
}

// Appends the shown `cells` of one slice, whose axes are those of `shape` from `axis` on. Its
// opening bracket stands in column `indent`.
void AppendSlice(std::string& text, const Shape& shape, int axis,
                 std::span<const std::string> cells, size_t indent) {
  if (axis == shape.rank()) return absl::StrAppend(&text, cells.front());
  const bool abbreviated = IsAbbreviated(shape, axis);
  const size_t items = abbreviated ? 2 * kEdgeItems : shape[axis];
  const size_t cells_of_item = cells.size() / items;
  const int inner_axes = shape.rank() - 1 - axis;
  const size_t items_on_line =
      inner_axes > 0 ? 1 : std::max<size_t>(1, (kLineWidth - indent) / (cells.front().size() + 2));
  const std::string line_break =
      "," + std::string(std::max(1, inner_axes), '\n') + std::string(indent + 1, ' ');
  size_t written = 0;
  const auto separate = [&] {
    if (written > 0) text += written % items_on_line == 0 ? line_break : ", ";
    ++written;
  };
  text += '[';
  for (size_t item = 0; item < items; ++item) {
    if (abbreviated && item == kEdgeItems) {
      separate();
      text += "...";
    }
    separate();
    AppendSlice(text, shape, axis + 1, cells.subspan(item * cells_of_item, cells_of_item),
                indent + 1);
  }
  text += ']';
}

// A new line with `label` and the values of a dense tensor.
std::string LabelledValues(std::string_view label, const Tensor& x) {
  std::string text = absl::StrCat("\n", label);
  if (x.elements() == 0) return text + "[]";
  AppendSlice(text, x.shape(), 0, FormatElements(ShownElements(x)), label.size());
  return text;
}

}  // namespace

std::string ToString(const Tensor& tensor) {
  if (!tensor.defined()) return "undefined";
  const Tensor x = tensor.Detach();
  if (x.storage() == Storage::kCsr) {
    const auto [offsets, columns, values] = PartsOfCsr(x);
    return absl::StrCat(x.Describe(), LabelledValues("offsets: ", offsets),
                        LabelledValues("columns: ", columns), LabelledValues("values: ", values));
  }
  if (x.storage() == Storage::kRowSparse) {
    const auto [ids, values] = PartsOfRowSparse(x);
    return absl::StrCat(x.Describe(), LabelledValues("ids: ", ids),
                        LabelledValues("values: ", values));
  }
  return x.Describe() + LabelledValues("", x);
}

}  // namespace lockstep
