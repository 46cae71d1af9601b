mdmini_test(record SOURCES averages_test.cpp thermo_log_test.cpp LINK mdmini_record)
