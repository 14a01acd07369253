/* What a conversion writes: tensors with their places, and the framing around them. Start from zero. */
#ifndef INGOT_FORMAT_OUTPUT_H
#define INGOT_FORMAT_OUTPUT_H

#include <ingot/codec.h>

#include "format/model.h"
#include "tensor/feedback.h"

/* In every part of a set that may be written by several processes: the hash of their plan. */
#define INGOT_PLAN_KEY "ingot.plan"

typedef struct {
    ingot_tensor_info info;    /* The name is owned, and the shape borrowed. */
    const ingot_entry *origin; /* In the model that is being written. */
    ingot_tensor *values;      /* Retained: the origin's, or what a pass has put in their place. */
    /* NULL, or retained F32 values: one for each column, for each of as many equal runs of rows as that makes. */
    ingot_tensor *importance;
    /* NULL, or retained. A scheme's codes, which are rounded as they are read, have these two only to tell of them. */
    ingot_feedback *feedback;
    ingot_effort effort;
    size_t file; /* The container sets these two. */
    uint64_t offset;
    uint32_t crc32; /* Of its bytes, once they are written, for a container that has `finish`. */
} ingot_output_tensor;

/* Bytes that are not tensor data. Whatever neither covers is zero. */
typedef struct {
    uint64_t offset;
    ingot_buffer *bytes;
} ingot_piece;

typedef struct {
    char *path;
    uint64_t size;
    size_t part; /* The part, from 0, with which it is written. */
    ingot_piece *pieces;
    size_t piece_count, piece_capacity;
} ingot_output_file;

typedef struct {
    /* The plan fills these. */
    const ingot_model *origin;
    char *path; /* Of the file, if there is one part. Other names are made from it. */
    ingot_metadata metadata;
    ingot_output_tensor *tensors;
    size_t tensor_count;
    size_t *part_starts; /* The first tensor of each part, and then the tensor count. */
    size_t part_count;
    bool in_folder;              /* It is the weights of a Hugging Face folder. */
    bool may_exceed_ggml_limits; /* Keep names and ranks that ggml cannot load, with a warning. */

    /* The container adds these. The first file is the one that makes the output whole, so it is published last. */
    ingot_output_file *files;
    size_t file_count, file_capacity;
    ingot_notes notes;
} ingot_output;

/* Adds an empty file, and takes over `path`, which is NULL if making it ran out of memory. */
ingot_status ingot_output_add_file(ingot_output *output, char *path, size_t part, size_t *file, ingot_error *err);
/* The same for a part: at the output's path if it is the only one, else at STEM-00001-of-00003.EXTENSION. */
ingot_status ingot_output_add_part(ingot_output *output, size_t part, size_t *file, ingot_error *err);

/* These put bytes at `offset`, and lengthen the file to hold them. The first retains its buffer. The second leaves
 * `bytes` empty whatever the result, and fails if they ran out of memory. */
ingot_status ingot_output_put_buffer(ingot_output *output, size_t file, uint64_t offset, ingot_buffer *buffer,
                                     ingot_error *err);
ingot_status ingot_output_put_bytes(ingot_output *output, size_t file, uint64_t offset, ingot_bytes *bytes,
                                    ingot_error *err);

/* Gives a tensor the end of a file, which grows by its bytes. */
ingot_status ingot_output_place(ingot_output *output, size_t file, ingot_output_tensor *tensor, ingot_error *err);

void ingot_output_tensor_free(ingot_output_tensor *tensor);
void ingot_output_free(ingot_output *output);

#endif
