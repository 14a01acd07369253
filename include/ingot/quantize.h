/* Quantizing a GGUF model as llama.cpp's llama-quantize does: the same types, order of tensors and metadata. */
#ifndef INGOT_QUANTIZE_H
#define INGOT_QUANTIZE_H

#include <ingot/convert.h>

INGOT_BEGIN_DECLS

/* The fields are the options of `ingot quantize`. Lists of text end with NULL, or are NULL. */
typedef struct ingot_quantize_options {
    size_t struct_size; /* sizeof(ingot_quantize_options) */
    const char *preset; /* A name such as "Q4_K_M", its number, or "COPY". */

    const char *imatrix;                /* The path of an importance matrix, in either of llama.cpp's formats. */
    const char *const *include_weights; /* Use only its entries whose name holds one of these. */
    const char *const *exclude_weights; /* Or only those whose name holds none. */
    bool allow_missing_importance;      /* A tensor that needs importance and has none is a warning, not an error. */

    const char *token_embedding_type; /* These two come before every other choice, and have no fallback. */
    const char *output_tensor_type;
    const char *const *tensor_types; /* "REGEX=TYPE". The first match wins. Unused with a float preset. */
    bool pure;                       /* The preset's base type for every weight, in place of its mix. */
    bool leave_output_tensor;
    bool allow_requantize;

    const char *const *prune_layers; /* Layers to leave out, such as "20,21". The rest are renumbered. */
    const char *const *override_kv;  /* "KEY=TYPE:VALUE", where TYPE is int, float, bool or str. */
    bool keep_split;                 /* Write the input's shards, not one file. */

    ingot_effort effort;
    size_t threads; /* 0 for one per CPU. */
    ingot_progress_fn progress;
    void *progress_context;
} ingot_quantize_options;

/* How many presets there are, "COPY" among them. */
INGOT_API size_t ingot_preset_count(void);

/* The name of a preset, such as "Q4_K_M", which the library owns. NULL past the end. */
INGOT_API const char *ingot_preset_name(size_t index);

/* The name of the preset that `text` stands for: "Q4_K_M" for "q4_k_m", "Q4_K" and "15". NULL if there is none. */
INGOT_API const char *ingot_preset_find(const char *text);

/* Settles what quantizing `model` to `path` will write, for ingot_plan_run() to carry out. The output is GGUF whatever
 * its extension, and replaces a file that exists. The model must outlive the plan, unchanged; the options need not. */
INGOT_API ingot_status ingot_plan_create_quantize(const ingot_model *model, const char *path,
                                                  const ingot_quantize_options *options, ingot_plan **out,
                                                  ingot_error *err);

INGOT_END_DECLS

#endif
