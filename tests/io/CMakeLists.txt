mdmini_test(io
  SOURCES checkpoint_test.cpp corruption_test.cpp crash_test.cpp dialects_test.cpp readers_test.cpp
          reference_test.cpp trajectory_test.cpp versions_test.cpp
  LINK mdmini_io mdmini::hdf5)
target_link_options(test_io PRIVATE LINKER:--wrap=pwrite,--wrap=ftruncate)

get_target_property(parsers mdmini_io MDMINI_PARSERS)
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
mdmini_test(io_fuzz SOURCES fuzz_test.cpp ${parsers} LINK mdmini_fmt)
target_compile_options(test_io_fuzz PRIVATE ${sanitizers} -D_GLIBCXX_ASSERTIONS)
target_link_options(test_io_fuzz PRIVATE ${sanitizers} -static-libasan -static-libubsan)
