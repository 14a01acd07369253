# The folders mirror those of src/, each with its own CMakeLists.txt.

# These fork, read control groups, or stand in for functions of the C library.
set(tests_for_linux base_guard base_publish base_staged_file devices_conformance devices_vulkan_failures os_cpus
    tensor_no_memory)

# Builds FOLDER/test_NAME.c as the test FOLDER_NAME. Other arguments are libraries or link options.
# Tests link the static library and see the internal headers.
function(ingot_add_test source)
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test" ${folder} name ${name})
    if(name IN_LIST tests_for_linux AND NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
        return()
    endif()
    add_executable(test_${name} ${source})
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests/c)
    target_compile_definitions(test_${name} PRIVATE TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
    target_link_libraries(test_${name} PRIVATE ${ARGN} ingot_static ingot_cmocka ${INGOT_SYSTEM_LIBRARIES})
    add_test(NAME ${name} COMMAND test_${name})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(list_file IN LISTS folders)
    get_filename_component(folder ${list_file} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
