mdmini_test(config SOURCES errors_test.cpp protocol_test.cpp released_test.cpp values_test.cpp LINK mdmini_config)
