mdmini_test(bench SOURCES bench_test.cpp consistency_test.cpp fleet_test.cpp ranking_test.cpp
                          record_test.cpp suite_test.cpp verify_test.cpp
            LINK test_process mdmini_bench mdmini_cpu mdmini_record)
add_dependencies(test_bench mdmini_faulty)
