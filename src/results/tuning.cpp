#include "results/tuning.h"

#include <fmt/core.h>

namespace weft::results {

std::string variant_name(const TuneVariant& variant) {
  return fmt::format("{} {}{}", kNcclAlgorithmNames.name(variant.algorithm), kNcclProtocolNames.name(variant.protocol),
                     variant.channels > 0 ? fmt::format(" {}ch", variant.channels) : "");
}

std::optional<TuneVariant> TuneDetails::own_choice(Op op, Bytes size) const {
  std::optional<TuneVariant> found;
  for (const OwnChoice& choice : own_choices) {
    if (choice.op == op && choice.least <= size) found = choice.variant;
  }
  return found;
}

}  // namespace weft::results
