#pragma once

#include <compare>

namespace weft {

/// A set of small enum values or numbers.
template <typename Value>
struct SmallSet {
  unsigned bits = 0;

  template <typename... Values>
  static constexpr SmallSet of(Values... values) {
    SmallSet set;
    (set.insert(values), ...);
    return set;
  }

  constexpr auto operator<=>(const SmallSet&) const = default;
  [[nodiscard]] constexpr bool empty() const { return bits == 0; }
  [[nodiscard]] constexpr bool contains(Value value) const { return (bits >> static_cast<unsigned>(value) & 1U) != 0; }
  [[nodiscard]] constexpr bool contains(SmallSet other) const { return (other.bits & ~bits) == 0; }
  constexpr void insert(Value value) { bits |= 1U << static_cast<unsigned>(value); }
  constexpr void erase(Value value) { bits &= ~(1U << static_cast<unsigned>(value)); }
};

}  // namespace weft
