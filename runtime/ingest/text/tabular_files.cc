#include "runtime/ingest/text/tabular_files.h"

#include "nlohmann/json.hpp"

namespace lockstep {

TabularOptions TabularFiles::OptionsLikeFirst(const std::filesystem::path& file, size_t index,
                                              bool had_header, const Names& names) const {
  TabularOptions options = OptionsFor(file);
  if (options.names.empty()) options.names = names;
  options.by_position = options.by_position || !had_header;
  // A file that was split into shards has its header in the first alone.
  options.may_lack_header = index > 0;
  options.expects_no_header = !had_header;
  return options;
}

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
