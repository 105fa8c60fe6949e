# Parsing the libraries' headers again for each unit is a large part of a clean build, so unity builds precompile them.
# scripts/lint compiles without them, and so still finds a missing include.

# weft_precompile(TARGET KIND) gives the target the precompiled header of that kind, which is made on first use. One
# serves only the flags that it was made with, so the kinds are `optimised` and `unoptimised` libraries, and `tests`.
function(weft_precompile target kind)
  # GCC's precompiled headers forget the pragmas with which libraries silence its optimiser's warnings.
  if(NOT CMAKE_UNITY_BUILD OR NOT (WEFT_SANITIZE OR kind STREQUAL tests))
    return()
  endif()
  set(owner weft_headers_${kind})
  if(NOT TARGET ${owner})
    file(CONFIGURE OUTPUT ${owner}.cpp CONTENT "")
    add_library(${owner} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${owner}.cpp)
    target_link_libraries(${owner} PRIVATE fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
    target_precompile_headers(${owner} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory>
      <mutex> <numeric> <optional> <ranges> <set> <span> <string> <thread> <unordered_map> <variant> <vector>
      <fmt/format.h> <nlohmann/json.hpp>)
    if(NOT kind STREQUAL optimised)
      target_compile_options(${owner} PRIVATE -O0)
    endif()
    if(kind STREQUAL tests)
      target_compile_options(${owner} PRIVATE -fPIE)
      target_link_libraries(${owner} PRIVATE GTest::gmock GTest::gtest)
      target_precompile_headers(${owner} PRIVATE <gmock/gmock.h> <gtest/gtest.h> <random>)
    endif()
  endif()
  target_precompile_headers(${target} REUSE_FROM ${owner})
endfunction()

# Call this once the libraries' levels of optimisation are set.
function(weft_precompile_libraries)
  get_property(libraries GLOBAL PROPERTY WEFT_LIBRARIES)
  foreach(library IN LISTS libraries)
    get_target_property(options ${library} COMPILE_OPTIONS)
    if(options MATCHES -O0)
      weft_precompile(${library} unoptimised)
    else()
      weft_precompile(${library} optimised)
    endif()
  endforeach()
endfunction()
