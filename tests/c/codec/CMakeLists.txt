add_library(codec_harness OBJECT harness.c)
target_include_directories(codec_harness PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ..)
target_compile_definitions(codec_harness PRIVATE TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
target_link_libraries(codec_harness PRIVATE ingot_cmocka)
set(harness codec_harness)

# The AVX-512 kernels once more, through SIMDe, for CPUs that cannot run them. Instrumenting SIMDe for a sanitizer takes
# longer than all the rest of the build, and the other sets check the same source.
if(avx512 IN_LIST INGOT_ISAS AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    ingot_add_kernels(emulated -DINGOT_SIMD_AVX512 -DINGOT_COMPACT_KERNELS -O1 -mavx2 -mfma -mf16c -Wno-psabi
        -fno-sanitize=all "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/avx512_shim.h")
    list(APPEND harness ingot_kernels_emulated)
endif()

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS sources)
    ingot_add_test(${source} ${harness})
endforeach()

get_directory_property(targets BUILDSYSTEM_TARGETS)
add_custom_target(codec_tests DEPENDS ${targets})
