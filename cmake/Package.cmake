# What `cmake --install` installs, and CPack packs.
install(TARGETS mdmini)
install(DIRECTORY configs inputs DESTINATION ${CMAKE_INSTALL_DATADIR}/mdmini)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE TYPE DOC)
install(FILES src/cli/completion.bash RENAME mdmini
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

# The licences of what is linked in, where Debian and Ubuntu keep them.
foreach(package libhdf5-dev libaec-dev zlib1g-dev libyaml-cpp-dev libcli11-dev libfmt-dev
                nlohmann-json3-dev librandom123-dev libxxhash-dev libmd-dev libboost-dev
                libhwy-dev)
  install(FILES /usr/share/doc/${package}/copyright RENAME ${package}.txt
          DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences OPTIONAL)
endforeach()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME mdmini-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_STRIP_FILES ON)
include(CPack)
