# Each file is one program, built here as example_NAME.
file(GLOB example_sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS example_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE ingot::ingot_static m)
endforeach()
