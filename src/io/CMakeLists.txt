# The parsers that need no HDF5, which the tests also build with sanitizers.
set(parsers gsd/gsd.cpp gsd/reader.cpp readers.cpp text/lammps_data.cpp text/lammps_dump.cpp
            text/text.cpp text/xyz.cpp)

mdmini_layer(io
  SOURCES ${parsers} convert.cpp files.cpp writers.cpp gsd/writer.cpp text/writer.cpp
          h5md/checkpoint.cpp h5md/field.cpp
          h5md/hdf5.cpp h5md/isolation.cpp h5md/ordered_file.cpp h5md/reader.cpp h5md/writer.cpp
  PUBLIC mdmini_model
  PRIVATE mdmini::hdf5 mdmini::xxhash mdmini::openmp)  # mdmini::hdf5 includes zlib
target_compile_definitions(mdmini_io PRIVATE MDMINI_VERSION="${PROJECT_VERSION}")
target_compile_options(mdmini_io PRIVATE $<$<CONFIG:Release>:-O2>)
list(TRANSFORM parsers PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set_target_properties(mdmini_io PROPERTIES MDMINI_PARSERS "${parsers}")

add_executable(read_files EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/perf/scripts/read_files.cpp)
target_link_libraries(read_files PRIVATE mdmini_io)
mdmini_warnings(read_files)
