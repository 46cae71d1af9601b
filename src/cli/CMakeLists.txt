mdmini_layer(cli
  SOURCES bench.cpp command.cpp compare.cpp console.cpp convert.cpp doctor.cpp matrix.cpp
          probe.cpp report.cpp report_directory.cpp run.cpp stop.cpp sweep.cpp validate.cpp verify.cpp
  PUBLIC mdmini_model
  PRIVATE mdmini_bench mdmini_validate CLI11::CLI11)
# No hot code: -Og more than halves the compile time.
target_compile_options(mdmini_cli PRIVATE -Og)
