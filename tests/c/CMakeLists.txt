# The folders mirror those of src/, each with its own CMakeLists.txt.

# The tests that a system cannot have, and why. They show as skipped.
if(WIN32)
    set(lacks_base_guard "Windows cannot fork")
elseif(APPLE)
    set(lacks_base_publish "it stands in for Linux's linkat")
    set(lacks_tensor_no_memory "Apple's linker cannot wrap malloc")
endif()
if(WIN32 OR APPLE)
    set(lacks_os_cpus "only Linux has control groups")
endif()

# Builds FOLDER/test_NAME.c as the test FOLDER_NAME. Other arguments are libraries or link options.
# Tests link the static library and see the internal headers.
function(ingot_add_test source)
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test" ${folder} name ${name})
    if(lacks_${name})
        add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${lacks_${name}}")
        set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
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
