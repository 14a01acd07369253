# ingot-llama: the command again, linked with llama.cpp and with this folder in place of the file that starts it.
set(INGOT_LLAMA_CPP "" CACHE PATH "Where llama.cpp is installed, for `ingot evaluate` and `ingot calibrate --text`")

if(WIN32 OR ((CMAKE_CROSSCOMPILING OR INGOT_BUNDLE) AND NOT INGOT_LLAMA_CPP))
    return() # It uses POSIX, and runs only where llama.cpp stays at the same place.
endif()

set(only_there)
if(INGOT_LLAMA_CPP)
    set(only_there PATHS ${INGOT_LLAMA_CPP} NO_DEFAULT_PATH)
endif()
# Nothing is cached, so that another prefix takes effect.
set(libraries)
foreach(name llama ggml ggml-base)
    find_library(found_library ${name} ${only_there} PATH_SUFFIXES lib lib64)
    list(APPEND libraries ${found_library})
    unset(found_library CACHE)
endforeach()
find_path(found_headers llama.h ${only_there} PATH_SUFFIXES include)
set(headers ${found_headers})
unset(found_headers CACHE)

if("${libraries};${headers}" MATCHES "-NOTFOUND")
    if(INGOT_LLAMA_CPP)
        message(FATAL_ERROR "INGOT_LLAMA_CPP=${INGOT_LLAMA_CPP} lacks llama.h, or the libraries llama, ggml and ggml-base")
    endif()
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER command_sources EXCLUDE REGEX "/cli/companion\\.c$")
add_executable(ingot_companion ${sources} ${command_sources})
set_target_properties(ingot_companion PROPERTIES
    OUTPUT_NAME ingot-llama RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(ingot_companion PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/cli)
target_include_directories(ingot_companion SYSTEM PRIVATE ${headers})
target_link_libraries(ingot_companion PRIVATE ingot_static ${libraries} m)
# Later releases of llama.cpp deprecate calls that have no replacement in earlier ones.
target_compile_options(ingot_companion PRIVATE -Wno-missing-field-initializers -Wno-deprecated-declarations)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # It may bring a newer C++ library than the system's, which only the loader finds.
    target_link_options(ingot_companion PRIVATE LINKER:--allow-shlib-undefined)
endif()

list(GET libraries 0 llama_library)
get_filename_component(library_folder ${llama_library} DIRECTORY)
set_target_properties(ingot_companion PROPERTIES INSTALL_RPATH ${library_folder} BUILD_WITH_INSTALL_RPATH ON)
file(STRINGS ${headers}/llama.h load_mode REGEX "enum llama_load_mode")
target_compile_definitions(ingot_companion PRIVATE
    LLAMA_LIBRARY_FOLDER="${library_folder}" $<$<BOOL:${load_mode}>:LLAMA_HAS_LOAD_MODE>)

# Whatever builds the command builds this, which is where the command and the Python package look for it.
add_dependencies(ingot_command ingot_companion)
if(SKBUILD)
    install(TARGETS ingot_companion DESTINATION ingot/bin COMPONENT python)
elseif(INGOT_PYTHON)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/ingot/bin)
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/ingot-llama ${PROJECT_BINARY_DIR}/python/ingot/bin/ingot-llama SYMBOLIC)
endif()
install(TARGETS ingot_companion)
