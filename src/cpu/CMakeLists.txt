# Without -fno-trapping-math GCC keeps the cutoff as a branch, and does not vectorise. No result
# changes: the program never looks at floating-point exceptions.
add_compile_options(-fno-trapping-math)

if(NOT HIGHWAY_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  include_directories(SYSTEM ${HIGHWAY_INCLUDE_DIR})
endif()

# Highway's run-time dispatch is in a library that Debian has only as a shared one. So its headers
# alone are used, in one file for each set of instructions that instructions.hpp asks about. They
# are optimised in every build type: see simd/target.hpp.
set(targets simd/baseline.cpp simd/avx2.cpp simd/avx512.cpp)
set_property(SOURCE ${targets} PROPERTY COMPILE_OPTIONS -O3)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE simd/avx2.cpp simd/avx512.cpp APPEND PROPERTY COMPILE_OPTIONS
               -mavx2 -mfma -mbmi -mbmi2 -DHWY_DISABLE_PCLMUL_AES -DHWY_DISABLE_F16C)
  set_property(SOURCE simd/avx512.cpp APPEND PROPERTY COMPILE_OPTIONS
               -mavx512f -mavx512vl -mavx512dq -mavx512bw)
endif()

mdmini_layer(all_pairs SOURCES all_pairs.cpp PUBLIC mdmini_model PRIVATE mdmini::openmp)
mdmini_layer_with_faulty_twin(cpu
  SOURCES backend.cpp chunk_lists.cpp cluster_lists.cpp ${targets}
  PUBLIC mdmini_model mdmini_all_pairs PRIVATE mdmini::openmp)
