# Every library is linked statically, so that the executable needs only glibc on a GPU host.

find_package(Threads REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

# mdmini_static_library(NAME HEADER header [HEADER_DIRS dir...] ARCHIVES name...) makes
# mdmini::NAME. An archive is given as alternatives, "a|b".
function(mdmini_static_library name)
  cmake_parse_arguments(arg "" "HEADER" "HEADER_DIRS;ARCHIVES" ${ARGN})
  add_library(mdmini::${name} INTERFACE IMPORTED)
  find_path(${name}_INCLUDE_DIR ${arg_HEADER} PATH_SUFFIXES ${arg_HEADER_DIRS}
            HINTS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} REQUIRED)
  if(NOT ${name}_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    target_include_directories(mdmini::${name} INTERFACE ${${name}_INCLUDE_DIR})
  endif()
  foreach(archive IN LISTS arg_ARCHIVES)
    string(MAKE_C_IDENTIFIER "ARCHIVE_${archive}" found)
    string(REGEX REPLACE "([^|]+)\\|?" "lib\\1.a;" files "${archive}")
    find_library(${found} NAMES ${files} HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
    target_link_libraries(mdmini::${name} INTERFACE ${${found}})
  endforeach()
  target_link_libraries(mdmini::${name} INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

mdmini_static_library(hdf5 HEADER hdf5.h HEADER_DIRS hdf5/serial
                      ARCHIVES "hdf5_serial|hdf5" sz aec z)
mdmini_static_library(yaml HEADER yaml-cpp/yaml.h ARCHIVES yaml-cpp)
mdmini_static_library(xxhash HEADER xxhash.h ARCHIVES xxhash)
mdmini_static_library(sha2 HEADER sha2.h ARCHIVES md)
mdmini_static_library(openmp HEADER omp.h ARCHIVES gomp)
target_compile_options(mdmini::openmp INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp>)
