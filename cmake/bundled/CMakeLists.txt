# The dependencies, compiled from pinned sources into ingot's own libraries, which do not export them.
set(INGOT_DOWNLOADS ${PROJECT_BINARY_DIR}/downloads CACHE PATH "Where the sources of dependencies are kept")
set(here ${CMAKE_CURRENT_BINARY_DIR})

# Unpacks a file of Debian's archive into this folder. One that is in INGOT_DOWNLOADS already is not fetched again.
# The SHA-1 is only its name among Debian's snapshots, which keep what the archive drops.
function(unpack path sha1 sha256)
    get_filename_component(name ${path} NAME)
    set(file ${INGOT_DOWNLOADS}/${name})
    foreach(url http://deb.debian.org/debian/pool/main/${path} https://snapshot.debian.org/file/${sha1} none)
        if(EXISTS ${file})
            file(SHA256 ${file} found)
        endif()
        if(found STREQUAL sha256)
            break()
        elseif(url STREQUAL none)
            message(FATAL_ERROR "Cannot download ${name} with the SHA-256 ${sha256}. Put it in ${INGOT_DOWNLOADS}.")
        endif()
        message(STATUS "Downloading ${url}")
        file(DOWNLOAD ${url} ${file} INACTIVITY_TIMEOUT 60 STATUS ignored)
    endforeach()
    file(ARCHIVE_EXTRACT INPUT ${file} DESTINATION ${here})
endfunction()

set(yajl ${here}/yajl-2.1.0)
set(pcre2 ${here}/pcre2-10.46)
set(zlib ${here}/zlib-1.3.1)

# The last file that is made shows that all went well.
if(NOT EXISTS ${pcre2}/src/pcre2.h OR NOT EXISTS ${yajl} OR NOT EXISTS ${zlib})
    unpack(y/yajl/yajl_2.1.0.orig.tar.gz 29ce2b9695ae93e1b0b349a22cea8067f25a9025
        3fb73364a5a30efe615046d07e6db9d09fd2b41c763c5f7d3bfb121cd5c5ac5a)
    unpack(y/yajl/yajl_2.1.0-3+deb12u2.debian.tar.xz 787d03daca1b3e7c8ffe0e0f4effd57798ed0768
        31ebb5b6e0b76908d9631ce9c94ba1d7a34bbba05ea9ed42ee72422e141cbe48)
    unpack(p/pcre2/pcre2_10.46.orig.tar.gz 6858f0eb287c8285f53a038c8a95dc43ba51c653
        8d28d7f2c3b970c3a4bf3776bcbb5adfc923183ce74bc8df1ebaad8c1985bd07)
    unpack(z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz 3b19b81105d3436095134a648c521b678905eaac
        60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb)

    # yajl has had no release since these faults were found.
    find_program(INGOT_PATCH patch REQUIRED)
    foreach(fault CVE-2017-16516 CVE-2022-24795)
        execute_process(COMMAND ${INGOT_PATCH} -s -p1 -i ${here}/debian/patches/${fault}.patch
            WORKING_DIRECTORY ${yajl} COMMAND_ERROR_IS_FATAL ANY)
    endforeach()
    file(READ ${yajl}/src/api/yajl_common.h text)
    string(REPLACE "\"default\"" "\"hidden\"" text "${text}")
    file(WRITE ${yajl}/src/api/yajl_common.h "${text}")
    file(COPY ${yajl}/src/api/ DESTINATION ${yajl}/include/yajl)

    file(RENAME ${pcre2}/src/pcre2_chartables.c.dist ${pcre2}/src/pcre2_chartables.c)
    file(RENAME ${pcre2}/src/config.h.generic ${pcre2}/src/config.h)
    file(RENAME ${pcre2}/src/pcre2.h.generic ${pcre2}/src/pcre2.h)
endif()

target_include_directories(ingot_dependencies SYSTEM INTERFACE ${yajl}/include ${pcre2}/src ${zlib})
target_compile_definitions(ingot_dependencies INTERFACE PCRE2_STATIC)

set(yajl_sources yajl yajl_alloc yajl_buf yajl_encode yajl_lex yajl_parser)
set(pcre2_sources auto_possess chartables chkdint compile compile_class context error extuni find_bracket match
    match_data newline ord2utf pattern_info script_run string_utils study substitute substring tables ucd valid_utf
    xclass)
set(zlib_sources adler32 crc32 deflate inffast inflate inftrees trees zutil)
list(TRANSFORM yajl_sources REPLACE ".+" ${yajl}/src/\\0.c)
list(TRANSFORM pcre2_sources REPLACE ".+" ${pcre2}/src/pcre2_\\0.c)
list(TRANSFORM zlib_sources REPLACE ".+" ${zlib}/\\0.c)

set_property(DIRECTORY PROPERTY COMPILE_OPTIONS -w)
add_library(ingot_bundled OBJECT ${yajl_sources} ${pcre2_sources} ${zlib_sources})
target_link_libraries(ingot_bundled PRIVATE ingot_dependencies)
set_source_files_properties(${pcre2_sources} PROPERTIES
    COMPILE_DEFINITIONS "HAVE_CONFIG_H;HAVE_MEMMOVE;PCRE2_CODE_UNIT_WIDTH=8;SUPPORT_UNICODE")
set(INGOT_DEPENDENCY_OBJECTS $<TARGET_OBJECTS:ingot_bundled> PARENT_SCOPE)

set(licences ${PROJECT_BINARY_DIR}/licenses)
configure_file(${yajl}/COPYING ${licences}/yajl.txt COPYONLY)
configure_file(${pcre2}/LICENCE.md ${licences}/pcre2.txt COPYONLY)
configure_file(${zlib}/LICENSE ${licences}/zlib.txt COPYONLY)
foreach(file IN LISTS INGOT_TOOLCHAIN_LICENCES)
    string(REGEX MATCH "([^=]+)=(.+)" ignored ${file})
    configure_file(${CMAKE_MATCH_2} ${licences}/${CMAKE_MATCH_1}.txt COPYONLY)
endforeach()
install(DIRECTORY ${licences} TYPE DOC)
if(SKBUILD)
    install(DIRECTORY ${licences} DESTINATION ingot COMPONENT python)
endif()

if(INGOT_BUILD_TESTS)
    set(cmocka ${here}/cmocka-1.1.7)
    if(NOT EXISTS ${cmocka})
        unpack(c/cmocka/cmocka_1.1.7.orig.tar.xz 04cf44545a22e7182803a092a30af5c1a42c31bc
            810570eb0b8d64804331f82b29ff47c790ce9cd6b163e98d47a4807047ecad82)
    endif()
    add_library(ingot_cmocka STATIC ${cmocka}/src/cmocka.c)
    target_include_directories(ingot_cmocka SYSTEM PUBLIC ${cmocka}/include)
    target_compile_definitions(ingot_cmocka PUBLIC CMOCKA_STATIC
        PRIVATE HAVE_GCC_THREAD_LOCAL_STORAGE HAVE_INTTYPES_H HAVE_SIGNAL_H HAVE_STRINGS_H HAVE_SNPRINTF HAVE_VSNPRINTF)
endif()
