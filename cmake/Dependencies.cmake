# yajl, PCRE2 and zlib. The target ingot_dependencies has their headers. A library is then made with
# INGOT_DEPENDENCY_OBJECTS, and linked to INGOT_DEPENDENCY_LIBRARIES.
add_library(ingot_dependencies INTERFACE)

if(INGOT_BUNDLE)
    add_subdirectory(cmake/bundled)
    return()
endif()

# Not by pkg-config: Windows seldom has it, and yajl's own file for it names the wrong folder.
function(ingot_find_dependency name header)
    find_path(INGOT_${name}_INCLUDE ${header} REQUIRED)
    find_library(INGOT_${name}_LIBRARY NAMES ${ARGN} REQUIRED)
    target_include_directories(ingot_dependencies SYSTEM INTERFACE ${INGOT_${name}_INCLUDE})
    set(INGOT_DEPENDENCY_LIBRARIES ${INGOT_DEPENDENCY_LIBRARIES} ${INGOT_${name}_LIBRARY} PARENT_SCOPE)
endfunction()

ingot_find_dependency(YAJL yajl/yajl_parse.h yajl yajl_s)
ingot_find_dependency(PCRE2 pcre2.h pcre2-8 pcre2-8-static)
ingot_find_dependency(ZLIB zlib.h z zlib zs zlibstatic)
set(INGOT_PC_PACKAGES "yajl libpcre2-8 zlib")
if(WIN32)
    target_compile_definitions(ingot_dependencies INTERFACE PCRE2_STATIC) # Such calls reach a DLL too.
endif()

if(INGOT_BUILD_TESTS)
    find_path(INGOT_CMOCKA_INCLUDE cmocka.h REQUIRED)
    find_library(INGOT_CMOCKA_LIBRARY NAMES cmocka cmocka-static REQUIRED)
    add_library(ingot_cmocka INTERFACE)
    target_include_directories(ingot_cmocka SYSTEM INTERFACE ${INGOT_CMOCKA_INCLUDE})
    target_link_libraries(ingot_cmocka INTERFACE ${INGOT_CMOCKA_LIBRARY})
endif()
