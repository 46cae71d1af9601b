# It calls the backends without linking them, so that a test can link other builds of them.
mdmini_layer(sim
  SOURCES device.cpp fingerprint.cpp lattice.cpp output_pipeline.cpp pore.cpp precision.cpp prepare.cpp recorded_run.cpp simulation.cpp
          start.cpp variation.cpp velocities.cpp shared_tuning.cpp sweep.cpp sweep_directory.cpp
  PUBLIC mdmini_config mdmini_record
  PRIVATE mdmini::openmp mdmini::xxhash)
set_source_files_properties(device.cpp recorded_run.cpp shared_tuning.cpp sweep.cpp sweep_directory.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
