#ifndef LOCKSTEP_RUNTIME_DATA_SYNTHETIC_IMAGES_H_
#define LOCKSTEP_RUNTIME_DATA_SYNTHETIC_IMAGES_H_

#include <cstdint>
#include <memory>

#include "runtime/data/dataset.h"

namespace lockstep {

// For benchmarks: noise that is made on demand, and whose brightness tells its int32 label. `image`
// is [height, width, channels].
std::shared_ptr<const Dataset> SyntheticImages(int64_t samples, const Shape& image,
                                               int64_t classes);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_DATA_SYNTHETIC_IMAGES_H_
