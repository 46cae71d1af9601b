include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

mdmini_layer(config
  SOURCES load.cpp matrix.cpp override.cpp schema.cpp section.cpp suggestions.cpp tree.cpp value.cpp
  PUBLIC mdmini_model
  PRIVATE mdmini::yaml)

file(GLOB configs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/*.yaml)
mdmini_embed(mdmini_config FUNCTION mdmini::get_builtin_configs FILES ${configs})
target_compile_options(mdmini_config PRIVATE -Og)
