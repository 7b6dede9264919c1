#include "runtime/ingest/arrow/arrow_column.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ops/base/error.h"
#include "runtime/ingest/arrow/shortest_decimal.h"
#include "runtime/ingest/arrow/value_text.h"
#include "runtime/ingest/utf8.h"

namespace lockstep {
namespace {

bool BitAt(const char* bits, int64_t index) { return (bits[index >> 3] >> (index & 7) & 1) != 0; }

// Metadata is a count of pairs, and then each key and value after its length.
bool IsUuid(const ArrowSchema& schema) {
  const char* at = schema.metadata;
  const auto take_count = [&] {
    int32_t count = 0;
    std::memcpy(&count, std::exchange(at, at + sizeof(count)), sizeof(count));
    return count;
  };
  const auto take_text = [&] {
    const int32_t size = take_count();
    return std::string_view(std::exchange(at, at + size), size);
  };
  for (int32_t pairs = at == nullptr ? 0 : take_count(); pairs > 0; --pairs) {
    const std::string_view key = take_text();
    if (take_text() == "arrow.uuid" && key == "ARROW:extension:name") return true;
  }
  return false;
}

// Unlike IsUtf8, this takes a NUL for a character, since a string column is known to hold text.
bool IsUtf8String(std::string_view text) {
  return std::ranges::all_of(std::vector<std::string_view>(absl::StrSplit(text, '\0')), IsUtf8);
}

}  // namespace

ArrowColumn::ArrowColumn(const ArrowSchema& schema)
    : name_(schema.name != nullptr ? schema.name : "") {
  constexpr std::pair<std::string_view, Type> kPlainTypes[] = {
      {"n", Type::kNull},    {"b", Type::kBoolean}, {"c", Type::kInt8},    {"s", Type::kInt16},
      {"i", Type::kInt32},   {"l", Type::kInt64},   {"C", Type::kUint8},   {"S", Type::kUint16},
      {"I", Type::kUint32},  {"L", Type::kUint64},  {"e", Type::kFloat16}, {"f", Type::kFloat32},
      {"g", Type::kFloat64}, {"u", Type::kString},  {"z", Type::kBinary},  {"U", Type::kString},
      {"Z", Type::kBinary},  {"tdD", Type::kDate}};
  if (schema.dictionary != nullptr) {
    unsupported_ = "a dictionary's indices";
    return;
  }
  const std::string_view format = schema.format;
  has_wide_offsets_ = format == "U" || format == "Z" || format == "+L";
  const auto* const plain =
      std::ranges::find(kPlainTypes, format, &std::pair<std::string_view, Type>::first);
  if (plain != std::end(kPlainTypes)) {
    type_ = plain->second;
  } else if (format.starts_with("w:") && absl::SimpleAtoi(format.substr(2), &width_)) {
    type_ = width_ == 16 && IsUuid(schema) ? Type::kUuid : Type::kFixedBinary;
  } else if (format.starts_with("d:")) {
    ParseDecimal(format.substr(2));
  } else if (format.starts_with('t') && format.size() >= 3) {
    ParseTemporal(format);
  } else if (format == "+l" || format == "+L") {
    type_ = Type::kList;
    items_ = std::make_unique<ArrowColumn>(*schema.children[0]);
    items_->name_ = name_;
    if (!items_->unsupported_.empty()) unsupported_ = "lists of " + items_->unsupported_;
    if (items_->type_ == Type::kList) unsupported_ = "lists of lists";
  }
  if (type_ != Type::kNull || format == "n") return;
  unsupported_ = format == "+s"   ? "structs"
                 : format == "+m" ? "maps"
                                  : absl::StrCat("values of Arrow's type ", Quoted(format));
}

void ArrowColumn::ParseTemporal(std::string_view format) {
  constexpr int64_t kTicks[] = {1, 1'000, 1'000'000, 1'000'000'000};
  const size_t unit = std::string_view("smun").find(format[2]);
  if (unit == std::string_view::npos) return;
  ticks_per_second_ = kTicks[unit];
  width_ = unit < 2 ? sizeof(int32_t) : sizeof(int64_t);
  if (format[1] == 't') type_ = Type::kTime;
  if (format[1] == 's') type_ = Type::kTimestamp;
  if (format[1] == 'D') type_ = Type::kDuration;
}

// The parameters are the precision, the scale, and the bits unless those are 128.
void ArrowColumn::ParseDecimal(std::string_view parameters) {
  constexpr int kMostDigits = 76;
  const std::vector<std::string_view> parts = absl::StrSplit(parameters, ',');
  size_t bits = 128;
  if (parts.size() < 2 || !absl::SimpleAtoi(parts[1], &scale_) ||
      (parts.size() > 2 && !absl::SimpleAtoi(parts[2], &bits)))
    return;
  width_ = bits / 8;
  if (scale_ >= 0 && scale_ <= kMostDigits && bits >= 32 && bits <= 256) type_ = Type::kDecimal;
}

void ArrowColumn::Bind(const ArrowArray& array, bool starts_row_group) {
  if (type_ == Type::kNull) return;
  if (array.dictionary != nullptr) {
    if (starts_row_group) Bind(*array.dictionary);
    indices_ = {static_cast<const uint32_t*>(array.buffers[1]) + array.offset,
                static_cast<size_t>(array.length)};
    return;
  }
  indices_ = {};
  length_ = array.length;
  const auto buffer = [&](int i) { return static_cast<const char*>(array.buffers[i]); };
  offset_ = array.offset;
  validity_ = array.null_count != 0 ? buffer(0) : nullptr;
  values_ = buffer(1);
  if (type_ == Type::kList && array.length > 0)
    items_->Bind(
        SliceOf(*array.children[0], {OffsetAt(offset_), OffsetAt(offset_ + array.length)}));
  if ((type_ != Type::kString && type_ != Type::kBinary) || array.length == 0) return;
  bytes_ = buffer(2);
  const std::string_view all(bytes_ + OffsetAt(offset_), bytes_ + OffsetAt(offset_ + array.length));
  is_ascii_ = IsAscii(all) && !IsBinary(all);
}

void ArrowColumn::Count(Range rows, CountedCell visit) {
  if (!indices_.empty()) {
    counts_.resize(length_);
    for (int64_t row = rows.begin; row < rows.end; ++row) ++counts_[indices_[row]];
    return;
  }
  Cell cell;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    ReadValue(row, cell);
    visit(cell, 1);
  }
}

void ArrowColumn::FlushCounts(CountedCell visit) {
  Cell cell;
  for (int64_t position = 0; const int64_t count : std::exchange(counts_, {})) {
    if (count > 0) {
      ReadValue(position, cell);
      visit(cell, count);
    }
    ++position;
  }
}

void ArrowColumn::ReadValue(int64_t position, Cell& cell) {
  const int64_t index = offset_ + position;
  const bool is_null = validity_ != nullptr && !BitAt(validity_, index);
  switch (is_null ? Type::kNull : type_) {
    case Type::kNull:
      cell = std::monostate();
      return;
    case Type::kBoolean:
      cell = std::string_view(BitAt(values_, index) ? "true" : "false");
      return;
    case Type::kInt8:
      cell = int64_t{ValueAt<int8_t>(index)};
      return;
    case Type::kInt16:
      cell = int64_t{ValueAt<int16_t>(index)};
      return;
    case Type::kInt32:
      cell = int64_t{ValueAt<int32_t>(index)};
      return;
    case Type::kInt64:
      cell = ValueAt<int64_t>(index);
      return;
    case Type::kUint8:
      cell = int64_t{ValueAt<uint8_t>(index)};
      return;
    case Type::kUint16:
      cell = int64_t{ValueAt<uint16_t>(index)};
      return;
    case Type::kUint32:
      cell = int64_t{ValueAt<uint32_t>(index)};
      return;
    case Type::kUint64:
      cell = ValueAt<int64_t>(index) >= 0 ? Cell(ValueAt<int64_t>(index)) : Spelled(index);
      return;
    case Type::kFloat16:
      cell = ShortestDecimalOfFloat16(ValueAt<uint16_t>(index));
      return;
    case Type::kFloat32:
      cell = ShortestDecimalOf(ValueAt<float>(index));
      return;
    case Type::kFloat64:
      cell = ValueAt<double>(index);
      return;
    case Type::kDuration: {
      const auto ticks = ValueAt<int64_t>(index);
      cell = ticks % ticks_per_second_ == 0
                 ? Cell(ticks / ticks_per_second_)
                 : Cell(static_cast<double>(ticks) / static_cast<double>(ticks_per_second_));
      return;
    }
    case Type::kString:
    case Type::kBinary:
      cell = is_ascii_ || IsUtf8(BytesAt(index)) ? BytesAt(index) : Spelled(index);
      return;
    case Type::kFixedBinary:
      cell = IsUtf8(FixedBytesAt(index)) ? FixedBytesAt(index) : Spelled(index);
      return;
    case Type::kUuid:
    case Type::kDecimal:
    case Type::kDate:
    case Type::kTime:
    case Type::kTimestamp:
    case Type::kList:
      cell = Spelled(index);
      return;
  }
}

std::string_view ArrowColumn::Spelled(int64_t index) {
  text_.clear();
  if (type_ == Type::kTimestamp) {
    AppendTimestamp(ValueAt<int64_t>(index), ticks_per_second_, text_);
  } else if (type_ == Type::kDate) {
    AppendDate(ValueAt<int32_t>(index), text_);
  } else if (type_ == Type::kTime) {
    AppendTime(width_ == sizeof(int32_t) ? ValueAt<int32_t>(index) : ValueAt<int64_t>(index),
               ticks_per_second_, text_);
  } else if (type_ == Type::kDecimal) {
    AppendDecimal(FixedBytesAt(index), scale_, text_);
  } else if (type_ == Type::kList) {
    AppendItems(index);
  } else if (type_ == Type::kUint64) {
    absl::StrAppend(&text_, ValueAt<uint64_t>(index));
  } else if (type_ == Type::kUuid) {
    AppendUuid(FixedBytesAt(index), text_);
  } else if (type_ != Type::kString) {
    AppendHex(type_ == Type::kBinary ? BytesAt(index) : FixedBytesAt(index), text_);
  } else if (IsUtf8String(BytesAt(index))) {
    return BytesAt(index);
  } else {
    throw BadInput("the text in column ", Quoted(name_), " is not UTF-8");
  }
  return text_;
}

void ArrowColumn::AppendItems(int64_t index) {
  Cell item;
  std::string buffer;
  bool is_first = true;
  for (int64_t i = OffsetAt(index); i < OffsetAt(index + 1); ++i) {
    items_->Read(i - OffsetAt(offset_), item);
    const std::string_view text = TextOf(item, buffer);
    if (text.empty() && !std::holds_alternative<std::string_view>(item)) continue;
    if (!std::exchange(is_first, false)) text_ += '|';
    text_ += text;
  }
}

}  // namespace lockstep
