#ifndef LOCKSTEP_RUNTIME_CHECKPOINT_WEIGHTS_FINGERPRINT_H_
#define LOCKSTEP_RUNTIME_CHECKPOINT_WEIGHTS_FINGERPRINT_H_

#include <string>
#include <vector>

#include "comm/group/communicator.h"
#include "runtime/io/named_tensor.h"
#include "runtime/io/safetensors_file.h"

namespace lockstep {

// Sixteen hexadecimal digits that change with any bit of the weights, or any name. They are a sum
// over the 32-bit words, so sharding changes nothing. All ranks call it.
std::string FingerprintOfWeights(Communicator& communicator,
                                 const std::vector<NamedTensor>& weights);

// The same for the weights in a file.
std::string FingerprintOfWeights(const SafetensorsReader& file);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_CHECKPOINT_WEIGHTS_FINGERPRINT_H_
