if(NOT MDMINI_HAS_CUDA)
  mdmini_layer_with_faulty_twin(cuda SOURCES no_cuda.cpp PUBLIC mdmini_model)
  return()
endif()

# The build with fault injection shares mdmini_cuda_host.
mdmini_layer(cuda_host
  SOURCES batch_queue.cpp capacity.cpp scheduler.cpp device/probe.cpp device/resources.cpp
          memory.cpp sharing.cpp tuning/kernel_config.cpp tuning/tuner.cpp
  PUBLIC mdmini_diagnosis CUDA::cudart_static)
mdmini_layer_with_faulty_twin(cuda
  SOURCES backend.cpp device/device.cpp PUBLIC mdmini_model PRIVATE mdmini_cuda_host)
target_link_libraries(mdmini_cuda PRIVATE mdmini_kernels)
target_link_libraries(mdmini_cuda_faulty PRIVATE mdmini_kernels_faulty)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
mdmini_embed(mdmini_cuda_host FUNCTION mdmini::cuda::ptxas_logs
             FILES ${PROJECT_BINARY_DIR}/kernels/ptxas.log DEPENDS mdmini_kernels)

set(ptx_targets ${CMAKE_CUDA_ARCHITECTURES})
if(ptx_targets MATCHES "^all")  # CMake then adds PTX for the newest major version
  list(GET CMAKE_CUDA_ARCHITECTURES_ALL_MAJOR -1 ptx_targets)
endif()
list(FILTER ptx_targets INCLUDE REGEX "^[0-9]+a?(-virtual)?$")
list(TRANSFORM ptx_targets REPLACE "[^0-9]" "")
list(JOIN ptx_targets "," ptx_targets)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(STRIP "${CMAKE_CUDA_FLAGS} ${CMAKE_CUDA_FLAGS_${build_type}}" flags)
set(host_compiler "${CMAKE_CUDA_HOST_COMPILER_ID} ${CMAKE_CUDA_HOST_COMPILER_VERSION}")
set_property(SOURCE device/device.cpp PROPERTY COMPILE_DEFINITIONS
             MDMINI_CUDA_TOOLKIT="${CMAKE_CUDA_COMPILER_VERSION}"
             "MDMINI_CUDA_HOST_COMPILER=\"${host_compiler}\""
             "MDMINI_CUDA_FLAGS=R\"(${flags})\"" MDMINI_PTX_TARGETS=${ptx_targets})
