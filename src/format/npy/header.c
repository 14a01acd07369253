/* The npy header. It is a Python literal, which is parsed and never evaluated. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/number_text.h"
#include "base/text.h"
#include "format/npy/npy.h"
#include "format/ranges.h"

#define MAGIC "\x93NUMPY"
#define NAME_IT "; they are unsupported until their type is named, as in ingot convert --npy-dtype "

enum { VERSION_BYTES = 2, LENGTH_OFFSET = INGOT_NPY_MAGIC_BYTES + VERSION_BYTES, LATEST_VERSION = 3, SHOWN = 40 };

/* The first code of a dtype is the one that is written. */
static const struct {
    const char *code;
    ingot_dtype dtype;
} dtypes[] = {
    {"f4", INGOT_DTYPE_F32}, {"f2", INGOT_DTYPE_F16}, {"f8", INGOT_DTYPE_F64},   {"i1", INGOT_DTYPE_I8},
    {"i2", INGOT_DTYPE_I16}, {"i4", INGOT_DTYPE_I32}, {"i8", INGOT_DTYPE_I64},   {"u1", INGOT_DTYPE_U8},
    {"u2", INGOT_DTYPE_U16}, {"u4", INGOT_DTYPE_U32}, {"u8", INGOT_DTYPE_U64},   {"b1", INGOT_DTYPE_BOOL},
    {"?", INGOT_DTYPE_BOOL}, {"c8", INGOT_DTYPE_C64}, {"c16", INGOT_DTYPE_C128},
};

static const char *code_of(ingot_dtype dtype) {
    for (size_t i = 0; i < INGOT_COUNT_OF(dtypes); i++) {
        if (dtypes[i].dtype == dtype) return dtypes[i].code;
    }
    return NULL;
}

bool ingot_npy_holds(ingot_dtype dtype) { return code_of(dtype) != NULL; }

bool ingot_npy_has_magic(const uint8_t head[INGOT_NPY_MAGIC_BYTES]) {
    return memcmp(head, MAGIC, INGOT_NPY_MAGIC_BYTES) == 0;
}

/* ---- Tokens. `*at` moves through text that ends in NUL. */

static char peek(char **at) {
    *at += strspn(*at, " \t\r\n");
    return **at;
}

static bool take(char **at, const char *token) {
    peek(at);
    if (!ingot_starts_with(*at, token)) return false;
    *at += strlen(token);
    return true;
}

/* Terminates the string in place, with its escapes as they are. NULL if none comes next. */
static const char *take_string(char **at) {
    if (!take(at, "u'") && !take(at, "'") && !take(at, "\"")) return NULL;
    const char quote = (*at)[-1];
    char *text = *at, *end = text;
    while (*end && *end != quote) end += end[0] == '\\' && end[1] ? 2 : 1;
    if (!*end) return NULL;
    *end = '\0';
    *at = end + 1;
    return text;
}

/* Passes over a list or tuple, whatever it holds. */
static bool skip_brackets(char **at) {
    size_t depth = 0;
    do {
        const char next = peek(at);
        if (next == '\0' || next == '\'' || next == '"') {
            if (!take_string(at)) return false;
            continue;
        }
        if (next == '[' || next == '(') depth++;
        if (next == ']' || next == ')') depth--;
        ++*at;
    } while (depth > 0);
    return true;
}

/* ---- The three values */

static ingot_status fail_header(const char *cause, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "bad header: %s", cause);
}

static const char *explain_code(const char *code) {
    if (*code == 'O') return "an object array: a Python pickle, which is never evaluated because it can run code";
    if (*code == 'S' || *code == 'U') return "a text array, which is unsupported";
    if (*code == 'M' || *code == 'm') return "an array of dates or times, which is unsupported";
    if (strcmp(code, "V2") == 0) return "raw bytes, as ml_dtypes saves BF16" NAME_IT "BF16";
    if (strcmp(code, "V1") == 0) return "raw bytes, as ml_dtypes saves FP8" NAME_IT "F8_E4M3";
    if (strcmp(code, "f1") == 0) return "raw bytes, as ml_dtypes saves F8_E5M2" NAME_IT "F8_E5M2";
    if (*code == 'V') return "raw bytes, which are unsupported";
    return "an unsupported dtype";
}

static ingot_status parse_descr(char **at, ingot_npy_header *out, ingot_error *err) {
    if (peek(at) == '[' || peek(at) == '(') {
        snprintf(out->other_type, sizeof out->other_type, "a NumPy structured array, which is an unsupported dtype");
        return skip_brackets(at) ? INGOT_OK : fail_header("its descr has no end", err);
    }
    const char *descr = take_string(at);
    if (!descr) return fail_header("its descr is not a string", err);
    out->is_big_endian = *descr == '>';
    const char *code = *descr && strchr("<>|=", *descr) ? descr + 1 : descr;
    for (size_t i = 0; i < INGOT_COUNT_OF(dtypes); i++) {
        out->dtype = dtypes[i].dtype;
        if (strcmp(code, dtypes[i].code) == 0) return INGOT_OK;
    }
    snprintf(out->other_type, sizeof out->other_type, "NumPy descr '%.*s', %s", SHOWN, descr, explain_code(code));
    out->raw_width = strcmp(code, "V2") == 0 ? 2 : strcmp(code, "V1") == 0 || strcmp(code, "f1") == 0;
    return INGOT_OK;
}

static ingot_status parse_order(char **at, ingot_npy_header *out, ingot_error *err) {
    out->is_fortran = take(at, "True");
    return out->is_fortran || take(at, "False") ? INGOT_OK : fail_header("its fortran_order is not True or False", err);
}

static ingot_status parse_extent(char **at, uint64_t *out, ingot_error *err) {
    if (peek(at) == '-') return ingot_fail(err, INGOT_ERR_BAD_SHAPE, "bad shape: a dimension is negative");
    const size_t digits = strspn(*at, "0123456789");
    if (!ingot_parse_u64(*at, digits, out)) {
        return ingot_fail(err, INGOT_ERR_BAD_SHAPE, "bad shape: a dimension %s",
                          digits > 0 ? "overflows 64 bits" : "is not an integer");
    }
    *at += digits;
    take(at, "L"); /* Python 2's long. */
    return INGOT_OK;
}

static ingot_status parse_shape(char **at, ingot_npy_header *out, ingot_error *err) {
    if (!take(at, "(")) return fail_header("its shape is not a tuple", err);
    while (!take(at, ")")) {
        if (out->rank == INGOT_MAX_RANK)
            return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its dimensions are past the limit of %d", INGOT_MAX_RANK);
        INGOT_TRY(parse_extent(at, &out->shape[out->rank++], err));
        if (!take(at, ",") && peek(at) != ')') return fail_header("its shape is not a tuple of integers", err);
    }
    return INGOT_OK;
}

/* ---- The dict */

static const struct {
    const char *name;
    ingot_status (*parse)(char **at, ingot_npy_header *out, ingot_error *err);
} keys[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static ingot_status parse_item(char **at, bool *is_seen, ingot_npy_header *out, ingot_error *err) {
    const char *key = take_string(at);
    if (!key || !take(at, ":")) return fail_header("a key or the dict's end is missing", err);
    for (size_t i = 0; i < INGOT_COUNT_OF(keys); i++) {
        if (is_seen[i] || strcmp(key, keys[i].name) != 0) continue;
        is_seen[i] = true;
        return keys[i].parse(at, out, err);
    }
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "bad header: the key '%.*s' is unknown or repeated", SHOWN, key);
}

static ingot_status parse_dict(char *at, ingot_npy_header *out, ingot_error *err) {
    bool is_seen[INGOT_COUNT_OF(keys)] = {0};
    if (!take(&at, "{")) return fail_header("it is not a Python dict", err);
    while (!take(&at, "}")) {
        INGOT_TRY(parse_item(&at, is_seen, out, err));
        if (!take(&at, ",") && peek(&at) != '}') return fail_header("a comma or the dict's end is missing", err);
    }
    if (peek(&at) != '\0') return fail_header("text follows the dict", err);
    for (size_t i = 0; i < INGOT_COUNT_OF(keys); i++) {
        if (!is_seen[i]) return ingot_fail(err, INGOT_ERR_BAD_FILE, "bad header: the %s key is missing", keys[i].name);
    }
    return INGOT_OK;
}

ingot_status ingot_npy_take_named(const char *named, size_t width, ingot_npy_header *header, ingot_error *err) {
    size_t widths_seen = 0;
    for (const char *at = named; at && *at; at += strspn(at, ", ")) {
        char name[SHOWN];
        const size_t length = strcspn(at, ", ");
        snprintf(name, sizeof name, "%.*s", (int)ingot_min(length, SHOWN - 1), at);
        at += length;
        ingot_dtype dtype;
        INGOT_TRY(ingot_in(NULL, "--npy-dtype", ingot_dtype_parse(name, &dtype, err), err));
        const size_t bytes = ingot_dtype_block_bytes(dtype);
        if (!ingot_dtype_is_plain(dtype) || !ingot_dtype_is_float(dtype) || code_of(dtype) || (widths_seen & bytes)) {
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                              "--npy-dtype takes BF16, one FP8 type, or both with a comma between, not '%.100s'",
                              named);
        }
        widths_seen |= bytes;
        if (bytes != width) continue;
        header->dtype = dtype;
        *header->other_type = '\0';
    }
    return INGOT_OK;
}

static ingot_status find_dict(const ingot_buffer *bytes, uint64_t *start, uint64_t *length, ingot_error *err) {
    const uint64_t size = ingot_buffer_size(bytes);
    uint8_t preamble[LENGTH_OFFSET + sizeof(uint32_t)] = {0};
    INGOT_TRY(ingot_buffer_read(bytes, 0, preamble, ingot_min(size, sizeof preamble), err));
    const unsigned major = preamble[INGOT_NPY_MAGIC_BYTES], minor = preamble[INGOT_NPY_MAGIC_BYTES + 1];
    const size_t width = major == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    *start = LENGTH_OFFSET + width;
    *length = ingot_load_unsigned(preamble + LENGTH_OFFSET, width);
    if (size < *start) return ingot_fail_truncated(err, "the header length", size, *start);
    if (!ingot_npy_has_magic(preamble)) return fail_header("it does not start with npy's magic", err);
    if (major < 1 || major > LATEST_VERSION || minor != 0) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "unsupported npy version %u.%u: ingot reads 1.0 to %d.0", major,
                          minor, LATEST_VERSION);
    }
    if (size < *start + *length) return ingot_fail_truncated(err, "the header", size, *start + *length);
    if (*length <= INGOT_NPY_MAX_HEADER_BYTES) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the header of %" PRIu64 " bytes is past the limit of %d", *length,
                      INGOT_NPY_MAX_HEADER_BYTES);
}

ingot_status ingot_npy_header_read(const ingot_buffer *bytes, const char *named, ingot_npy_header *out,
                                   ingot_error *err) {
    uint64_t start, length;
    INGOT_TRY(find_dict(bytes, &start, &length, err));
    *out = (ingot_npy_header){.data_start = start + length};
    char *text = calloc(length + 1, 1);
    if (!text) return ingot_fail_memory(err);
    ingot_status status = ingot_buffer_read(bytes, start, text, length, err);
    if (status == INGOT_OK) status = parse_dict(text, out, err);
    free(text);
    INGOT_TRY(status);
    INGOT_TRY(ingot_npy_take_named(named, out->raw_width, out, err));
    return *out->other_type ? INGOT_OK : ingot_stored_size(out->dtype, out->shape, out->rank, &out->data_bytes, err);
}

/* Version 1.0 always does: even the highest rank is far from its limit of 65,535 bytes. */
void ingot_npy_header_write(ingot_bytes *out, const ingot_tensor_info *info) {
    const size_t start = out->size, dict_offset = LENGTH_OFFSET + sizeof(uint16_t);
    ingot_bytes_append(out, MAGIC "\1\0\0\0", dict_offset);
    ingot_bytes_printf(out, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                       ingot_dtype_block_bytes(info->dtype) == 1 ? '|' : '<', code_of(info->dtype));
    for (size_t k = 0; k < info->rank; k++) ingot_bytes_printf(out, "%s%" PRIu64, k > 0 ? ", " : "", info->shape[k]);
    ingot_bytes_text(out, info->rank == 1 ? ",), }" : "), }");
    const size_t written = out->size - start, size = ingot_round_up(written + 1, INGOT_NPY_ALIGNMENT);
    ingot_bytes_printf(out, "%*s", (int)(size - written), "\n");
    if (!out->failed) ingot_store_u16(out->data + start + LENGTH_OFFSET, (uint16_t)(size - dict_offset));
}
