/* Laying out safetensors files, and the index of a set of shards. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/json_writer.h"
#include "base/path.h"
#include "base/text.h"
#include "format/safetensors/safetensors.h"

#define FRAMEWORK_KEY "format"

enum { WIDEST_ELEMENT = 8 };

void ingot_safetensors_write_metadata(ingot_bytes *out, const ingot_metadata *metadata) {
    ingot_bytes_text(out, "\"" INGOT_SAFETENSORS_METADATA_KEY "\":{");
    for (size_t i = 0; i < metadata->count; i++) {
        ingot_bytes text = {0};
        ingot_metadata_entry_as_text(&metadata->entries[i], &text);
        if (i > 0) ingot_bytes_text(out, ",");
        ingot_json_write_string(out, metadata->entries[i].key);
        ingot_bytes_text(out, ":");
        ingot_json_write_text(out, (const char *)text.data, text.size);
        out->failed |= text.failed;
        ingot_bytes_free(&text);
    }
    ingot_bytes_text(out, "}");
}

ingot_status ingot_safetensors_seal_header(ingot_bytes *header, ingot_error *err) {
    ingot_bytes_pad(header, WIDEST_ELEMENT, ' ');
    INGOT_TRY(ingot_bytes_check(header, err));
    const uint64_t length = header->size - sizeof length;
    ingot_store_u64(header->data, length);
    if (length <= INGOT_SAFETENSORS_MAX_HEADER_BYTES) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED,
                      "a header of %" PRIu64 " bytes would pass the format's limit of %d", length,
                      INGOT_SAFETENSORS_MAX_HEADER_BYTES);
}

/* Loaders look at each shard's own keys, so later shards repeat these. */
static ingot_status write_part_metadata(ingot_bytes *out, const ingot_metadata *metadata, bool is_first,
                                        ingot_error *err) {
    static const char *const repeated[] = {FRAMEWORK_KEY, INGOT_PLAN_KEY};
    ingot_metadata keys = {0};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; !is_first && status == INGOT_OK && i < INGOT_COUNT_OF(repeated); i++) {
        ingot_value value;
        if (ingot_metadata_get(metadata, repeated[i], &value))
            status = ingot_metadata_set(&keys, repeated[i], &value, err);
    }
    const ingot_metadata *written = is_first ? metadata : &keys;
    if (written->count > 0) ingot_safetensors_write_metadata(out, written);
    ingot_metadata_free(&keys);
    return status;
}

static void write_entry(ingot_bytes *out, const ingot_tensor_info *info, uint64_t offset) {
    ingot_json_write_string(out, info->name);
    ingot_bytes_printf(out, ":{\"dtype\":\"%s\",\"shape\":", ingot_safetensors_dtype_name(info->dtype));
    ingot_json_write_u64s(out, info->shape, info->rank);
    ingot_bytes_printf(out, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset, offset + info->bytes);
}

/* Wider elements go first, which aligns every tensor with no padding. Offsets count from the data's start so far. */
static ingot_status place_tensors(ingot_output *output, size_t part, size_t file, ingot_error *err) {
    for (size_t width = WIDEST_ELEMENT; width > 0; width /= 2) {
        for (size_t i = output->part_starts[part]; i < output->part_starts[part + 1]; i++) {
            const ingot_dtype dtype = output->tensors[i].info.dtype;
            const size_t own_width = ingot_dtype_is_packed(dtype) ? 1 : ingot_dtype_block_bytes(dtype);
            if (own_width == width) INGOT_TRY(ingot_output_place(output, file, &output->tensors[i], err));
        }
    }
    return INGOT_OK;
}

static ingot_status write_header(const ingot_output *output, size_t part, ingot_bytes *header, ingot_error *err) {
    ingot_bytes_number(header, 0, sizeof(uint64_t));
    ingot_bytes_text(header, "{");
    const size_t empty_size = header->size;
    INGOT_TRY(write_part_metadata(header, &output->metadata, part == 0, err));
    for (size_t i = output->part_starts[part]; i < output->part_starts[part + 1]; i++) {
        if (header->size > empty_size) ingot_bytes_text(header, ",");
        write_entry(header, &output->tensors[i].info, output->tensors[i].offset);
    }
    ingot_bytes_text(header, "}");
    return ingot_safetensors_seal_header(header, err);
}

static ingot_status lay_out_part(ingot_output *output, size_t part, ingot_error *err) {
    size_t file;
    INGOT_TRY(ingot_output_add_part(output, part, &file, err));
    INGOT_TRY(place_tensors(output, part, file, err));
    ingot_bytes header = {0};
    ingot_status status = write_header(output, part, &header, err);
    output->files[file].size += header.size;
    for (size_t i = output->part_starts[part]; i < output->part_starts[part + 1]; i++)
        output->tensors[i].offset += header.size;
    if (status == INGOT_OK) status = ingot_output_put_bytes(output, file, 0, &header, err);
    ingot_bytes_free(&header);
    return status;
}

static ingot_status write_index(ingot_output *output, size_t file, ingot_error *err) {
    uint64_t total_size = 0;
    for (size_t i = 0; i < output->tensor_count; i++) total_size += output->tensors[i].info.bytes;
    ingot_bytes json = {0};
    ingot_bytes_printf(&json, "{\n  \"metadata\": {\n    \"total_size\": %" PRIu64 "\n  },\n  \"weight_map\": {",
                       total_size);
    for (size_t i = 0; i < output->tensor_count; i++) {
        ingot_bytes_text(&json, i > 0 ? ",\n    " : "\n    ");
        ingot_json_write_string(&json, output->tensors[i].info.name);
        ingot_bytes_text(&json, ": ");
        ingot_json_write_string(&json, ingot_path_name(output->files[output->tensors[i].file].path));
    }
    ingot_bytes_text(&json, "\n  }\n}\n");
    return ingot_output_put_bytes(output, file, 0, &json, err);
}

static bool is_utf8(const char *text, size_t length) { return ingot_utf8_prefix(text, length) == length; }

static ingot_status check_name(const char *name, ingot_error *err) {
    if (is_utf8(name, strlen(name)) && strcmp(name, INGOT_SAFETENSORS_METADATA_KEY) != 0) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "safetensors needs a UTF-8 name other than " INGOT_SAFETENSORS_METADATA_KEY
                      "; change it with --rename REGEX=NEW");
}

static bool holds_only_utf8(ingot_value value) {
    if (value.type == INGOT_VALUE_STRING) return is_utf8(value.as.string.data, value.as.string.length);
    for (ingot_value item; ingot_value_next(&value, &item);) {
        if (!holds_only_utf8(item)) return false;
    }
    return true;
}

static ingot_status prepare_metadata(ingot_output *output, ingot_error *err) {
    ingot_value value;
    const char *key;
    for (size_t i = 0; (key = ingot_metadata_at(&output->metadata, i, &value)); i++) {
        if (!is_utf8(key, strlen(key)))
            return ingot_in("metadata key", key, ingot_fail(err, INGOT_ERR_UNSUPPORTED, "safetensors needs UTF-8"),
                            err);
        if (!holds_only_utf8(value))
            ingot_warn(&output->notes, NULL, "in metadata key '%.200s', bytes that are not UTF-8 become U+FFFD", key);
    }
    /* transformers refuses metadata that names no framework. A model that was safetensors, or made in memory, keeps its
     * own. */
    const ingot_container *from = output->origin->container;
    const bool needs_framework = output->in_folder || output->part_count > 1 ||
                                 (from && from != &ingot_safetensors && output->metadata.count > 0);
    if (!needs_framework || ingot_metadata_get(&output->metadata, FRAMEWORK_KEY, NULL)) return INGOT_OK;
    return ingot_metadata_set_string(&output->metadata, FRAMEWORK_KEY, "pt", err);
}

/* An index that an earlier set left in a folder would hide a single file, so it is written afresh too. */
static ingot_status add_index(ingot_output *output, bool *has_index, ingot_error *err) {
    const char *name = ingot_path_name(output->path);
    if (output->part_count > 1 && !is_utf8(name, strlen(name))) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "an index can list only shards whose names are UTF-8; give the output another name");
    }
    char *path = ingot_format_text("%s" INGOT_SAFETENSORS_INDEX_SUFFIX, output->path);
    if (!path) return ingot_fail_memory(err);
    *has_index = output->part_count > 1 || (output->in_folder && ingot_path_exists(path));
    if (output->part_count > 1 && output->in_folder && ingot_path_exists(output->path)) {
        ingot_warn(&output->notes, NULL, "transformers will load %s and not the new shards, as ingot will; remove it",
                   output->path);
    }
    if (!*has_index && ingot_path_exists(path)) {
        ingot_warn(&output->notes, NULL,
                   "%s lists older shards, and a loader that prefers an index will not read the new file; remove it",
                   path);
    }
    size_t file;
    if (*has_index) return ingot_output_add_file(output, path, 0, &file, err);
    free(path);
    return INGOT_OK;
}

ingot_status ingot_safetensors_lay_out(ingot_output *output, ingot_error *err) {
    for (size_t i = 0; i < output->tensor_count; i++) {
        const char *name = output->tensors[i].info.name;
        INGOT_TRY(ingot_in_tensor(name, check_name(name, err), err));
    }
    INGOT_TRY(prepare_metadata(output, err));
    bool has_index;
    INGOT_TRY(add_index(output, &has_index, err));
    for (size_t part = 0; part < output->part_count; part++) INGOT_TRY(lay_out_part(output, part, err));
    return has_index ? write_index(output, 0, err) : INGOT_OK;
}

/* The size of `json`, which it frees, and `more`. */
static uint64_t measure(ingot_bytes *json, uint64_t more) {
    const uint64_t size = json->failed ? 0 : json->size + more;
    ingot_bytes_free(json);
    return size;
}

uint64_t ingot_safetensors_part_overhead(const ingot_output *output, bool is_first) {
    ingot_bytes json = {0};
    if (write_part_metadata(&json, &output->metadata, is_first, NULL) != INGOT_OK) json.failed = true;
    return measure(&json, sizeof(uint64_t) + WIDEST_ELEMENT +
                              sizeof "{\"" INGOT_SAFETENSORS_METADATA_KEY "\":{\"" FRAMEWORK_KEY "\":\"pt\"}}");
}

uint64_t ingot_safetensors_tensor_overhead(const ingot_output *output, const ingot_tensor_info *info) {
    (void)output;
    const uint64_t late_offset = 1000000000000U; /* No shard has one with more digits. */
    ingot_bytes json = {0};
    write_entry(&json, info, late_offset);
    return measure(&json, strlen(","));
}
