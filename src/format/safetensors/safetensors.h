/* safetensors: a u64 length, a JSON header, and then row-major data with no gaps. */
#ifndef INGOT_FORMAT_SAFETENSORS_H
#define INGOT_FORMAT_SAFETENSORS_H

#include "base/json.h"
#include "format/container.h"

#define INGOT_SAFETENSORS_METADATA_KEY "__metadata__"
#define INGOT_SAFETENSORS_INDEX_SUFFIX ".index.json"

enum { INGOT_SAFETENSORS_MAX_HEADER_BYTES = 100000000 }; /* The format's own limit. */

extern const ingot_container ingot_safetensors;

const char *ingot_safetensors_dtype_name(ingot_dtype dtype); /* NULL if it has none. */
bool ingot_safetensors_find_dtype(const char *name, ingot_dtype *out);

/* Where the header ends. Fails if that is past the file's end or the limit. */
ingot_status ingot_safetensors_data_start(const ingot_buffer *file, uint64_t *data_start, ingot_error *err);
ingot_status ingot_safetensors_read(const ingot_input *input, ingot_model *model, ingot_error *err);

ingot_status ingot_safetensors_lay_out(ingot_output *output, ingot_error *err);
uint64_t ingot_safetensors_part_overhead(const ingot_output *output, bool is_first);
uint64_t ingot_safetensors_tensor_overhead(const ingot_output *output, const ingot_tensor_info *info);
ingot_status ingot_safetensors_check_change(const char *key, const ingot_value *value, ingot_error *err);
ingot_status ingot_safetensors_rewrite(const ingot_buffer *file, const ingot_metadata *metadata, ingot_rewrite *out,
                                       ingot_error *err);

/* Appends the header's metadata member. Values that are not strings become JSON text. */
void ingot_safetensors_write_metadata(ingot_bytes *out, const ingot_metadata *metadata);
/* For a header that starts with 8 spare bytes: pads it, checks its size and fills in its length. */
ingot_status ingot_safetensors_seal_header(ingot_bytes *header, ingot_error *err);

#endif
