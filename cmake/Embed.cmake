# Writes a C file that holds a file's bytes as the array NAME, and their number as NAME_size:
#     cmake -DINPUT=FILE -DOUTPUT=FILE.c -DNAME=NAME -P Embed.cmake
file(READ "${INPUT}" digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE "${OUTPUT}" "#include <stddef.h>
_Alignas(16) const unsigned char ${NAME}[] = {${bytes}};
const size_t ${NAME}_size = sizeof ${NAME};
")
