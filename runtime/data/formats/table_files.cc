#include "runtime/data/formats/table_files.h"

#include "nlohmann/json.hpp"

namespace lockstep {

std::string TableFiles::Recipe() const {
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
