#pragma once

// The one table of a recipe's fields. Flags, JSON keys and the columns of a runs file all come from it.

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "parallel/recipe.h"

namespace weft::parallel {

/// It is empty where the recipe says nothing.
using RecipeValue = std::optional<std::variant<int, double, bool, std::string>>;

struct RecipeField {
  enum class Type { Count, Number, Switch, Text };

  std::string key;  ///< In JSON and in a runs file. The flag is the same with hyphens.
  std::string help;
  std::string usual;  ///< Its default, in words.
  std::string value_name;

  Type type = Type::Text;
  std::vector<std::string> names;  ///< That it takes, if it takes names.
  std::function<RecipeValue(const Recipe&)> value;
  /// Throws InputError. A switch takes "on" or "off".
  std::function<void(Recipe&, const std::string&)> set;

  /// "--lora-rank". A switch that is off has "--no-" in front.
  [[nodiscard]] std::string flag(bool on = true) const;
};

std::span<const RecipeField> recipe_fields();

/// The flags that give this recipe, each with its value: "--lora-rank 16".
std::vector<std::string> recipe_as_flags(const Recipe& recipe);

}  // namespace weft::parallel
