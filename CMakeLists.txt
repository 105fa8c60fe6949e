cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Measures, diagnoses and simulates GPU cluster fabrics, and plans training runs on them")

option(WEFT_TESTS "Build the tests" ON)
option(WEFT_BENCHMARKS "Build the programs in benchmarks/" OFF)
option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
set(WEFT_SANITIZE "" CACHE STRING "Build with clang's sanitizers: address (with undefined behaviour), thread or fuzzer")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # The back ends are shared modules that link these libraries.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

include(GNUInstallDirs)
include(PrecompiledHeaders)
include(Targets)
include(Sanitizers)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

foreach(folder core results cluster network sim layers model parallel step plan configs node bench backends traces
               diagnose jobs rehearse calibrate api render cli)
  add_subdirectory(src/${folder})
endforeach()
if(CMAKE_UNITY_BUILD)
  # These read settings and print results once a run. Optimising them fully would add a quarter to the build.
  foreach(target weft weft_api weft_render weft_node weft_configs weft_rehearse)
    target_compile_options(${target} PRIVATE $<IF:$<BOOL:${WEFT_SANITIZE}>,-O0,-Og>)
  endforeach()
endif()

weft_precompile_libraries()

if(WEFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WEFT_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
include(Packaging)
