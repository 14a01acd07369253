# What `cmake --install` gives: the command, both libraries, the headers, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)

install(TARGETS ingot_shared ingot_static EXPORT ingotTargets)
install(TARGETS ingot_command)
install(DIRECTORY include/ingot TYPE INCLUDE)
install(EXPORT ingotTargets NAMESPACE ingot:: DESTINATION ${package_dir})

write_basic_package_version_file(ingotConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ingotConfig.cmake ${PROJECT_BINARY_DIR}/ingotConfigVersion.cmake DESTINATION ${package_dir})

# Paths are relative to the file itself, so that `--prefix` at install time works.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ingot.pc.in ingot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
