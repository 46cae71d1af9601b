mdmini_layer(perf
  SOURCES compare/cause.cpp compare/compare.cpp compare/executables.cpp compare/output.cpp
          compare/sample.cpp compare/statistics.cpp doctor/doctor.cpp matrix/baseline.cpp
          matrix/build.cpp matrix/json.cpp matrix/output.cpp matrix/run.cpp matrix/toolchain.cpp
          probe/probe.cpp
  PUBLIC mdmini_config mdmini_diagnosis mdmini_sim
  PRIVATE Boost::boost mdmini::sha2)
mdmini_layer(bench
  SOURCES bench/describe.cpp bench/disclosure.cpp bench/fleet.cpp bench/replicas.cpp
          bench/result.cpp bench/result_validator.cpp bench/runner.cpp bench/suite.cpp
          bench/timing.cpp bench/verify.cpp report/checks.cpp report/matrix.cpp report/offers.cpp
          report/report.cpp report/run.cpp report/summary_plots.cpp
  PUBLIC mdmini_perf
  PRIVATE mdmini::sha2)
# Nothing here has to be fast, and it builds in half the time this way.
target_compile_options(mdmini_perf PRIVATE -Og)
target_compile_options(mdmini_bench PRIVATE -Og)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
file(GLOB suite CONFIGURE_DEPENDS bench/suite/*)
mdmini_embed(mdmini_bench FUNCTION mdmini::perf::bench::get_suite_files FILES ${suite})
