mdmini_test(perf SOURCES command_test.cpp matrix_test.cpp verdict_test.cpp
            LINK test_process mdmini_perf nlohmann_json::nlohmann_json)
add_dependencies(test_perf mdmini_faulty)
