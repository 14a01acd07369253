# Keeps in `library_sources` the backends whose tools are found, and adds their device code. No driver is linked.
# Sets INGOT_HAS_VULKAN and INGOT_HAS_CUDA.
option(INGOT_VULKAN "Build the Vulkan backend, if its headers and glslang are found" ON)
option(INGOT_CUDA "Build the CUDA backend, if nvcc is found" ON)
set(INGOT_CUDA_ARCH all-major CACHE STRING "nvcc's -arch. The default is machine code for every family of GPU, and PTX")

set(backend_dir ${PROJECT_SOURCE_DIR}/src/storage/backend)

# Adds the sources of a backend's folder, and the built file `code` as the C array `array`.
function(ingot_add_backend folder include_dir code array)
    file(GLOB sources CONFIGURE_DEPENDS ${backend_dir}/${folder}/*.c)
    if(NOT include_dir IN_LIST CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
        set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-idirafter;${include_dir}")
    endif()
    set(embed ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
    add_custom_command(OUTPUT ${code}.c DEPENDS ${code} ${embed} VERBATIM
        COMMAND ${CMAKE_COMMAND} -DINPUT=${code} -DOUTPUT=${code}.c -DNAME=${array} -P ${embed})
    string(TOUPPER INGOT_HAS_${folder} flag)
    set_property(SOURCE ${backend_dir}/backends.c APPEND PROPERTY COMPILE_DEFINITIONS ${flag})
    set(${flag} ON PARENT_SCOPE)
    set(library_sources ${library_sources} ${sources} ${code}.c PARENT_SCOPE)
endfunction()

function(ingot_find_cuda)
    find_program(INGOT_NVCC nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
    if(NOT INGOT_NVCC)
        return()
    endif()
    file(REAL_PATH ${INGOT_NVCC} nvcc)
    get_filename_component(bin ${nvcc} DIRECTORY)
    find_path(INGOT_CUDA_INCLUDE cuda.h HINTS ${bin}/../include ${bin}/../targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
    # nvcc needs a C++ compiler of a version that it knows. Without one the rest of ingot must still build.
    if(INGOT_CUDA_INCLUDE AND NOT INGOT_NVCC_WORKS)
        execute_process(COMMAND ${INGOT_NVCC} -ptx -x cu /dev/null -o nvcc_probe.ptx
            WORKING_DIRECTORY ${PROJECT_BINARY_DIR} RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE complaint)
        if(failed)
            message(WARNING "Building without CUDA, since ${INGOT_NVCC} does not work: ${complaint}")
        else()
            set(INGOT_NVCC_WORKS ON CACHE INTERNAL "")
        endif()
    endif()
endfunction()

list(FILTER library_sources EXCLUDE REGEX "/src/storage/backend/(vulkan|cuda)/")
set(INGOT_HAS_VULKAN OFF)
set(INGOT_HAS_CUDA OFF)

if(INGOT_VULKAN)
    find_path(INGOT_VULKAN_INCLUDE vulkan/vulkan_core.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
    find_program(INGOT_GLSLANG NAMES glslang glslangValidator HINTS ENV VULKAN_SDK PATH_SUFFIXES bin)
    if(INGOT_VULKAN_INCLUDE AND INGOT_GLSLANG)
        set(shader ${PROJECT_BINARY_DIR}/vulkan_decode.spv)
        add_custom_command(OUTPUT ${shader} DEPENDS ${backend_dir}/vulkan/decode.comp VERBATIM
            COMMAND ${INGOT_GLSLANG} --quiet --target-env vulkan1.1 -o ${shader} ${backend_dir}/vulkan/decode.comp)
        ingot_add_backend(vulkan ${INGOT_VULKAN_INCLUDE} ${shader} ingot_vulkan_shader)
    endif()
endif()

if(INGOT_CUDA AND NOT CMAKE_CROSSCOMPILING)
    ingot_find_cuda()
    if(INGOT_NVCC AND INGOT_NVCC_WORKS)
        set(kernels ${PROJECT_BINARY_DIR}/cuda_decode.fatbin)
        file(GLOB formulas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/codec/scalar/*.h)
        add_custom_command(OUTPUT ${kernels} VERBATIM
            DEPENDS ${backend_dir}/cuda/decode.cu ${backend_dir}/cuda/kernels.h ${formulas}
                ${PROJECT_SOURCE_DIR}/src/dtype/table.h
            COMMAND ${INGOT_NVCC} -fatbin -arch=${INGOT_CUDA_ARCH} -std=c++17 --fmad=false --ftz=false
                -Xfatbin -compress-all -I${PROJECT_SOURCE_DIR}/src -o ${kernels} ${backend_dir}/cuda/decode.cu)
        ingot_add_backend(cuda ${INGOT_CUDA_INCLUDE} ${kernels} ingot_cuda_kernels)
    endif()
endif()
message(STATUS "Device backends: Vulkan ${INGOT_HAS_VULKAN}, CUDA ${INGOT_HAS_CUDA}")
