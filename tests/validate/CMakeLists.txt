# mdmini with the faults of physics/fault_injection.hpp, of which MDMINI_FAULT picks one.
mdmini_executable(mdmini_faulty mdmini_cpu_faulty mdmini_cuda_faulty)

mdmini_test(validate SOURCES fault_isolation_test.cpp command_test.cpp oracle_test.cpp runner_test.cpp
            LINK test_process mdmini_validate mdmini_config mdmini_io mdmini_cpu mdmini_cuda
                 nlohmann_json::nlohmann_json)
if(MDMINI_HAS_CUDA)
  target_sources(test_validate PRIVATE kernel_sets_test.cpp)
  target_link_libraries(test_validate PRIVATE mdmini_cuda_host)
endif()
add_dependencies(test_validate mdmini_faulty)
