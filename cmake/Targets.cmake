# The few kinds of target that the project has.

function(weft_warnings target)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers>
    $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${WEFT_WERROR}>>:-Werror>
    # GCC 12 reports overlaps inside std::string's own code (GCC bug 105329), and takes the sources of a unity build
    # for headers.
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>
    $<$<AND:$<COMPILE_LANG_AND_ID:CXX,GNU>,$<BOOL:${CMAKE_UNITY_BUILD}>>:-Wno-subobject-linkage>
    # There, one file's names would also shadow another's.
    $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${CMAKE_UNITY_BUILD}>>:-Wno-shadow>)
endfunction()

# In a unity build, only sources of one folder are compiled together: names need differ only within a folder.
function(weft_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    list(APPEND in_${folder} ${source})
    list(LENGTH in_${folder} count)
    math(EXPR batch "(${count} - 1) / ${CMAKE_UNITY_BUILD_BATCH_SIZE}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()

# weft_library(NAME [USES folders...] [LINKS libraries...]) makes weft_NAME from every source below this folder.
# Its headers are reached as "NAME/...", through an include folder of its own, so only declared users can see them.
function(weft_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(weft_${name} STATIC ${sources})
  weft_group_by_folder(weft_${name} ${sources})
  set(include_root ${PROJECT_BINARY_DIR}/modules/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)
  target_include_directories(weft_${name} PUBLIC ${include_root})
  list(TRANSFORM arg_USES PREPEND weft_)
  target_link_libraries(weft_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  weft_warnings(weft_${name})
  set_property(GLOBAL APPEND PROPERTY WEFT_LIBRARIES weft_${name})
endfunction()

# weft_embed(weft_FOLDER FUNCTION GLOB...) compiles files into that library, and defines
#   std::span<const weft::EmbeddedFile> weft::FOLDER::FUNCTION();
function(weft_embed target function)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  string(REPLACE weft_ weft:: namespace ${target})
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DNAMESPACE=${namespace} -DFUNCTION=${function} -DOUTPUT=${output} "-DFILES=${files}"
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

# weft_tests(NAME [USES folders...] [LINKS libraries...] [SERIAL]) makes NAME_tests from the sources in this folder.
# SERIAL is for tests on live links, which must have the machine to themselves. Those that assert a link's speed go in
# suites whose names start with Timed. They get the label NAME_timed, the only one that scripts/run-tests retries.
function(weft_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL" "" "USES;LINKS")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  list(TRANSFORM arg_USES PREPEND weft_)
  target_link_libraries(${name}_tests PRIVATE weft_test_support ${arg_USES} ${arg_LINKS} GTest::gtest_main)
  target_compile_options(${name}_tests PRIVATE -O0)  # Optimising the assertion macros triples the build time.
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  weft_warnings(${name}_tests)
  weft_precompile(${name}_tests tests)
  set(common DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300 RUN_SERIAL ${arg_SERIAL})
  if(arg_SERIAL)
    gtest_discover_tests(${name}_tests TEST_FILTER "-Timed*" ${common} LABELS ${name})
    gtest_discover_tests(${name}_tests TEST_FILTER "Timed*" ${common} LABELS ${name}_timed)
  else()
    gtest_discover_tests(${name}_tests ${common} LABELS ${name})
  endif()
endfunction()

# Adds every folder below this one that has a CMakeLists.txt.
function(weft_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
