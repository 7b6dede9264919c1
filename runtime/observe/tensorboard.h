#ifndef LOCKSTEP_RUNTIME_OBSERVE_TENSORBOARD_H_
#define LOCKSTEP_RUNTIME_OBSERVE_TENSORBOARD_H_

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

namespace lockstep {

// A new TensorBoard event file in `folder`. TensorBoard drops what older ones have from
// `first_step` on, as a resumed run needs.
class EventFile {
 public:
  EventFile(const std::filesystem::path& folder, int64_t first_step);

  void AddScalars(int64_t step, const std::map<std::string, double>& scalars);

 private:
  void AddEvent(int64_t step, const std::string& contents);

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_OBSERVE_TENSORBOARD_H_
