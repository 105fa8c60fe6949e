#include "api/arguments.h"

#include <fmt/core.h>

#include "core/number_lists.h"
#include "core/text.h"
#include "core/unit_text.h"

namespace weft::api {
namespace {

auto integer_parser(int least, int most) {
  return [least, most](const std::string& text) {
    const std::int64_t value = parse_integer(text);
    if (value < least) throw InputError(fmt::format("{} is too small; the least is {}", value, least));
    if (value > most) throw InputError(fmt::format("{} is past the limit of {}", value, format_integer(most)));
    return static_cast<int>(value);
  };
}

}  // namespace

Arguments Arguments::declaring(const std::vector<Flag>& flags) const {
  Arguments changed = *this;
  for (const Flag& flag : flags) {
    for (const std::string_view name : split(flag.names, ',')) changed.values_.try_emplace(std::string(name));
  }
  return changed;
}

const std::vector<std::string>& Arguments::all(std::string_view flag) const {
  const auto found = values_.find(flag);
  if (found == values_.end()) throw std::logic_error(fmt::format("the flag {} is not declared", flag));
  return found->second;
}

std::optional<std::string> Arguments::text(std::string_view flag) const {
  return has(flag) ? std::optional(all(flag).back()) : std::nullopt;
}

std::string Arguments::required(std::string_view flag, std::string_view hint) const {
  if (!has(flag)) throw InputError(fmt::format("{} is missing; give {}", flag, hint));
  return all(flag).back();
}

std::vector<std::string> Arguments::list(std::string_view flag) const {
  std::vector<std::string> items;
  if (!has(flag)) return items;
  const auto check_item = [&](const std::string& item) { refuse_leading_zero(item, all(flag).back()); };
  for (const std::string_view item : split(all(flag).back(), ',')) {
    if (trim(item).empty()) throw InputError(fmt::format("{}: {} has an empty item", flag, in_quotes(*text(flag))));
    items.emplace_back(trim(item));
    naming(flag, check_item, items.back());
  }
  return items;
}

std::optional<int> Arguments::integer(std::string_view flag, int least, int most) const {
  return parsed(flag, integer_parser(least, most));
}

std::vector<int> Arguments::integers(std::string_view flag, int least, int most) const {
  return parsed_list(flag, integer_parser(least, most));
}

}  // namespace weft::api
