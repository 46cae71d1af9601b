# What all targets share. The header-only src/physics is on every target's include path.
add_library(mdmini_physics INTERFACE)
target_include_directories(mdmini_physics INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
if(NOT RANDOM123_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  target_include_directories(mdmini_physics SYSTEM INTERFACE ${RANDOM123_INCLUDE_DIR})
endif()
# `precision: fixed` needs each host operation rounded as written.
target_compile_options(mdmini_physics INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off -fno-math-errno>
  $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-ffp-contract=off --expt-relaxed-constexpr>)
# Random123's SSE code brings in <x86intrin.h>, which nvcc 12.0 cannot parse beside CUB.
target_compile_definitions(mdmini_physics INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:R123_USE_SSE=0>)
target_link_options(mdmini_physics INTERFACE -static-libstdc++ -static-libgcc)

function(mdmini_warnings target)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow>
                         $<$<COMPILE_LANGUAGE:CUDA>:-Wno-deprecated-gpu-targets>)
  if(MDMINI_WERROR)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Werror>
                           $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
  endif()
endfunction()

# mdmini_layer(NAME SOURCES file... [PUBLIC lib...] [PRIVATE lib...]) makes the library mdmini_NAME.
function(mdmini_layer name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(mdmini_${name} STATIC ${arg_SOURCES})
  target_link_libraries(mdmini_${name} PUBLIC mdmini_physics ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  mdmini_warnings(mdmini_${name})
  set_property(GLOBAL APPEND PROPERTY MDMINI_LAYERS mdmini_${name})
endfunction()

# Also makes mdmini_NAME_faulty, for tests: the same with the faults of physics/fault_injection.hpp.
function(mdmini_layer_with_faulty_twin name)
  mdmini_layer(${name} ${ARGN})
  mdmini_layer(${name}_faulty ${ARGN})
  target_compile_definitions(mdmini_${name}_faulty PRIVATE MDMINI_FAULT_INJECTION)
  set_target_properties(mdmini_${name}_faulty PROPERTIES
                        EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# Offers the layers made so far to trees that name this one as MDMINI_HOST_TREE. The target
# mdmini_host builds them.
function(mdmini_export_host_layers)
  get_property(layers GLOBAL PROPERTY MDMINI_LAYERS)
  list(FILTER layers EXCLUDE REGEX _faulty)
  add_custom_target(mdmini_host DEPENDS ${layers})
  export(TARGETS ${layers} FILE host_layers.cmake)
  # CMake wants each dependency exported somewhere. The other tree has its own mdmini_physics.
  export(TARGETS mdmini_physics FILE physics.cmake)
endfunction()

# mdmini_executable(NAME backend-library...) links the program with those backends.
function(mdmini_executable name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/src/cli/main.cpp)
  # mdmini_sim calls the backends, so it must precede them on the link line.
  target_link_libraries(${name} PRIVATE mdmini_cli mdmini_sim ${ARGN})
  mdmini_warnings(${name})
endfunction()
