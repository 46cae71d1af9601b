# mdmini_embed(TARGET FUNCTION namespace::name FILES file... [DEPENDS target-or-file...]) adds to
# TARGET a source that defines
#
#   const std::map<std::string_view, std::string_view>& name();
#
# which gives the bytes of each file by its name without the directory. Declare the function where it
# is used. The files are read during the build, so they may be made by it.

if(CMAKE_SCRIPT_MODE_FILE)
  set(entries "")
  foreach(file IN LISTS FILES)
    cmake_path(GET file FILENAME name)
    file(SIZE "${file}" size)
    file(READ "${file}" hex HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" bytes "${hex}")
    string(APPEND entries "      {\"${name}\", {\"${bytes}\", ${size}}},\n")
  endforeach()
  string(REGEX MATCH "(.+)::(.+)" ignored "${FUNCTION}")
  file(WRITE "${OUTPUT}" "// Written by cmake/Embed.cmake.
#include <map>
#include <string_view>

namespace ${CMAKE_MATCH_1} {
const std::map<std::string_view, std::string_view>& ${CMAKE_MATCH_2}() {
  static const std::map<std::string_view, std::string_view> files{
${entries}  };
  return files;
}
}
")
  return()
endif()

include_guard(GLOBAL)

function(mdmini_embed target)
  cmake_parse_arguments(arg "" "FUNCTION" "FILES;DEPENDS" ${ARGN})
  string(MAKE_C_IDENTIFIER "${target}_${arg_FUNCTION}" stem)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-DOUTPUT=${output}" "-DFUNCTION=${arg_FUNCTION}"
            "-DFILES=${arg_FILES}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${arg_FILES} ${arg_DEPENDS} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Embedding files as ${arg_FUNCTION}"
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
