/* What a container implements. Each has a folder here, and a row in container.c. */
#ifndef INGOT_FORMAT_CONTAINER_H
#define INGOT_FORMAT_CONTAINER_H

#include "format/output.h"

/* How much of a file's start is shown to `recognises`. */
enum { INGOT_HEAD_BYTES = 256 };

/* A file with other metadata: a new header, zeros up to `new_start`, and then the old file from `old_start` on. */
typedef struct {
    ingot_bytes header;
    uint64_t old_start, new_start;
} ingot_rewrite;

typedef struct ingot_container {
    const char *name;
    const char *extension;

    /* `head` is INGOT_HEAD_BYTES long, with zeros past the file's `size`. */
    bool (*recognises)(const uint8_t *head, uint64_t size);
    /* Reads one file's header into an empty model. The caller adds the file's name to an error. */
    ingot_status (*read)(const ingot_input *input, ingot_model *model, ingot_error *err);
    /* NULL, or for an input of such a model that has checksums which reading its tensors does not check: fills an empty
     * model with tensors of bytes, reading which does. */
    ingot_status (*list_checksummed)(const ingot_input *input, ingot_model *model, ingot_error *err);

    /* A container that is only read has none of the rest. */
    bool (*holds)(ingot_dtype dtype);
    bool packs_whole_bytes; /* A packed tensor cannot end inside a byte. */
    /* Adds the output's files, with their framing, and places every tensor. It reads no weights. */
    ingot_status (*lay_out)(ingot_output *output, ingot_error *err);
    /* NULL, or adds the framing that needs the tensors' CRC-32, within the sizes already given. */
    ingot_status (*finish)(ingot_output *output, ingot_error *err);

    /* NULL if it has no shards. Otherwise upper bounds on the bytes that a part takes beyond its tensors' data: once,
     * and for each tensor. They give 0 if memory runs out. */
    uint64_t (*part_overhead)(const ingot_output *output, bool is_first);
    uint64_t (*tensor_overhead)(const ingot_output *output, const ingot_tensor_info *info);

    /* NULL if its metadata cannot be edited. The first refuses a key that may not change, or a value, unless that is
     * NULL, that the container cannot hold. The second is for a file that `read` has accepted; the caller frees the
     * header whatever the result. */
    ingot_status (*check_change)(const char *key, const ingot_value *value, ingot_error *err);
    ingot_status (*rewrite)(const ingot_buffer *file, const ingot_metadata *metadata, ingot_rewrite *out,
                            ingot_error *err);
} ingot_container;

/* These give NULL if there is none. The second finds only those that can be written. */
const ingot_container *ingot_container_for_content(const uint8_t *head, uint64_t size);
const ingot_container *ingot_container_for_extension(const char *path);

/* ".gguf, .safetensors or ...": those that can be written, for messages. */
void ingot_container_list_extensions(char *text, size_t size);

#endif
