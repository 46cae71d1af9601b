add_library(test_process STATIC process.cpp)
target_link_libraries(test_process PUBLIC mdmini_fmt)
add_dependencies(test_process mdmini)

mdmini_test(cli SOURCES protocol_test.cpp restart_test.cpp run_test.cpp
            LINK test_process mdmini_io nlohmann_json::nlohmann_json util)
target_sources(test_cli PRIVATE output_pipeline_test.cpp sweep_test.cpp)
target_link_libraries(test_cli PRIVATE mdmini_sim)
