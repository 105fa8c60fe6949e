#pragma once

// The inputs of a command: the flags that it declares, and the values that a front end found for them.

#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/error.h"

namespace weft::configs {
struct JobConfig;
}  // namespace weft::configs

namespace weft::api {

/// One input of a command, as data. Front ends make their parser, help and completion from it.
struct Flag {
  std::string names;  ///< "-b,--minbytes". `Arguments` knows the flag by any of them.
  /// "SIZE", or alternatives such as "NAME|FILE"; empty for a switch. FILE, DIR, PATH and PREFIX stand for paths.
  std::string value_name;
  std::string help;
  std::string group = "Options";     ///< Its heading in the help.
  std::vector<std::string> choices;  ///< The names that it takes, if it takes names.
};

inline std::vector<Flag> concat_flags(std::initializer_list<std::vector<Flag>> lists) {
  std::vector<Flag> flags;
  for (const std::vector<Flag>& list : lists) flags.insert(flags.end(), list.begin(), list.end());
  return flags;
}

/// What the user gave to one command. Errors name the flag. Asking for a flag that was not declared is a bug.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>, std::less<>>;

  Arguments(Values values, std::vector<std::string> operands, std::vector<std::string> words)
      : values_(std::move(values)), operands_(std::move(operands)), words_(std::move(words)) {}

  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }
  /// The command line as it was typed, from the program's name on.
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }

  /// These arguments, with another value for one flag.
  [[nodiscard]] Arguments with(const std::string& flag, std::string value) const {
    Arguments changed = *this;
    changed.values_.at(flag) = {std::move(value)};
    return changed;
  }

  [[nodiscard]] Arguments without(const std::string& flag) const {
    Arguments changed = *this;
    changed.values_.at(flag).clear();
    return changed;
  }

  /// These arguments, for a reader that asks for flags which the command lacks. They count as not given.
  [[nodiscard]] Arguments declaring(const std::vector<Flag>& flags) const;

  /// What a job's own files say that no flag can: its model, and how it runs its framework. Null without such files.
  [[nodiscard]] const configs::JobConfig* config() const { return config_.get(); }
  [[nodiscard]] Arguments with_config(std::shared_ptr<const configs::JobConfig> config) const {
    Arguments changed = *this;
    changed.config_ = std::move(config);
    return changed;
  }

  /// The value of each time that the flag was given.
  [[nodiscard]] const std::vector<std::string>& all(std::string_view flag) const;
  /// Whether the command declares the flag.
  [[nodiscard]] bool takes(std::string_view flag) const { return values_.contains(flag); }
  [[nodiscard]] bool has(std::string_view flag) const { return !all(flag).empty(); }
  /// The last value, so that a script's defaults can be overridden after it.
  [[nodiscard]] std::optional<std::string> text(std::string_view flag) const;
  /// `hint` says what to give, in the message for a missing flag.
  [[nodiscard]] std::string required(std::string_view flag, std::string_view hint) const;
  /// The comma-separated items of the last value.
  [[nodiscard]] std::vector<std::string> list(std::string_view flag) const;

  [[nodiscard]] std::optional<int> integer(std::string_view flag, int least,
                                           int most = std::numeric_limits<int>::max()) const;
  [[nodiscard]] std::vector<int> integers(std::string_view flag, int least,
                                          int most = std::numeric_limits<int>::max()) const;

  /// `arguments.parsed("-b", parse_size)`
  template <typename Parse>
  [[nodiscard]] auto parsed(std::string_view flag, Parse parse) const {
    std::optional<std::invoke_result_t<Parse, const std::string&>> result;
    if (const auto value = text(flag)) result = naming(flag, parse, *value);
    return result;
  }

  template <typename Parse>
  [[nodiscard]] auto parsed_list(std::string_view flag, Parse parse) const {
    std::vector<std::invoke_result_t<Parse, const std::string&>> results;
    for (const std::string& item : list(flag)) results.push_back(naming(flag, parse, item));
    return results;
  }

  /// `arguments.choice("--op", kOpNames)`
  template <typename Names>
  [[nodiscard]] auto choice(std::string_view flag, const Names& names) const {
    return parsed(flag, [&](const std::string& value) { return names.parse(value); });
  }

  template <typename Names>
  [[nodiscard]] auto choices(std::string_view flag, const Names& names) const {
    return parsed_list(flag, [&](const std::string& value) { return names.parse(value); });
  }

 private:
  template <typename Parse>
  static auto naming(std::string_view flag, Parse& parse, const std::string& value) {
    try {
      return parse(value);
    } catch (const InputError& error) {
      throw InputError(std::string(flag) + ": " + error.what());
    }
  }

  Values values_;
  std::vector<std::string> operands_;
  std::vector<std::string> words_;
  std::shared_ptr<const configs::JobConfig> config_;
};

}  // namespace weft::api
