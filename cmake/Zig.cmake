# A toolchain file: clang as zig ships it, with each system's headers and libraries.
#     cmake --toolchain cmake/Zig.cmake -DINGOT_ZIG=FOLDER -DINGOT_TARGET=windows-x86_64 -DINGOT_BUNDLE=ON
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES INGOT_ZIG INGOT_TARGET INGOT_ZIG_TOOLS)
string(REGEX REPLACE ".*-" "" CMAKE_SYSTEM_PROCESSOR ${INGOT_TARGET})
set(INGOT_TOOLCHAIN_LICENCES zig=${INGOT_ZIG}/LICENSE)

if(INGOT_TARGET MATCHES "^linux-")
    set(CMAKE_SYSTEM_NAME Linux)
    set(triple ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.2.28)
elseif(INGOT_TARGET STREQUAL "macos-arm64")
    set(CMAKE_SYSTEM_NAME Darwin)
    set(triple aarch64-macos.11.0)
elseif(INGOT_TARGET STREQUAL "windows-x86_64")
    set(CMAKE_SYSTEM_NAME Windows)
    set(triple x86_64-windows-gnu)
    list(APPEND INGOT_TOOLCHAIN_LICENCES mingw-w64=${INGOT_ZIG}/lib/libc/mingw/COPYING)
else()
    message(FATAL_ERROR "INGOT_TARGET is linux-x86_64, linux-aarch64, macos-arm64 or windows-x86_64")
endif()

# CMake wants each tool to be a program of its own.
set(INGOT_ZIG_TOOLS ${CMAKE_BINARY_DIR}/zig CACHE INTERNAL "")
function(ingot_wrap_zig variable tool)
    set(script ${INGOT_ZIG_TOOLS}/${tool})
    list(JOIN ARGN " " flags)
    file(CONFIGURE OUTPUT ${script} CONTENT "#!/bin/sh\nexec '${INGOT_ZIG}/zig' ${tool} ${flags} \"$@\"\n" @ONLY)
    file(CHMOD ${script} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(${variable} ${script} CACHE FILEPATH "")
endfunction()

# zig builds its runtime anew, for minutes, for each way of optimizing and stripping. CMake's probes must share ours.
ingot_wrap_zig(CMAKE_C_COMPILER cc -target ${triple} -O2 -s)
ingot_wrap_zig(CMAKE_AR ar)
ingot_wrap_zig(CMAKE_RANLIB ranlib)
set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "") # The library is linked with the name that it is installed under.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_C_FLAGS_RELEASE -DNDEBUG CACHE STRING "")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
