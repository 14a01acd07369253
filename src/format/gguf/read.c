/* From a GGUF header to metadata and tensors. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/endian.h"
#include "dtype/dtype.h"
#include "format/byte_order.h"
#include "format/gguf/gguf.h"
#include "format/gguf/header.h"
#include "format/ranges.h"

typedef struct {
    const ingot_input *input;
    ingot_model *model;
    ingot_gguf_header header;
    uint64_t alignment, data_start;
    bool has_folded_shapes;
} reader;

typedef struct {
    const char *name;
    size_t name_length, rank;
    uint64_t shape[INGOT_MAX_RANK];
    uint32_t type_id;
    bool is_known;
    ingot_dtype dtype;
    uint64_t offset; /* From the start of the data. */
} table_row;

static uint64_t take(const uint8_t **at, size_t width) {
    *at += width;
    return ingot_load_unsigned(*at - width, width);
}

static const char *take_string(const uint8_t **at, size_t *length) {
    *length = take(at, sizeof(uint64_t));
    *at += *length;
    return (const char *)*at - *length;
}

static void take_row(const uint8_t **at, table_row *row) {
    row->name = take_string(at, &row->name_length);
    row->rank = take(at, sizeof(uint32_t));
    for (size_t k = row->rank; k-- > 0;) row->shape[k] = take(at, sizeof(uint64_t)); /* Stored innermost first. */
    row->type_id = (uint32_t)take(at, sizeof(uint32_t));
    row->is_known = ingot_dtype_find_ggml_id(row->type_id, &row->dtype);
    row->offset = take(at, sizeof(uint64_t));
}

static ingot_status read_key(reader *r, const uint8_t **at, const char *key, size_t length, ingot_error *err) {
    const size_t prefix_length = strlen(INGOT_GGUF_SHAPE_KEY_PREFIX);
    ingot_metadata *metadata = &r->model->metadata;
    if (memchr(key, '\0', length)) return ingot_fail(err, INGOT_ERR_BAD_FILE, "its name goes on past a NUL byte");
    if (ingot_name_index_find(&metadata->index, key, length) != INGOT_NO_INDEX)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "duplicate name");
    r->has_folded_shapes |= length >= prefix_length && memcmp(key, INGOT_GGUF_SHAPE_KEY_PREFIX, prefix_length) == 0;
    const ingot_value_type type = (ingot_value_type)take(at, sizeof(uint32_t));
    const uint8_t *value = *at;
    *at = ingot_value_end(type, value);
    return ingot_metadata_borrow(metadata, key, length, type, value, (size_t)(*at - value), err);
}

static ingot_status read_metadata(reader *r, ingot_error *err) {
    const uint8_t *at = r->header.bytes + INGOT_GGUF_PREAMBLE_BYTES;
    for (uint64_t i = 0; i < r->header.key_count; i++) {
        size_t length;
        const char *key = take_string(&at, &length);
        INGOT_TRY(ingot_in_named("metadata key", key, length, read_key(r, &at, key, length, err), err));
    }
    ingot_ggml_check_metadata(&r->model->metadata, &r->model->objections);
    return INGOT_OK;
}

/* The format asks for a multiple of 8 and ggml for a power of two. Either is read. */
static ingot_status read_alignment(reader *r, ingot_error *err) {
    ingot_value value = {INGOT_VALUE_U32, .as.u = INGOT_GGUF_DEFAULT_ALIGNMENT};
    ingot_metadata_get(&r->model->metadata, INGOT_GGUF_ALIGNMENT_KEY, &value);
    if (!ingot_value_as_count(&value, &r->alignment) || r->alignment > UINT32_MAX) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, INGOT_GGUF_ALIGNMENT_KEY " is not a u32");
    }
    const bool is_power_of_two = __builtin_popcountll(r->alignment) == 1;
    if (r->alignment == 0 || (!is_power_of_two && r->alignment % 8 != 0)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          INGOT_GGUF_ALIGNMENT_KEY " is %" PRIu64 ", which is not a power of two", r->alignment);
    }
    if (!is_power_of_two || value.type != INGOT_VALUE_U32) {
        ingot_warn(&r->model->objections, NULL, "ggml cannot load an alignment that is not a u32 and a power of two");
    }
    r->data_start = ingot_round_up(r->header.size, r->alignment);
    return INGOT_OK;
}

static ingot_status range_of(const reader *r, const table_row *row, ingot_range *range, ingot_error *err) {
    uint64_t bytes = 0;
    if (row->is_known) INGOT_TRY(ingot_stored_size(row->dtype, row->shape, row->rank, &bytes, err));
    if (row->offset % r->alignment != 0) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "its offset %" PRIu64 " is not a multiple of the alignment %" PRIu64,
                          row->offset, r->alignment);
    }
    *range = (ingot_range){.name = row->name, .name_length = row->name_length};
    if (!ingot_checked_add(r->data_start, row->offset, &range->begin) ||
        !ingot_checked_add(range->begin, bytes, &range->end)) {
        return ingot_fail_truncated(err, "its data", ingot_buffer_size(r->input->bytes), UINT64_MAX);
    }
    /* An empty tensor may lie in final padding that was never written. */
    const uint64_t file_size = ingot_buffer_size(r->input->bytes);
    if (bytes == 0 && range->begin == ingot_round_up(file_size, r->alignment)) range->begin = range->end = file_size;
    return INGOT_OK;
}

static ingot_status check_table(reader *r, ingot_range *ranges, ingot_error *err) {
    const uint8_t *at = r->header.bytes + r->header.table_offset;
    uint64_t packed_end = 0; /* Where the next tensor starts, if they lie in order with no gaps. */
    bool is_packed = true, all_known = true;
    for (size_t i = 0; i < r->header.tensor_count; i++) {
        table_row row;
        take_row(&at, &row);
        INGOT_TRY(ingot_in_named("tensor", row.name, row.name_length, range_of(r, &row, &ranges[i], err), err));
        all_known &= row.is_known;
        is_packed &= row.offset == packed_end;
        packed_end = row.offset + ingot_round_up(ranges[i].end - ranges[i].begin, r->alignment);
    }
    const uint64_t file_size = ingot_buffer_size(r->input->bytes);
    INGOT_TRY(ingot_ranges_check(ranges, r->header.tensor_count, file_size, err));
    ingot_notes *notes = &r->model->objections;
    if (all_known && !is_packed)
        ingot_warn(notes, NULL, "ggml cannot load tensors that are out of order or have gaps between them");
    if (packed_end > 0 && r->data_start + packed_end > file_size)
        ingot_warn(notes, NULL, "ggml cannot load a last tensor that lacks its padding");
    if (r->header.big_endian) ingot_warn(notes, NULL, "ggml cannot load a big-endian file on a little-endian machine");
    return INGOT_OK;
}

static ingot_status add_unknown(reader *r, const table_row *row, ingot_error *err) {
    static const char *const removed[] = {
        [4] = "Q4_2",      [5] = "Q4_3",        [31] = "Q4_0_4_4",   [32] = "Q4_0_4_8",
        [33] = "Q4_0_8_8", [36] = "IQ4_NL_4_4", [37] = "IQ4_NL_4_8", [38] = "IQ4_NL_8_8"};
    char type[100];
    if (row->type_id < INGOT_COUNT_OF(removed) && removed[row->type_id]) {
        snprintf(type, sizeof type, "ggml type id %" PRIu32 " (%s, removed from ggml)", row->type_id,
                 removed[row->type_id]);
    } else {
        snprintf(type, sizeof type, "ggml type id %" PRIu32, row->type_id);
    }
    return ingot_model_add_unknown(r->model, row->name, row->name_length, type, row->shape, row->rank, r->input->path,
                                   err);
}

/* Whether folding the leading axes of `shape` gives the row's. */
static bool folds_to(const uint64_t *shape, size_t rank, const table_row *row) {
    const size_t kept = INGOT_GGML_MAX_RANK - 1;
    uint64_t folded;
    return row->rank == INGOT_GGML_MAX_RANK && rank > row->rank && ingot_checked_product(shape, rank - kept, &folded) &&
           folded == row->shape[0] && memcmp(shape + rank - kept, row->shape + 1, kept * sizeof *shape) == 0;
}

/* A record that does not fit is ignored: another tool may have changed the tensor and kept our key. */
static void unfold(const reader *r, table_row *row) {
    char key[sizeof INGOT_GGUF_SHAPE_KEY_PREFIX + INGOT_GGML_MAX_NAME];
    if (row->name_length > INGOT_GGML_MAX_NAME) return;
    snprintf(key, sizeof key, INGOT_GGUF_SHAPE_KEY_PREFIX "%.*s", (int)row->name_length, row->name);
    ingot_value record;
    if (!ingot_metadata_get(&r->model->metadata, key, &record) || record.type != INGOT_VALUE_ARRAY) return;
    const size_t rank = record.as.array.count;
    if (record.as.array.type != INGOT_VALUE_U64 || rank > INGOT_MAX_RANK) return;
    uint64_t shape[INGOT_MAX_RANK];
    memcpy(shape, record.as.array.items, rank * sizeof *shape);
    if (!folds_to(shape, rank, row)) return;
    memcpy(row->shape, shape, rank * sizeof *shape);
    row->rank = rank;
}

static ingot_status make_tensor(const reader *r, const table_row *row, ingot_tensor **out, ingot_error *err) {
    ingot_range range;
    INGOT_TRY(range_of(r, row, &range, err));
    if (!r->header.big_endian)
        return ingot_tensor_from_buffer(r->input->bytes, range.begin, row->dtype, row->shape, row->rank, out, err);
    ingot_buffer *swapped;
    INGOT_TRY(ingot_buffer_swapped(r->input->bytes, range.begin, range.end - range.begin, row->dtype, &swapped, err));
    const ingot_status status = ingot_tensor_from_buffer(swapped, 0, row->dtype, row->shape, row->rank, out, err);
    ingot_buffer_release(swapped);
    return status;
}

static ingot_status add_tensor(reader *r, table_row *row, ingot_error *err) {
    if (!row->is_known) return add_unknown(r, row, err);
    const size_t stored_rank = row->rank;
    if (r->has_folded_shapes) unfold(r, row);
    ingot_tensor *tensor = NULL;
    INGOT_TRY(ingot_in_named("tensor", row->name, row->name_length, make_tensor(r, row, &tensor, err), err));
    INGOT_TRY(ingot_model_adopt(r->model, row->name, row->name_length, tensor, r->input->path, err));
    ingot_tensor_info stored = r->model->entries[r->model->count - 1].info;
    stored.shape += stored.rank - stored_rank;
    stored.rank = stored_rank;
    ingot_ggml_check_tensor(&stored, &r->model->objections);
    return INGOT_OK;
}

static ingot_status read_tensors(reader *r, ingot_error *err) {
    ingot_range *ranges = calloc(r->header.tensor_count + 1, sizeof *ranges);
    const ingot_status status = ranges ? check_table(r, ranges, err) : ingot_fail_memory(err);
    free(ranges);
    INGOT_TRY(status);
    INGOT_TRY(ingot_model_reserve(r->model, r->header.tensor_count, err));
    const uint8_t *at = r->header.bytes + r->header.table_offset;
    for (size_t i = 0; i < r->header.tensor_count; i++) {
        table_row row;
        take_row(&at, &row);
        INGOT_TRY(add_tensor(r, &row, err));
    }
    return INGOT_OK;
}

ingot_status ingot_gguf_read(const ingot_input *input, ingot_model *model, ingot_error *err) {
    reader r = {.input = input, .model = model};
    INGOT_TRY(ingot_gguf_header_load(input->bytes, &r.header, err));
    model->metadata.header = r.header.bytes;
    INGOT_TRY(read_metadata(&r, err));
    INGOT_TRY(read_alignment(&r, err));
    return read_tensors(&r, err);
}
