// The devices' memory, and the host's pinned memory. Device memory is mapped with no access except
// while the executor runs, so the host faults if it touches any. Addresses are never used again.

#ifndef LOCKSTEP_TESTS_SIMULATOR_MEMORY_H_
#define LOCKSTEP_TESTS_SIMULATOR_MEMORY_H_

#include <cstddef>
#include <cstdint>

namespace lockstep::simulator {

// The `owner` of pinned host memory, in place of a device's number.
constexpr int kHost = -1;

// Allocates memory filled with garbage on device `owner`. Returns null if the device is full.
void* AllocateOn(int owner, size_t bytes);
// Frees an allocation. Returns false unless `memory` is the start of a live one.
bool Release(void* memory);
// Fills memory with bytes that read as NaN, or as an index far out of range.
void FillWithGarbage(void* memory, size_t bytes);

size_t FreeBytes(int device);
size_t TotalBytes();
void SetFreeBytes(int device, size_t bytes);

// Makes all device memory accessible or not. The executor calls it before and after device work.
void AllowDeviceAccess(bool allowed);

enum class Place : uint8_t { kPageable, kPinned, kDevice };
Place PlaceOf(const void* address);

// Whether a word of a kernel's arguments is an address of data. Literals and code do not count,
// since kernels pass those on without reading them.
bool IsDataAddress(const void* word);

// Why `device` may not touch these bytes, or null if it may.
const char* WhyUnreachable(int device, const void* address, size_t bytes);

}  // namespace lockstep::simulator

#endif  // LOCKSTEP_TESTS_SIMULATOR_MEMORY_H_
