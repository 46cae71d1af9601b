mdmini_test(engine
  SOURCES arithmetic_test.cpp diagnosis_test.cpp field_test.cpp hard_cases_test.cpp
          simd_level_test.cpp pair_check_test.cpp melt_test.cpp property_test.cpp simulation.cpp
          start_test.cpp dynamics_test.cpp protocol_test.cpp
  LINK mdmini_config mdmini_cpu mdmini_cuda mdmini_diagnosis mdmini_oracle mdmini_sim)
# These tests instantiate the formulas of src/physics themselves.
target_compile_options(test_engine PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Og>)
if(MDMINI_HAS_CUDA)
  target_sources(test_engine PRIVATE gpu_test.cpp reciprocal.cu scheduler_test.cpp
                                     tile_list_test.cpp)
  target_link_libraries(test_engine PRIVATE mdmini_cuda_host)
  set_property(SOURCE simulation.cpp PROPERTY COMPILE_DEFINITIONS MDMINI_HAS_CUDA)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT MDMINI_HOST_TREE)
  add_test(NAME WideCode.IsReachedOnlyByDispatch COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/wide_code_test.sh $<TARGET_OBJECTS:mdmini_cpu>)
endif()
