/* A safetensors header with other metadata. The tensors' entries keep their order, and any fields unknown to us. */
#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "format/safetensors/safetensors.h"

ingot_status ingot_safetensors_check_change(const char *key, const ingot_value *value, ingot_error *err) {
    if (strcmp(key, INGOT_PLAN_KEY) == 0)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it shows that the shards belong together, so it cannot change");
    if (!value) return INGOT_OK;
    if (value->type != INGOT_VALUE_STRING)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "safetensors metadata holds only strings; set it as str:VALUE");
    const size_t sound = ingot_utf8_prefix(value->as.string.data, value->as.string.length);
    if (sound == value->as.string.length) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "safetensors needs UTF-8, which byte %zu of the value is not", sound);
}

static void write_members(const ingot_json *old, const ingot_metadata *metadata, ingot_bytes *out) {
    const size_t start = out->size;
    const bool had_metadata = ingot_json_get(old, INGOT_SAFETENSORS_METADATA_KEY) != NULL;
    if (!had_metadata && metadata->count > 0) ingot_safetensors_write_metadata(out, metadata);
    INGOT_JSON_EACH_KEY (name, old) {
        const bool is_metadata = ingot_json_equals(name, INGOT_SAFETENSORS_METADATA_KEY);
        if (is_metadata && metadata->count == 0)
            continue; /* transformers refuses an empty map, but not a missing one. */
        if (out->size > start) ingot_bytes_text(out, ",");
        if (is_metadata) {
            ingot_safetensors_write_metadata(out, metadata);
        } else {
            ingot_json_write_value(out, name);
            ingot_bytes_text(out, ":");
            ingot_json_write_value(out, name + 1);
        }
    }
}

static ingot_status parse_header(const ingot_buffer *file, size_t length, ingot_json_document *out, ingot_error *err) {
    char *text = malloc(length + 1);
    if (!text) return ingot_fail_memory(err);
    ingot_status status = ingot_buffer_read(file, sizeof(uint64_t), text, length, err);
    if (status == INGOT_OK) status = ingot_json_parse(text, length, out, err);
    free(text);
    return status;
}

ingot_status ingot_safetensors_rewrite(const ingot_buffer *file, const ingot_metadata *metadata, ingot_rewrite *out,
                                       ingot_error *err) {
    ingot_json_document old;
    INGOT_TRY(ingot_safetensors_data_start(file, &out->old_start, err));
    INGOT_TRY(parse_header(file, out->old_start - sizeof(uint64_t), &old, err));
    ingot_bytes_number(&out->header, 0, sizeof(uint64_t));
    ingot_bytes_text(&out->header, "{");
    write_members(old.root, metadata, &out->header);
    ingot_bytes_text(&out->header, "}");
    ingot_json_free(&old);
    INGOT_TRY(ingot_safetensors_seal_header(&out->header, err));
    out->new_start = out->header.size;
    return INGOT_OK;
}
