# Builds for glibc 2.28, with the compilers of .ci/release.yml and .ci/release-cuda.yml, and the
# system's other libraries.
cmake_path(SET tools NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.tools/release)
set(CMAKE_C_COMPILER ${tools}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${tools}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_HOST_COMPILER ${tools}-cuda/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_COMPILER ${tools}-cuda/bin/nvcc CACHE FILEPATH "CUDA compiler")

# The system's headers come last, so that those of the old glibc hide its own.
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include")
set(CMAKE_CUDA_FLAGS_INIT "-Xcompiler=-idirafter,/usr/include")
set(CMAKE_LIBRARY_ARCHITECTURE x86_64-linux-gnu)
set(CMAKE_PREFIX_PATH ${tools})
set(CUDAToolkit_rt_LIBRARY rt CACHE STRING "That of the old glibc")

# conda's specs would write this directory into the executable, as a place to load libraries from.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -dumpspecs OUTPUT_FILE ${tools}/builtin.specs)
set(CMAKE_CXX_LINK_FLAGS "\"-specs=${tools}/builtin.specs\"")
