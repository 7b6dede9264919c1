// The file is a series of checksummed records, each a protocol buffer of TensorBoard's event.proto.
// The few fields that scalars need do not pay for that library.

#include "runtime/observe/tensorboard.h"

#include <bit>
#include <chrono>

#include "absl/strings/str_format.h"
#include "runtime/io/checksum.h"
#include "runtime/io/output_file.h"

namespace lockstep {
namespace {

// The numbers of the fields of Event, SessionLog, Summary and Summary.Value.
constexpr int kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7;
constexpr int kStatus = 1, kStatusStart = 1;
constexpr int kValue = 1;
constexpr int kTag = 1, kSimpleValue = 2;

template <typename T>
std::string LittleEndian(T value) {
  static_assert(std::endian::native == std::endian::little);
  return std::string(BytesOf(std::span(&value, 1)));
}

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string IntegerField(int number, uint64_t value) { return Varint(number << 3) + Varint(value); }

template <typename T>
std::string FloatField(int number, T value) {
  return Varint(number << 3 | (sizeof(T) == 8 ? 1 : 5)) + LittleEndian(value);
}

std::string BytesField(int number, const std::string& bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string WithMaskedChecksum(const std::string& bytes) {
  return bytes + LittleEndian(std::rotr(Checksum().Add(bytes).value(), 15) + 0xA282EAD8U);
}

double UnixSeconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

// TensorBoard reads a folder's files in the order of their names.
EventFile::EventFile(const std::filesystem::path& folder, int64_t first_step)
    : path_(folder / absl::StrFormat("events.out.tfevents.%017.6f", UnixSeconds())) {
  CreateFolder(folder);
  file_.open(path_, std::ios::binary);
  AddEvent(0, BytesField(kFileVersion, "brain.Event:2"));
  AddEvent(first_step, BytesField(kSessionLog, IntegerField(kStatus, kStatusStart)));
}

void EventFile::AddScalars(int64_t step, const std::map<std::string, double>& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) {
    summary += BytesField(
        kValue, BytesField(kTag, tag) + FloatField(kSimpleValue, static_cast<float>(value)));
  }
  AddEvent(step, BytesField(kSummary, summary));
}

void EventFile::AddEvent(int64_t step, const std::string& contents) {
  const std::string event =
      FloatField(kWallTime, UnixSeconds()) + IntegerField(kStep, step) + contents;
  file_ << WithMaskedChecksum(LittleEndian<uint64_t>(event.size())) << WithMaskedChecksum(event)
        << std::flush;
  if (!file_) throw WriteError(path_);
}

}  // namespace lockstep
