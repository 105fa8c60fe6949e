weft_tests(tune USES api)

# A back end that consults weft's tuner plugin as NCCL does, and a tuner for that plugin to displace.
set(plugin ${PROJECT_SOURCE_DIR}/src/backends/nccl)
add_library(weft_tunable_module MODULE tunable/tunable_backend.cpp ${plugin}/tuner_plugin.cpp
            ${plugin}/displaced_tuner.cpp)
add_library(weft_platform_tuner_module MODULE platform_tuner/platform_tuner.cpp)
foreach(name tunable platform_tuner)
  target_include_directories(weft_${name}_module PRIVATE ${PROJECT_SOURCE_DIR}/src/backends)
  target_link_libraries(weft_${name}_module PRIVATE weft_bench ${CMAKE_DL_LIBS})
  set_target_properties(weft_${name}_module PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/modules)
  weft_warnings(weft_${name}_module)
  add_dependencies(tune_tests weft_${name}_module)
endforeach()
