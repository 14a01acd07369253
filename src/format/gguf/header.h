/* A GGUF header in memory: checked for structure, and turned little-endian. */
#ifndef INGOT_FORMAT_GGUF_HEADER_H
#define INGOT_FORMAT_GGUF_HEADER_H

#include <ingot/buffer.h>

enum {
    INGOT_GGUF_PREAMBLE_BYTES = 24, /* Magic, u32 version, u64 tensor count, u64 key count. */
    INGOT_GGUF_MAX_HEADER_BYTES = 1 << 28,
    INGOT_GGUF_MAX_KEYS = 1 << 20
};

typedef struct {
    uint8_t *bytes;      /* The caller frees them. */
    size_t table_offset; /* Where the keys end and the tensor table starts. */
    size_t size;         /* Where that ends, before any padding. */
    uint64_t tensor_count, key_count;
    bool big_endian; /* As the file is. */
} ingot_gguf_header;

/* After this, every length and count in the header is known to fit, and every value type to exist. */
ingot_status ingot_gguf_header_load(const ingot_buffer *file, ingot_gguf_header *out, ingot_error *err);

#endif
