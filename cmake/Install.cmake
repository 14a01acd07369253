# What `cmake --install` gives: the command with its man page and completions, both libraries, the headers, a CMake
# package and a pkg-config file.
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

# The command prints these itself, so a build for another machine has none.
function(ingot_install_output_of words name destination)
    set(file ${PROJECT_BINARY_DIR}/share/${name})
    add_custom_command(TARGET ingot_command POST_BUILD COMMAND ingot_command ${words} > ${file})
    install(FILES ${file} DESTINATION ${destination})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
    ingot_install_output_of("help;--man" ingot.1 ${CMAKE_INSTALL_MANDIR}/man1)
    ingot_install_output_of("completion;bash" ingot ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
    ingot_install_output_of("completion;zsh" _ingot ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
    ingot_install_output_of("completion;fish" ingot.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()
