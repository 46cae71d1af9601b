# Finds nvcc and chooses the GPU targets. Sets MDMINI_HAS_CUDA.

set(MDMINI_HAS_CUDA OFF)
if(MDMINI_CUDA AND NOT CMAKE_CUDA_COMPILER)
  find_program(MDMINI_NVCC NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
  if(MDMINI_NVCC)
    set(CMAKE_CUDA_COMPILER ${MDMINI_NVCC} CACHE FILEPATH "CUDA compiler" FORCE)
  endif()
endif()
if(NOT MDMINI_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "mdmini: no nvcc (or MDMINI_CUDA=OFF), so this build is for the CPU alone")
  return()
endif()

# Machine code runs on later GPUs of its major version, so the first target of each major covers
# them all. PTX for the oldest target can be compiled by the driver for any of them, and for GPUs
# that this toolkit does not know.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(SORT known COMPARE NATURAL)
  set(targets)
  set(last_major 0)
  foreach(target IN LISTS known)
    math(EXPR major "${target} / 10")
    if(major GREATER last_major)
      list(APPEND targets ${target}-real)
      set(last_major ${major})
    endif()
  endforeach()
  list(GET known 0 oldest)
  set(CMAKE_CUDA_ARCHITECTURES ${targets} ${oldest}-virtual CACHE STRING "GPU targets")
endif()

# nvcc lags behind GCC, so its host compiler is chosen apart from the C++ compiler.
if(NOT CMAKE_CUDA_HOST_COMPILER AND "$ENV{CUDAHOSTCXX}" STREQUAL "")
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/.ci/cuda-host-compiler ${CMAKE_CUDA_COMPILER}
                          ${CMAKE_CXX_COMPILER}
                  OUTPUT_VARIABLE host_compiler OUTPUT_STRIP_TRAILING_WHITESPACE
                  ERROR_VARIABLE reason RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "${reason}Or name one with -DCMAKE_CUDA_HOST_COMPILER, or build for the "
                        "CPU alone with -DMDMINI_CUDA=OFF")
  endif()
  set(CMAKE_CUDA_HOST_COMPILER ${host_compiler} CACHE FILEPATH "nvcc's host compiler" FORCE)
endif()

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
enable_language(CUDA)
find_package(CUDAToolkit 12.0 REQUIRED)
# The C++ compiler links, and must not find the host compiler's older libstdc++ or glibc. So nvcc
# adds nothing to the link line, and targets name CUDA::cudart_static themselves.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES "")
set(CMAKE_CUDA_IMPLICIT_LINK_LIBRARIES "")
set(MDMINI_HAS_CUDA ON)
message(STATUS "mdmini: CUDA ${CMAKE_CUDA_COMPILER_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}, "
               "with the host compiler ${CMAKE_CUDA_HOST_COMPILER}")
