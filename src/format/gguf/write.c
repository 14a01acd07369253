/* Laying out GGUF files as ggml wants them: tensors in table order, each padded to the alignment. */
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "dtype/dtype.h"
#include "format/gguf/gguf.h"
#include "format/gguf/header.h"

enum { VERSION = 3 };

/* A model's own alignment is kept if both the format and ggml allow it. */
static uint64_t alignment_of(const ingot_metadata *metadata) {
    ingot_value value;
    const bool is_valid = ingot_metadata_get(metadata, INGOT_GGUF_ALIGNMENT_KEY, &value) &&
                          value.type == INGOT_VALUE_U32 && value.as.u >= 8 && __builtin_popcountll(value.as.u) == 1;
    return is_valid ? value.as.u : 0;
}

static uint64_t alignment_in_use(const ingot_output *output) {
    const uint64_t own = alignment_of(&output->metadata);
    return own ? own : INGOT_GGUF_DEFAULT_ALIGNMENT;
}

static void write_string(ingot_bytes *out, const char *text) {
    ingot_bytes_number(out, strlen(text), sizeof(uint64_t));
    ingot_bytes_text(out, text);
}

void ingot_gguf_write_metadata(ingot_bytes *out, const ingot_metadata *metadata) {
    for (size_t i = 0; i < metadata->count; i++) {
        const ingot_metadata_entry *entry = &metadata->entries[i];
        write_string(out, entry->key);
        ingot_bytes_number(out, entry->type, sizeof(uint32_t));
        ingot_bytes_append(out, entry->encoded, entry->size);
    }
}

static bool is_folded(const ingot_output *output, const ingot_tensor_info *info) {
    return info->rank > INGOT_GGML_MAX_RANK && !output->may_exceed_ggml_limits;
}

/* The tensor as it is stored. `folded` holds its shape if that differs. */
static ingot_tensor_info stored_form(const ingot_output *output, ingot_tensor_info info,
                                     uint64_t folded[INGOT_GGML_MAX_RANK]) {
    if (!is_folded(output, &info)) return info;
    const size_t extra = info.rank - INGOT_GGML_MAX_RANK;
    memcpy(folded, info.shape + extra, INGOT_GGML_MAX_RANK * sizeof *folded);
    for (size_t k = 0; k < extra; k++) folded[0] *= info.shape[k];
    info.shape = folded;
    info.rank = INGOT_GGML_MAX_RANK;
    return info;
}

static ingot_status record_shape(const ingot_tensor_info *info, ingot_metadata *keys, ingot_error *err) {
    char key[sizeof INGOT_GGUF_SHAPE_KEY_PREFIX + INGOT_GGML_MAX_NAME];
    snprintf(key, sizeof key, INGOT_GGUF_SHAPE_KEY_PREFIX "%s", info->name);
    return ingot_metadata_set(
        keys, key, &(ingot_value){INGOT_VALUE_ARRAY, .as.array = {INGOT_VALUE_U64, info->rank, info->shape}}, err);
}

/* The keys that describe this one file. The model's own go in the first part only. */
static ingot_status make_part_keys(const ingot_output *output, size_t part, ingot_metadata *keys, ingot_error *err) {
    static const char *const repeated[] = {INGOT_GGUF_ALIGNMENT_KEY, INGOT_PLAN_KEY};
    for (size_t i = 0; part > 0 && i < INGOT_COUNT_OF(repeated); i++) {
        ingot_value value;
        if (ingot_metadata_get(&output->metadata, repeated[i], &value))
            INGOT_TRY(ingot_metadata_set(keys, repeated[i], &value, err));
    }
    if (output->part_count > 1) {
        INGOT_TRY(ingot_metadata_set_count(keys, INGOT_GGUF_PART_NUMBER_KEY, INGOT_VALUE_U16, part, err));
        INGOT_TRY(ingot_metadata_set_count(keys, INGOT_GGUF_PART_COUNT_KEY, INGOT_VALUE_U16, output->part_count, err));
        INGOT_TRY(
            ingot_metadata_set_count(keys, INGOT_GGUF_TOTAL_TENSORS_KEY, INGOT_VALUE_I32, output->tensor_count, err));
    }
    for (size_t i = output->part_starts[part]; i < output->part_starts[part + 1]; i++) {
        if (is_folded(output, &output->tensors[i].info)) INGOT_TRY(record_shape(&output->tensors[i].info, keys, err));
    }
    return INGOT_OK;
}

static void write_table(ingot_output *output, size_t part, ingot_bytes *out) {
    const uint64_t alignment = alignment_in_use(output);
    uint64_t offset = 0;
    for (size_t i = output->part_starts[part]; i < output->part_starts[part + 1]; i++) {
        uint64_t folded[INGOT_GGML_MAX_RANK];
        const ingot_tensor_info stored = stored_form(output, output->tensors[i].info, folded);
        ingot_ggml_check_tensor(&stored, &output->notes);
        write_string(out, stored.name);
        ingot_bytes_number(out, stored.rank, sizeof(uint32_t));
        for (size_t k = stored.rank; k-- > 0;) ingot_bytes_number(out, stored.shape[k], sizeof(uint64_t));
        ingot_bytes_number(out, (uint64_t)ingot_dtype_ggml_id(stored.dtype), sizeof(uint32_t));
        ingot_bytes_number(out, offset, sizeof(uint64_t));
        offset += ingot_round_up(stored.bytes, alignment);
    }
}

static ingot_status write_header(ingot_output *output, size_t part, size_t file, ingot_error *err) {
    ingot_metadata keys = {0};
    ingot_bytes header = {0};
    ingot_status status = make_part_keys(output, part, &keys, err);
    const size_t key_count = keys.count + (part == 0 ? output->metadata.count : 0);
    ingot_bytes_text(&header, INGOT_GGUF_MAGIC);
    ingot_bytes_number(&header, VERSION, sizeof(uint32_t));
    ingot_bytes_number(&header, output->part_starts[part + 1] - output->part_starts[part], sizeof(uint64_t));
    ingot_bytes_number(&header, key_count, sizeof(uint64_t));
    if (part == 0) ingot_gguf_write_metadata(&header, &output->metadata);
    ingot_gguf_write_metadata(&header, &keys);
    write_table(output, part, &header);
    if (status == INGOT_OK) status = ingot_gguf_check_limits(header.size, key_count, err);
    if (status == INGOT_OK) status = ingot_output_put_bytes(output, file, 0, &header, err);
    ingot_bytes_free(&header);
    ingot_metadata_free(&keys);
    return status;
}

static ingot_status lay_out_part(ingot_output *output, size_t part, ingot_error *err) {
    const uint64_t alignment = alignment_in_use(output);
    size_t file;
    INGOT_TRY(ingot_output_add_part(output, part, &file, err));
    INGOT_TRY(write_header(output, part, file, err));
    uint64_t *size = &output->files[file].size;
    *size = ingot_round_up(*size, alignment);
    for (size_t i = output->part_starts[part]; i < output->part_starts[part + 1]; i++) {
        INGOT_TRY(ingot_output_place(output, file, &output->tensors[i], err));
        *size = ingot_round_up(*size, alignment);
    }
    return INGOT_OK;
}

static ingot_status check_name(const char *name, ingot_error *err) {
    if (strlen(name) <= INGOT_GGML_MAX_NAME) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "its name has %zu bytes, and ggml loads at most %d; shorten it with --rename REGEX=NEW",
                      strlen(name), INGOT_GGML_MAX_NAME);
}

ingot_status ingot_gguf_lay_out(ingot_output *output, ingot_error *err) {
    for (size_t i = 0; i < output->tensor_count && !output->may_exceed_ggml_limits; i++) {
        const char *name = output->tensors[i].info.name;
        INGOT_TRY(ingot_in_tensor(name, check_name(name, err), err));
    }
    if (!alignment_of(&output->metadata)) ingot_metadata_delete(&output->metadata, INGOT_GGUF_ALIGNMENT_KEY);
    ingot_ggml_check_metadata(&output->metadata, &output->notes);
    for (size_t part = 0; part < output->part_count; part++) INGOT_TRY(lay_out_part(output, part, err));
    return INGOT_OK;
}

/* A key or a tensor's name is a length and its bytes; a type follows either. */
static uint64_t named_bytes(const char *name) { return sizeof(uint64_t) + strlen(name) + sizeof(uint32_t); }

uint64_t ingot_gguf_part_overhead(const ingot_output *output, bool is_first) {
    enum { PART_KEY_BYTES = 115 }; /* The three split keys and the alignment. */
    uint64_t bytes = INGOT_GGUF_PREAMBLE_BYTES + PART_KEY_BYTES + alignment_in_use(output);
    for (size_t i = 0; is_first && i < output->metadata.count; i++) {
        bytes += named_bytes(output->metadata.entries[i].key) + output->metadata.entries[i].size;
    }
    return bytes;
}

uint64_t ingot_gguf_tensor_overhead(const ingot_output *output, const ingot_tensor_info *info) {
    const uint64_t row = named_bytes(info->name) + sizeof(uint32_t) + (info->rank + 1) * sizeof(uint64_t);
    const uint64_t record = is_folded(output, info) ? strlen(INGOT_GGUF_SHAPE_KEY_PREFIX) + row : 0;
    return row + record + ingot_round_up(info->bytes, alignment_in_use(output)) - info->bytes;
}
