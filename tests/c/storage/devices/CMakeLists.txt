ingot_add_test(test_conformance.c)

if(INGOT_HAS_VULKAN AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    ingot_add_test(test_vulkan_failures.c)
    if(NOT INGOT_VULKAN_INCLUDE IN_LIST CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
        target_include_directories(test_devices_vulkan_failures SYSTEM PRIVATE ${INGOT_VULKAN_INCLUDE})
    endif()
endif()

if(INGOT_HAS_CUDA)
    # A stand-in for libcuda.so.1, in a folder of its own so that only the tests that ask for it find it.
    set(mock_dir ${CMAKE_CURRENT_BINARY_DIR}/mock)
    add_library(mock_cuda SHARED mock_cuda.c)
    set_target_properties(mock_cuda PROPERTIES
        OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${mock_dir} C_VISIBILITY_PRESET default)
    target_include_directories(mock_cuda PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_include_directories(mock_cuda SYSTEM PRIVATE ${INGOT_CUDA_INCLUDE})
    target_link_libraries(mock_cuda PRIVATE Threads::Threads)

    ingot_add_test(test_cuda_failures.c mock_cuda)
    add_dependencies(test_devices_conformance mock_cuda)
    add_test(NAME devices_conformance_on_mock_cuda COMMAND test_devices_conformance cuda)
    set_tests_properties(devices_conformance_on_mock_cuda PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${mock_dir})
endif()
