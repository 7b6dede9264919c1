#ifndef LOCKSTEP_TESTS_SIMULATOR_INCLUDE_THRUST_ITERATOR_COUNTING_ITERATOR_H_
#define LOCKSTEP_TESTS_SIMULATOR_INCLUDE_THRUST_ITERATOR_COUNTING_ITERATOR_H_

#include <cstdint>

namespace thrust {

template <typename T>
class counting_iterator {
 public:
  explicit counting_iterator(T first) : first_(first) {}
  T operator[](int64_t i) const { return first_ + i; }

 private:
  T first_;
};

}  // namespace thrust

#endif  // LOCKSTEP_TESTS_SIMULATOR_INCLUDE_THRUST_ITERATOR_COUNTING_ITERATOR_H_
