include(GoogleTest)

# mdmini_test(NAME SOURCES file... LINK lib...) makes the executable test_NAME. Tests run from the
# repository's root and find `mdmini` beside themselves, so the binaries can be copied to a GPU host.
function(mdmini_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE mdmini_physics ${arg_LINK} GTest::gmock_main)
  # Test code takes longer to optimize than to run.
  target_compile_options(test_${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  gtest_discover_tests(test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

add_subdirectory(config)
add_subdirectory(io)
add_subdirectory(record)
add_subdirectory(engine)
add_subdirectory(cli)
add_subdirectory(validate)
add_subdirectory(perf)
add_subdirectory(bench)
