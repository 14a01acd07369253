# libFuzzer targets, one for each parser. They need clang; tests/fuzz/run builds and runs them.
target_compile_options(ingot_objects PRIVATE -fsanitize=fuzzer-no-link)

# Further arguments are definitions.
function(ingot_add_fuzzer parser source)
    add_executable(fuzz_${parser} ${source})
    target_include_directories(fuzz_${parser} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(fuzz_${parser} PRIVATE PARSER="${parser}" ${ARGN})
    target_compile_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer-no-link)
    target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${parser} PRIVATE ingot_static)
endfunction()

# Each input is written to a file called INPUT_NAME, and copied to one of COPY_FORMAT.
function(ingot_add_container_fuzzer parser input_name copy_format)
    ingot_add_fuzzer(${parser} container.c INPUT_NAME="${input_name}" COPY_FORMAT="${copy_format}")
endfunction()

ingot_add_container_fuzzer(gguf tiny-00001-of-00003.gguf gguf)
ingot_add_container_fuzzer(index input.safetensors.index.json none)
ingot_add_container_fuzzer(pytorch input.pt npz)
ingot_add_container_fuzzer(pickle input.pt safetensors)
foreach(format safetensors npy npz onnx)
    ingot_add_container_fuzzer(${format} input.${format} ${format})
endforeach()
foreach(parser config tokenizer scheme imatrix calibration card adapter keys)
    ingot_add_fuzzer(${parser} folder.c)
endforeach()
foreach(parser layout schema options hub)
    ingot_add_fuzzer(${parser} text.c)
endforeach()
