mdmini_layer(oracle SOURCES oracle/oracle.cpp PUBLIC mdmini_model PRIVATE mdmini::openmp)

mdmini_layer(validate
  SOURCES checks/cases.cpp checks/forces.cpp checks/lists.cpp checks/physics.cpp checks/stages.cpp
          checks/trajectories.cpp harness/check.cpp harness/report.cpp harness/runner.cpp
          harness/saved_case.cpp harness/suite.cpp harness/test_system.cpp references/references.cpp
  PUBLIC mdmini_config mdmini_oracle mdmini_sim
  PRIVATE mdmini::openmp)
# Only the brute-force loops need to be fast, and the rest builds in half the time this way.
target_compile_options(mdmini_validate PRIVATE -O1)
set_source_files_properties(checks/lists.cpp PROPERTIES COMPILE_OPTIONS -O3)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
file(GLOB references CONFIGURE_DEPENDS references/*.bin references/*.json)
mdmini_embed(mdmini_validate FUNCTION mdmini::validate::get_reference_files FILES ${references})
