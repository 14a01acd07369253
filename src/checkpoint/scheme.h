/* What a scheme implements. Each has a file in schemes/, and a row in detect.c. */
#ifndef INGOT_CHECKPOINT_SCHEME_H
#define INGOT_CHECKPOINT_SCHEME_H

#include "checkpoint/known.h"
#include "checkpoint/module.h"

typedef struct {
    const char *name;    /* In messages. */
    const char *methods; /* A list of its spellings as a `quant_method`, in lower case and with - for _. */
    /* Suffixes of the components that show a module to be quantized, up to a NULL. So does a ".weight" of codes. */
    const char *markers[7];
    /* Refuses a configuration with a setting that it does not know, or under which no module can be decoded. That may
     * be NULL. */
    ingot_status (*prepare)(const ingot_json *config, ingot_setup *out, ingot_error *err);
    /* Takes the module's components and gives its weight. Leaving `*out` NULL says that it is plain after all. */
    ingot_status (*build)(ingot_stored_module *module, ingot_tensor **out, ingot_error *err);
    bool has_bare_parameters; /* Codes under any name, such as a stack of experts, are a module too. */
} ingot_scheme;

extern const ingot_scheme ingot_auto_round, ingot_awq, ingot_bitnet, ingot_bitsandbytes, ingot_comfyui,
    ingot_compressed_tensors, ingot_fp8, ingot_gptq, ingot_mlx, ingot_modelopt, ingot_mxfp4;

/* ---- scaled_bytes.c: a weight of 8-bit codes, with a scale for the whole, or for each matrix, row or block */

#define INGOT_BYTE_CODES "F8_E4M3 F8_E5M2"

typedef struct {
    const char *dtypes; /* Of the codes. */
    const char *scale_suffix;
    uint64_t block[2]; /* The rows and columns of a block, if there are blocks. */
    ingot_factor_use factor_use;
    float factor;
} ingot_scaled_bytes;

/* The codes are the module's weight. A scale of U8 is an exponent, as in MXFP8. */
ingot_status ingot_module_decode_bytes(ingot_stored_module *module, const ingot_scaled_bytes *how, ingot_tensor **out,
                                       ingot_error *err);
/* The module's weight, which is plain floats, times a component with one value. */
ingot_status ingot_module_scale_floats(ingot_stored_module *module, const char *suffix, ingot_tensor **out,
                                       ingot_error *err);

/* ---- comfyui.c */

/* The key of a file's metadata in which ComfyUI lists its modules' formats. */
#define INGOT_COMFYUI_KEY "_quantization_metadata"
/* Refuses such a list if it has a format or a setting that is not known. */
ingot_status ingot_check_comfyui_list(const ingot_json *list, ingot_error *err);

#endif
