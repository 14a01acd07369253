/* What a scheme implements. Each has a file in schemes/, and a row in detect.c. */
#ifndef INGOT_CHECKPOINT_SCHEME_H
#define INGOT_CHECKPOINT_SCHEME_H

#include "base/settings.h"
#include "checkpoint/module.h"

typedef struct {
    const char *method; /* Its `quant_method`, and its name in messages. */
    /* Suffixes of the components that show a module to be quantized, up to a NULL. So does a ".weight" of codes. */
    const char *markers[7];
    const char *weight_suffix; /* Follows the module's name, in the name of the tensor that it encodes. */

    /* Refuses a configuration under which no module can be decoded. May be NULL. */
    ingot_status (*check)(const ingot_json *config, ingot_error *err);
    /* Takes the module's components and gives its weight. Leaving `*out` NULL says that the module is plain after all.
     */
    ingot_status (*build)(ingot_stored_module *module, ingot_tensor **out, ingot_error *err);
} ingot_scheme;

extern const ingot_scheme ingot_awq, ingot_bitnet, ingot_bitsandbytes, ingot_compressed_tensors, ingot_fp8_block,
    ingot_gptq, ingot_mlx, ingot_modelopt, ingot_mxfp4;

#endif
