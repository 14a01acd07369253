# The files of src/codec/formats are compiled once per instruction set. The flags match src/os/features.c.
file(GLOB INGOT_KERNEL_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/codec/formats/*.c)

set(INGOT_ISAS portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND INGOT_ISAS avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND INGOT_ISAS neon)
endif()
set(INGOT_FLAGS_portable -DINGOT_COMPACT_KERNELS)
set(INGOT_FLAGS_neon -DINGOT_SIMD_NEON)
if(APPLE)
    list(APPEND INGOT_FLAGS_neon -Wno-pass-failed) # Tuning for these CPUs, clang declines to unroll a loop of unpacker.c.
endif()
set(INGOT_FLAGS_avx2 -DINGOT_SIMD_AVX2 -mavx2 -mfma -mf16c)
set(INGOT_FLAGS_avx512 -DINGOT_SIMD_AVX512 -mavx2 -mfma -mf16c
    -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mavx512vbmi)

# Makes the object library ingot_kernels_SUFFIX, which defines ingot_codecs_SUFFIX. Other arguments are flags.
function(ingot_add_kernels suffix)
    add_library(ingot_kernels_${suffix} OBJECT ${INGOT_KERNEL_SOURCES})
    target_include_directories(ingot_kernels_${suffix} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(ingot_kernels_${suffix} PRIVATE INGOT_KERNEL_SUFFIX=${suffix})
    # -O2 in every build type: stages are passed as function pointers, and rely on being inlined.
    target_compile_options(ingot_kernels_${suffix} PRIVATE -O2 ${ARGN})
    if(INGOT_SANITIZE)
        target_compile_definitions(ingot_kernels_${suffix} PRIVATE INGOT_COMPACT_KERNELS)
    endif()
endfunction()
