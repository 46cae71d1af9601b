set(build_source ${CMAKE_CURRENT_BINARY_DIR}/build.cpp)
string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
add_custom_target(mdmini_describe_build
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${build_source} -DSOURCE=${PROJECT_SOURCE_DIR}
          -DVERSION=${PROJECT_VERSION} -DTYPE=${CMAKE_BUILD_TYPE}
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          "-DFLAGS=${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/describe_build.cmake
  BYPRODUCTS ${build_source}
  COMMENT "Checking the commit"
  VERBATIM)

mdmini_layer(record
  SOURCES ${build_source} averages.cpp gpu_monitor.cpp output_directory.cpp record.cpp
          run_output.cpp thermo_log.cpp
  PUBLIC mdmini_model mdmini_io
  PRIVATE mdmini_config ${CMAKE_DL_LIBS})
set_source_files_properties(${build_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(mdmini_record PRIVATE -O1)
add_dependencies(mdmini_record mdmini_describe_build)
