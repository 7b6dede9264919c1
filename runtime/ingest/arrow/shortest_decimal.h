// A CSV file holds a narrow float as its shortest decimal text, so the float32 nearest to 0.1 reads
// back as the double 0.1. These give that double without writing the text.

#ifndef LOCKSTEP_RUNTIME_INGEST_ARROW_SHORTEST_DECIMAL_H_
#define LOCKSTEP_RUNTIME_INGEST_ARROW_SHORTEST_DECIMAL_H_

#include <cstdint>

namespace lockstep {

double ShortestDecimalOf(float value);
double ShortestDecimalOfFloat16(uint16_t bits);

}  // namespace lockstep

#endif  // LOCKSTEP_RUNTIME_INGEST_ARROW_SHORTEST_DECIMAL_H_
