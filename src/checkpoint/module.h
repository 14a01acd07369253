/* What a scheme is given to build one module from: its configuration, and the stored tensors under its name. */
#ifndef INGOT_CHECKPOINT_MODULE_H
#define INGOT_CHECKPOINT_MODULE_H

#include "base/bytes.h"
#include "base/checked.h"
#include "base/json.h"
#include "checkpoint/targets.h"
#include "format/model.h"
#include "tensor/affine/affine.h"

/* What a scheme works out once from its configuration. Each uses the fields that it needs. */
typedef struct {
    ingot_targets targets;
    unsigned bits;
    uint64_t group_size;
    size_t variant;
} ingot_setup;

/* Every tensor that the calls below give is borrowed from the module, so a scheme releases none. */
typedef struct {
    const ingot_model *model;
    const ingot_json *config; /* The object that describes the quantization, or NULL if there is none. */
    const ingot_setup *setup;
    const ingot_json *own;     /* NULL, or the settings that the setup's targets give this module. */
    const char *name;          /* Without the suffix of any component. */
    const char *weight_suffix; /* What follows that in its weight's name: ".weight", or "" for a bare parameter. */
    const char *scheme;        /* As users see it. A scheme may make it more exact. */
    bool *is_taken;            /* For each of the model's tensors: it is part of some module. */
    uint64_t bytes;            /* Of the components taken so far. */

    ingot_bytes full_name;
    ingot_tensor *made[24];
    size_t made_count;
} ingot_stored_module;

void ingot_stored_module_free(ingot_stored_module *module);
/* Forgets what has been made, for another attempt on the same components. */
void ingot_module_start_again(ingot_stored_module *module);

/* The module's own settings if they have the key, and otherwise the common ones. */
const ingot_json *ingot_module_settings(const ingot_stored_module *module, const char *key);

/* What a component must be. A shape has up to two extents, where 0 allows any. */
typedef struct {
    const char *dtypes; /* Names with a space between them, or NULL for any dtype. */
    size_t rank;
    uint64_t shape[2];
} ingot_form;

#define INGOT_FLOATS "F16 BF16 F32"
#define INGOT_ANY_RANK SIZE_MAX        /* For a caller that checks the shape itself. */
#define INGOT_ONE_VALUE (SIZE_MAX - 1) /* In a shape of any rank. */

/* The entry whose name is the module's and then `suffix`, or NULL. */
const ingot_entry *ingot_module_find(ingot_stored_module *module, const char *suffix);

/* Integers and floats of 8 bits or fewer, which mean nothing as weights without a scale. */
bool ingot_holds_codes(const ingot_entry *entry);
/* Whether the module has a ".weight" that does not. */
bool ingot_module_has_plain_weight(ingot_stored_module *module);

/* Takes a component, which is never empty. Fails if it is missing or of another form. */
ingot_status ingot_module_take(ingot_stored_module *module, const char *suffix, ingot_form form, ingot_tensor **out,
                               ingot_error *err);
/* Takes a component with one float. */
ingot_status ingot_module_take_number(ingot_stored_module *module, const char *suffix, float *out, ingot_error *err);

/* Takes a component that holds JSON. The caller frees the document if this succeeds. */
ingot_status ingot_module_take_json(ingot_stored_module *module, const char *suffix, ingot_json_document *out,
                                    ingot_error *err);

/* Fails, naming the component, unless it has this shape. */
ingot_status ingot_check_component(const char *suffix, const ingot_tensor *tensor, const uint64_t *shape, size_t rank,
                                   ingot_error *err);

/* Where to put a new tensor, which the module will release. */
ingot_tensor **ingot_module_slot(ingot_stored_module *module);

/* These replace `*tensor` with a view of it. */
ingot_status ingot_module_transpose(ingot_stored_module *module, ingot_tensor **tensor, ingot_error *err);
ingot_status ingot_module_reshape(ingot_stored_module *module, ingot_tensor **tensor, uint64_t rows, uint64_t columns,
                                  ingot_error *err);
ingot_status ingot_module_reshape_as(ingot_stored_module *module, ingot_tensor **tensor, const uint64_t *shape,
                                     size_t rank, ingot_error *err);
/* For a component as it was taken: its bytes, as a matrix of a dtype of 8 bits that they fill. */
ingot_status ingot_module_relabel(ingot_stored_module *module, ingot_tensor **tensor, ingot_dtype dtype, uint64_t rows,
                                  uint64_t columns, ingot_error *err);

/* The tensor that `affine` describes: in a given shape, or as a matrix. */
ingot_status ingot_module_decode_as(ingot_stored_module *module, const ingot_affine *affine, const uint64_t *shape,
                                    size_t rank, ingot_tensor **out, ingot_error *err);
ingot_status ingot_module_decode(ingot_stored_module *module, const ingot_affine *affine, ingot_tensor **out,
                                 ingot_error *err);

#endif
