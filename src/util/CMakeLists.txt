mdmini_layer(fmt SOURCES ${PROJECT_SOURCE_DIR}/cmake/fmt.cpp)
target_include_directories(mdmini_fmt SYSTEM PUBLIC
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)

mdmini_layer(util
  SOURCES document.cpp file.cpp host.cpp html.cpp json.cpp junit.cpp plot.cpp process.cpp
  PUBLIC mdmini_fmt nlohmann_json::nlohmann_json Threads::Threads)
target_compile_options(mdmini_util PRIVATE -O1)
