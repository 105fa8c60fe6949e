#pragma once

// Ready-made `Field`s: `field<Cluster>("nodes", &Cluster::nodes, kinds::whole(1, 100'000))`.

#include <algorithm>
#include <optional>
#include <string>
#include <type_traits>

#include "cluster/settings.h"
#include "core/error.h"
#include "core/number_lists.h"
#include "core/text.h"
#include "core/units.h"

namespace weft::cluster {

/// How one kind of value is read and written. `parse` reads back whatever `format` writes.
template <typename Value>
struct ValueKind {
  std::function<Value(const std::string&)> parse;
  std::function<std::string(const Value&)> format;
};

namespace kinds {

ValueKind<std::string> text();
ValueKind<bool> yes_or_no();
ValueKind<int> whole(int least, int most);
ValueKind<double> number(double least, double most);
/// A number above 0 and at most 1, which may be given as a percentage.
ValueKind<double> share();
/// A number from `least` to `most`, which may be given as a percentage.
ValueKind<double> fraction(double least, double most);
// The next four refuse zero.
/// A bare number is bytes, and is refused under 1 MiB, where it more likely lacks its unit.
ValueKind<Bytes> size();
ValueKind<BytesPerSecond> bit_rate();
ValueKind<BytesPerSecond> byte_rate();
ValueKind<FlopsPerSecond> flop_rate();
ValueKind<Seconds> duration();
ValueKind<Watts> power();

/// Refuses a quantity so far from any real one that its unit or its decimal point must be wrong.
template <typename Value>
ValueKind<Value> plausible(const ValueKind<Value>& kind, Value least, Value most) {
  return {[=](const std::string& text) {
            const Value value = kind.parse(text);
            if (value >= least && value <= most) return value;
            throw InputError(in_quotes(text) + " is not from " + kind.format(least) + " to " + kind.format(most) +
                             "; check its unit, and write thousands without a separator");
          },
          kind.format};
}

/// `names` is an `EnumNames` that lives as long as the program.
template <typename Names>
auto choice(const Names& names) {
  using Enum = decltype(names.parse(""));
  return ValueKind<Enum>{[&names](const std::string& text) { return names.parse(text); },
                         [&names](const Enum& value) { return std::string(names.name(value)); }};
}

/// A comma-separated list, which must have exactly `count` items unless that is 0.
template <typename Value>
ValueKind<std::vector<Value>> list(const ValueKind<Value>& item, std::size_t count = 0) {
  return {[item, count](const std::string& text) {
            std::vector<Value> values;
            for (const std::string_view part : split(text, ',')) {
              if (std::is_same_v<Value, int>) refuse_leading_zero(trim(part), text);
              values.push_back(item.parse(std::string(trim(part))));
            }
            if (count > 0 && values.size() != count) throw InputError("give " + std::to_string(count) + " values");
            return values;
          },
          [item](const std::vector<Value>& values) {
            std::vector<std::string> items(values.size());
            std::ranges::transform(values, items.begin(), item.format);
            return items.empty() ? "" : "[" + join(items, ", ") + "]";
          }};
}

}  // namespace kinds

/// `member` is a pointer to a member, or a generic lambda that returns a reference; it may lead to an optional.
template <typename Target, typename Member, typename Value>
Field<Target> field(std::string key, Member member, const ValueKind<Value>& kind) {
  return {std::move(key),
          [member, parse = kind.parse](Target& target, const Setting& setting) {
            std::invoke(member, target) = parse(setting.value);
          },
          [member, format = kind.format](const Target& target) {
            const std::optional<Value> value = std::invoke(member, target);
            return value ? format(*value) : std::string();
          }};
}

/// For a member of a member: `field<Cluster>("fabric.kind", &Cluster::fabric, &Fabric::kind, ...)`.
template <typename Target, typename Outer, typename Inner, typename Value>
Field<Target> field(std::string key, Outer outer, Inner inner, const ValueKind<Value>& kind) {
  return field<Target>(std::move(key), [=](auto& target) -> auto& { return target.*outer.*inner; }, kind);
}

/// Makes the fields below one key: `section("fabric", &Cluster::fabric)("kind", &Fabric::kind, ...)`.
template <typename Target, typename Outer>
auto section(const std::string& name, Outer Target::* outer) {
  return [=](const char* key, auto inner, const auto& kind) {
    return field<Target>(name + "." + key, outer, inner, kind);
  };
}

/// The same field, but written only to files in which `applies` says that it has an effect.
template <typename Target, typename Applies>
Field<Target> only_if(const Applies& applies, const Field<Target>& plain) {
  Field<Target> limited = plain;
  limited.write = [applies, write = plain.write](const Target& target) { return applies(target) ? write(target) : ""; };
  return limited;
}

}  // namespace weft::cluster
