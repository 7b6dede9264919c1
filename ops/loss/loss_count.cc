#include "ops/loss/loss_count.h"

#include <utility>

#include "ops/elementwise/elementwise.h"
#include "ops/tensor/in_place.h"

namespace lockstep {
namespace {

thread_local LossCount* open_count = nullptr;

}  // namespace

LossCount::LossCount(int64_t losses) : losses_(losses), outer_(std::exchange(open_count, this)) {}

LossCount::~LossCount() { open_count = outer_; }

LossCount*& LossCount::Open() { return open_count; }

void LossCount::Note(const Tensor& counted) {
  if (open_count == nullptr || counted.elements() != open_count->losses_) return;
  const Tensor flat = counted.View({counted.elements()});
  Tensor& so_far = open_count->counted_;
  so_far = so_far.defined() ? Maximum(so_far, Converted(flat, so_far.dtype())) : flat;
}

}  // namespace lockstep
