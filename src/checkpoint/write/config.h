/* Making config.json true of the weights that it is written with. */
#ifndef INGOT_CHECKPOINT_WRITE_CONFIG_H
#define INGOT_CHECKPOINT_WRITE_CONFIG_H

#include <ingot/dtype.h>

#include "base/bytes.h"
#include "base/json.h"

typedef struct {
    bool drops_quantization;
    const ingot_json *quantization; /* NULL, or the quantization_config to add. */
    const char *dtype;              /* NULL, or the new torch_dtype and dtype, wherever those are given. */
} ingot_config_edit;

/* Writes the edited object, laid out as transformers does. Returns whether anything changed. `config` may be NULL. */
bool ingot_config_write(const ingot_json *config, const ingot_config_edit *edit, ingot_bytes *out);

/* PyTorch's name for F16, BF16, F32 or F64. Otherwise NULL. */
const char *ingot_torch_name(ingot_dtype dtype);

#endif
