/* What a caller asks of one output. The options of `convert` and of `quantize` both fill it, and the passes read
 * nothing else of them. It borrows their texts, which convert.h and quantize.h describe. */
#ifndef INGOT_CONVERT_PLAN_REQUEST_H
#define INGOT_CONVERT_PLAN_REQUEST_H

#include <ingot/calibrate.h>
#include <ingot/quantize.h>

#include "model/recipe/presets.h"

typedef struct {
    const char *path;
    const char *mmproj;
    bool is_quantize;  /* The output is GGUF, with llama-quantize's order, types and keys. */
    bool is_calibrate; /* The output is the model's importance matrix. */
    bool is_projector; /* The output is the model's vision projector. */

    /* Tensors and keys */
    bool raw;
    ingot_names names;
    const char *const *lora, *base;
    const char *pre_tokenizer;
    const char *npy_dtype;
    const char *const *include, *const *exclude, *const *rename;
    const char *const *prune_layers, *const *override_kv;

    /* Types */
    const char *type, *presets; /* These may be lists, until outputs.h has made a request for each entry. */
    bool is_listed;             /* It is one of several entries. */
    const ingot_preset *preset; /* NULL unless types are mixed. `type` may then be its name. */
    const char *size, *bits;    /* Lists likewise. Each entry is then read into one of the next two. */
    uint64_t most_bytes;
    double most_bits;
    const char *like;
    const char *scheme;
    const char *const *tensor_types;
    const char *token_embedding_type, *output_tensor_type;
    bool pure, leave_output_tensor, strict, refuses_requantizing;

    /* Encoding */
    bool allow_missing_importance, auto_imatrix;
    const char *imatrix;
    bool has_calibration; /* `imatrix` was given as a calibration. */
    const char *const *include_weights, *const *exclude_weights;
    ingot_effort effort;
    ingot_overflow overflow;

    /* Files */
    uint64_t split_max_size;
    size_t parts, part;
    bool keep_split, force;
    ingot_run_options run;
} ingot_request;

/* These refuse options that contradict each other. `options` may be NULL, or of another release's size. */
ingot_status ingot_request_of_convert(const char *path, const ingot_convert_options *options, ingot_request *out,
                                      ingot_error *err);
ingot_status ingot_request_of_quantize(const char *path, const ingot_quantize_options *options, ingot_request *out,
                                       ingot_error *err);
ingot_status ingot_request_of_calibrate(const char *path, const ingot_calibrate_options *options, ingot_request *out,
                                        ingot_error *err);

/* The dtype that it asks for, or its preset's base type. False if there is neither. */
bool ingot_request_base_type(const ingot_request *request, ingot_dtype *out);

static inline bool ingot_has_budget(const ingot_request *request) { return request->size || request->bits; }

/* The option that importance comes from, for messages. */
static inline const char *ingot_importance_option(const ingot_request *request) {
    return request->has_calibration ? "--calibration" : request->imatrix ? "--imatrix" : "--auto-imatrix";
}

static inline bool ingot_has_items(const char *const *list) { return list && list[0]; }

#endif
