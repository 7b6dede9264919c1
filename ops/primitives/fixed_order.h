#ifndef LOCKSTEP_OPS_PRIMITIVES_FIXED_ORDER_H_
#define LOCKSTEP_OPS_PRIMITIVES_FIXED_ORDER_H_

namespace lockstep::internal {

// While it lives, the bits of this thread's operators depend on their operands' values and shapes
// alone: not on the number of threads, nor on how a table's rows are numbered. On a CPU, only
// float32 matrix products then use several threads.
class FixedOrderScope {
 public:
  explicit FixedOrderScope(bool is_on = true);
  ~FixedOrderScope();
  FixedOrderScope(const FixedOrderScope&) = delete;
  FixedOrderScope& operator=(const FixedOrderScope&) = delete;

  static bool IsOpen() { return threads() > 0; }
  // The threads that this thread had before the outermost scope, or 0 outside any.
  static int threads();

 private:
  const bool is_outermost_;
};

}  // namespace lockstep::internal

#endif  // LOCKSTEP_OPS_PRIMITIVES_FIXED_ORDER_H_
