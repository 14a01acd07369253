# libFuzzer targets, one for each parser. They need clang; tests/fuzz/run builds and runs them.
target_compile_options(ingot_objects PRIVATE -fsanitize=fuzzer-no-link)

# FORMAT is the container that the parser belongs to. Each input is written to a file called INPUT_NAME.
function(ingot_add_fuzzer parser format input_name)
    add_executable(fuzz_${parser} fuzz.c)
    target_include_directories(fuzz_${parser} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(fuzz_${parser} PRIVATE FORMAT="${format}" INPUT_NAME="${input_name}")
    target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${parser} PRIVATE ingot_static)
endfunction()

ingot_add_fuzzer(gguf gguf tiny-00001-of-00003.gguf)
ingot_add_fuzzer(safetensors safetensors input.safetensors)
ingot_add_fuzzer(index none input.safetensors.index.json)
ingot_add_fuzzer(npy npy input.npy)
ingot_add_fuzzer(npz npz input.npz)
ingot_add_fuzzer(onnx onnx input.onnx)
