/* From a safetensors header to metadata and tensors. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "format/ranges.h"
#include "format/safetensors/safetensors.h"

typedef struct {
    const char *type;
    bool is_known;
    ingot_dtype dtype;
    size_t rank;
    uint64_t shape[INGOT_MAX_RANK];
    uint64_t begin, end; /* From the start of the file. */
} description;

typedef struct {
    const ingot_input *input;
    ingot_model *model;
    uint64_t data_start;
    bool has_metadata;
    ingot_range *ranges; /* One for each of the model's tensors. */
    size_t range_capacity;
} reader;

ingot_status ingot_safetensors_data_start(const ingot_buffer *file, uint64_t *data_start, ingot_error *err) {
    const uint64_t size = ingot_buffer_size(file);
    uint64_t length;
    if (size < sizeof length) return ingot_fail_truncated(err, "the header length", size, sizeof length);
    INGOT_TRY(ingot_buffer_read(file, 0, &length, sizeof length, err));
    if (!ingot_checked_add(length, sizeof length, data_start)) *data_start = UINT64_MAX;
    if (*data_start > size) return ingot_fail_truncated(err, "the header", size, *data_start);
    if (length > INGOT_SAFETENSORS_MAX_HEADER_BYTES) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the header of %" PRIu64 " bytes is past the limit of %d",
                          length, INGOT_SAFETENSORS_MAX_HEADER_BYTES);
    }
    return INGOT_OK;
}

static ingot_status read_metadata(const ingot_json *map, ingot_metadata *metadata, ingot_error *err) {
    if (!ingot_json_is(map, INGOT_JSON_OBJECT) && !ingot_json_is(map, INGOT_JSON_NULL)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "bad header: " INGOT_SAFETENSORS_METADATA_KEY " is not an object");
    }
    INGOT_JSON_EACH_KEY (key, map) {
        const ingot_json *value = key + 1;
        if (!ingot_json_string(key) || !ingot_json_is(value, INGOT_JSON_STRING)) {
            return ingot_fail(err, INGOT_ERR_BAD_FILE,
                              "bad header: in " INGOT_SAFETENSORS_METADATA_KEY ", key '%.200s' %s", key->text,
                              ingot_json_string(key) ? "has a value that is not a string" : "goes on past a NUL");
        }
        INGOT_TRY(ingot_metadata_set_text(metadata, key->text, value->text, value->length, err));
    }
    return INGOT_OK;
}

static ingot_status read_shape(const ingot_json *shape, description *out, ingot_error *err) {
    if (!ingot_json_is(shape, INGOT_JSON_ARRAY))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "bad header: its shape is missing or not a list");
    if (shape->length > INGOT_MAX_RANK) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its %u dimensions are past the limit of %d", shape->length,
                          INGOT_MAX_RANK);
    }
    out->rank = 0;
    INGOT_JSON_EACH_ITEM (extent, shape) {
        if (ingot_json_u64(extent, &out->shape[out->rank++])) continue;
        const bool is_negative = ingot_json_is(extent, INGOT_JSON_NUMBER) && extent->text[0] == '-';
        return ingot_fail(err, INGOT_ERR_BAD_SHAPE, "bad shape: a dimension is %s",
                          is_negative ? "negative" : "not an integer of 64 bits");
    }
    return INGOT_OK;
}

static ingot_status read_offsets(const ingot_json *offsets, uint64_t data_start, description *out, ingot_error *err) {
    uint64_t begin, end;
    if (!ingot_json_is(offsets, INGOT_JSON_ARRAY) || offsets->length != 2 || !ingot_json_u64(offsets + 1, &begin) ||
        !ingot_json_u64(offsets + 2, &end)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "bad header: its data_offsets are missing or not two unsigned integers");
    }
    if (end < begin || !ingot_checked_add(data_start, end, &out->end)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "its data_offsets [%" PRIu64 ", %" PRIu64 "] are out of range: they end %s", begin, end,
                          end < begin ? "before they begin" : "past the end of the file");
    }
    out->begin = data_start + begin;
    return INGOT_OK;
}

static ingot_status check_size(const description *d, ingot_error *err) {
    uint64_t bytes;
    INGOT_TRY(ingot_stored_size(d->dtype, d->shape, d->rank, &bytes, err));
    const uint64_t count = ingot_shape_product(d->shape, d->rank);
    if (count % ingot_dtype_block_elements(d->dtype) != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "its %" PRIu64 " %s elements do not fill whole bytes, so the last block is partial", count,
                          d->type);
    }
    if (bytes == d->end - d->begin) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "size mismatch: its shape and dtype need %" PRIu64 " bytes, but its data_offsets give %" PRIu64,
                      bytes, d->end - d->begin);
}

static ingot_status describe(const ingot_json *entry, uint64_t data_start, description *out, ingot_error *err) {
    out->type = ingot_json_string(ingot_json_get(entry, "dtype"));
    if (!out->type) return ingot_fail(err, INGOT_ERR_BAD_FILE, "bad header: its dtype is missing or not a string");
    out->is_known = ingot_safetensors_find_dtype(out->type, &out->dtype);
    INGOT_TRY(read_shape(ingot_json_get(entry, "shape"), out, err));
    return read_offsets(ingot_json_get(entry, "data_offsets"), data_start, out, err);
}

static ingot_status add_tensor(const reader *r, const ingot_json *name, const description *d, ingot_error *err) {
    if (!d->is_known) {
        char type[100];
        snprintf(type, sizeof type, "safetensors dtype '%.60s'", d->type);
        return ingot_model_add_unknown(r->model, name->text, name->length, type, d->shape, d->rank, r->input->path,
                                       err);
    }
    /* One that ends too late is reported at the end, when the size that the file needs is known. */
    if (d->end <= ingot_buffer_size(r->input->bytes)) INGOT_TRY(ingot_in_tensor(name->text, check_size(d, err), err));
    const ingot_tensor_info info = {
        .name = name->text, .dtype = d->dtype, .rank = d->rank, .shape = d->shape, .bytes = d->end - d->begin};
    return ingot_model_add_stored(r->model, &info, name->length, r->input, d->begin, err);
}

static ingot_status read_member(void *context, const ingot_json *name, ingot_error *err) {
    reader *r = context;
    if (ingot_json_equals(name, INGOT_SAFETENSORS_METADATA_KEY)) {
        if (r->has_metadata) return ingot_fail(err, INGOT_ERR_BAD_JSON, "duplicate name '%s' in JSON", name->text);
        r->has_metadata = true;
        return read_metadata(name + 1, &r->model->metadata, err);
    }
    const size_t index = r->model->count;
    ingot_range *ranges = ingot_grow(r->ranges, &r->range_capacity, index + 1, sizeof *ranges);
    if (!ranges) return ingot_fail_memory(err);
    r->ranges = ranges;
    description d;
    INGOT_TRY(ingot_in_tensor(name->text, describe(name + 1, r->data_start, &d, err), err));
    INGOT_TRY(add_tensor(r, name, &d, err));
    ranges[index] = (ingot_range){d.begin, d.end, r->model->entries[index].info.name, name->length};
    return INGOT_OK;
}

/* The ranges are sorted and do not overlap. */
static ingot_status check_no_gap(const ingot_range *ranges, size_t count, uint64_t data_start, uint64_t size,
                                 ingot_error *err) {
    uint64_t covered = data_start;
    for (size_t i = 0; i < count && ranges[i].begin <= covered; i++) covered = ingot_max(covered, ranges[i].end);
    if (covered == size) return INGOT_OK;
    const bool is_trailing = count == 0 || ranges[count - 1].begin <= covered;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "gap: the %sbytes from offset %" PRIu64 " belong to no tensor",
                      is_trailing ? "trailing " : "", covered);
}

static ingot_status read_text(void *context, size_t offset, char *text, size_t length, ingot_error *err) {
    return ingot_buffer_read(((const reader *)context)->input->bytes, sizeof(uint64_t) + offset, text, length, err);
}

static ingot_status read_header(reader *r, ingot_error *err) {
    enum { USUAL_MEMBER_BYTES = 110 };
    const ingot_json_stream header = {r->data_start - sizeof(uint64_t), read_text, read_member, r};
    INGOT_TRY(ingot_model_reserve(r->model, header.length / USUAL_MEMBER_BYTES, err));
    const ingot_status status = ingot_json_parse_stream(&header, err);
    INGOT_TRY(status == INGOT_ERR_BAD_JSON ? ingot_in(NULL, "bad header", status, err) : status);
    INGOT_TRY(ingot_model_index_names(r->model, err));
    const uint64_t size = ingot_buffer_size(r->input->bytes);
    INGOT_TRY(ingot_ranges_check(r->ranges, r->model->count, size, err));
    return check_no_gap(r->ranges, r->model->count, r->data_start, size, err);
}

ingot_status ingot_safetensors_read(const ingot_input *input, ingot_model *model, ingot_error *err) {
    reader r = {.input = input, .model = model};
    INGOT_TRY(ingot_safetensors_data_start(input->bytes, &r.data_start, err));
    r.ranges = ingot_grow(NULL, &r.range_capacity, 1, sizeof *r.ranges);
    const ingot_status status = r.ranges ? read_header(&r, err) : ingot_fail_memory(err);
    free(r.ranges);
    return status;
}
