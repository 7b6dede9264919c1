#ifndef LOCKSTEP_RUNTIME_IO_JSON_NESTING_H_
#define LOCKSTEP_RUNTIME_IO_JSON_NESTING_H_

#include <string_view>

namespace lockstep {

// Throws BadInput for JSON nested more than 64 deep, which would cost memory to parse and stack to
// copy.
void RequireShallowJson(std::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_IO_JSON_NESTING_H_
