#pragma once

// The one table of a layout's fields. Flags, JSON keys and the columns of a runs file all come from it.

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "parallel/layout_choices.h"

namespace weft::parallel {

/// A count, a switch or a name. It is empty where the framework decides.
using FieldValue = std::optional<std::variant<int, bool, std::string>>;

/// "--micro-batch" for the key "micro_batch". A switch that is off has "--no-" in front.
std::string flag_of_key(const std::string& key, bool on);

struct LayoutField {
  enum class Type {
    Count,
    OptionalCount,  ///< It also takes `auto`, so that a plan's JSON null can be passed back.
    Name,
    NameSet,  ///< Its names together are one value, so commas do not list alternatives.
    OnOff,
    Switch,  ///< Its flags take no value: `--KEY` and `--no-KEY`.
  };

  std::string key;  ///< In JSON. The flag is the same with hyphens.
  std::string help;
  std::string usual;  ///< Its default, in words.
  std::string value_name = "N";
  std::string column;  ///< In a runs file, if that is not `key`.
  /// Whether a layout's flags spell it out. By default they do if it differs from that of `Layout{}`.
  std::function<bool(const Layout&)> shown;

  Type type = Type::Count;
  int least = 0, most = 0;         ///< Of a count.
  std::vector<std::string> names;  ///< Of a name.

  std::function<FieldValue(const Layout&)> value;
  std::function<void(const Layout& from, Layout& to)> copy;
  /// Adds the value that the text spells to those that are allowed. Throws InputError.
  std::function<void(LayoutChoices&, const std::string&)> allow;
  std::function<std::size_t(const LayoutChoices&)> allowed;  ///< How many values are listed.
  std::function<void(LayoutChoices&)> unpin;

  [[nodiscard]] bool is_switch() const { return type == Type::Switch || type == Type::OnOff; }
  /// "--micro-batch". A switch that is off has "--no-" in front.
  [[nodiscard]] std::string flag(bool on = true) const;
};

std::span<const LayoutField> layout_fields();

/// The flags with which `weft simulate` runs this layout: "--dp 4 --tp 4 ...".
std::string layout_as_flags(const Layout& layout);

}  // namespace weft::parallel
