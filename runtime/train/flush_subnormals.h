#ifndef LOCKSTEP_RUNTIME_TRAIN_FLUSH_SUBNORMALS_H_
#define LOCKSTEP_RUNTIME_TRAIN_FLUSH_SUBNORMALS_H_

namespace lockstep {

// While it lives, this thread and its OpenMP team take floats below about 1e-38 as zero. The
// gradients of well-fitted samples get that small, and processors are many times slower on them.
class FlushSubnormals {
 public:
  FlushSubnormals();
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  unsigned previous_mode_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_TRAIN_FLUSH_SUBNORMALS_H_
