mdmini_layer(model
  SOURCES cells.cpp config.cpp reduced_system.cpp state.cpp units.cpp
  PUBLIC mdmini_util
  PRIVATE mdmini::xxhash)
