// An enum gets names from an overload of get_enum_names, in the order of its enumerators.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace mdmini {

template <std::size_t N>
using EnumNames = std::array<std::string_view, N>;

template <class Choice>
constexpr std::string_view to_string(Choice choice) {
  return get_enum_names(choice)[static_cast<std::size_t>(choice)];
}

}  // namespace mdmini
