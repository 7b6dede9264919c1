#include "runtime/ingest/formats/tabular_files.h"

#include "nlohmann/json.hpp"

namespace lockstep {

std::string TabularFiles::Recipe() const {
  return nlohmann::json{format,
                        overrides_extension,
                        header.has_value(),
                        header == true,
                        decimal,
                        separator.value_or(0),
                        columns}
      .dump();
}

}  // namespace lockstep
