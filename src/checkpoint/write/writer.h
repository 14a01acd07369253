/* The schemes that can be written: how each stores a module, and what it says in config.json. */
#ifndef INGOT_CHECKPOINT_WRITE_WRITER_H
#define INGOT_CHECKPOINT_WRITE_WRITER_H

#include "base/bytes.h"
#include "tensor/feedback.h"

/* Every matrix of a model is listed as one of these, since a loader must be told of those that stay plain. */
typedef struct {
    char *name;              /* Without ".weight". */
    ingot_tensor *matrix;    /* Borrowed. NULL for a stack of experts, which stays plain. */
    uint64_t group;          /* The size of its groups, or 0 if it stays plain. */
    ingot_dtype float_dtype; /* F16, BF16 or F32: what a loader holds it in, and with it some schemes' scales. */
    ingot_tensor *global_scale;
    ingot_tensor *importance; /* These two are borrowed, and each may be NULL. */
    ingot_feedback *feedback;
} ingot_linear_module;

enum { INGOT_MOST_COMPONENTS = 4 };

/* The list owns its tensors. An entry that is not in use is zero. */
typedef struct {
    const char *suffix;
    ingot_tensor *tensor;
} ingot_components[INGOT_MOST_COMPONENTS];

/* What all of a model's quantized modules share. */
typedef struct {
    uint64_t group;
    ingot_dtype float_dtype;
} ingot_scheme_use;

typedef struct {
    const char *name, *summary;
    /* The sizes of group that it may use, up to a 0. Each divides the one before. A row must be whole groups, and a
     * model has one size, as transformers applies the first in its configuration to every module. */
    uint64_t groups[4];
    float global_top;          /* If it is not 0, a module needs a global scale with this top. */
    uint64_t block_rows;       /* If it is above 1, that many rows share their scales. */
    uint64_t weighted_columns; /* 0, or it uses importance and feedback for rows that are a multiple of this. */
    bool lists_patterns;       /* Its list of plain modules takes "re:" and a pattern, and names in it must be whole. */
    bool lacks_experts;        /* transformers has no experts in this scheme. */
    /* The caller releases the components, whatever the result. */
    ingot_status (*encode)(const ingot_linear_module *module, ingot_components out, ingot_error *err);
    /* Writes its quantization_config, up to the list of those that stay plain. */
    void (*describe)(const ingot_scheme_use *use, ingot_bytes *json);
    /* NULL, or gives a warning about a module that some loader gets wrong, and NULL for other modules. */
    const char *(*caution)(const ingot_linear_module *module);
} ingot_scheme_writer;

/* In any letter case. Fails with INGOT_ERR_INVALID_ARGUMENT, listing the names. */
ingot_status ingot_scheme_writer_named(const char *name, const ingot_scheme_writer **out, ingot_error *err);

/* ---- For the writers */

extern const ingot_scheme_writer ingot_fp8_block_writer, ingot_fp8_writer, ingot_int4_writer, ingot_nvfp4_writer,
    ingot_nf4_writer;

#define INGOT_LARGEST_E4M3 448.0F

#endif
