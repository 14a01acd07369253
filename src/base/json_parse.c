/* Parsing JSON with yajl, plus the checks that it lacks. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <yajl/yajl_parse.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/name_index.h"
#include "base/text.h"

typedef struct {
    ingot_json *values;
    size_t count, capacity;
    char *texts, *texts_end; /* A text with its NUL is never longer than it was in the input, with its delimiter. */
    size_t open[INGOT_JSON_MAX_DEPTH], depth;
    yajl_handle handle;
    const ingot_json_stream *stream; /* NULL if `input` is the whole text. */
    ingot_scratch piece;             /* Holds a stream's `input`. */
    const char *input;
    const char *original; /* What `input` was before its non-finite numbers were masked, or NULL. */
    size_t length;
    size_t bytes_before, lines_before; /* `input`. */
    ingot_status status;
    ingot_error *err;
    /* yajl does not check its allocations, so a failed one jumps out of it, and its few blocks are freed from here. */
    void *blocks[16];
    jmp_buf out_of_memory;
} parser;

static void *resize_block(void *context, void *block, size_t size) {
    parser *p = context;
    for (size_t i = 0; i < INGOT_COUNT_OF(p->blocks); i++) {
        if (p->blocks[i] != block) continue;
        void *resized = realloc(block, size);
        if (!resized) break;
        return p->blocks[i] = resized;
    }
    longjmp(p->out_of_memory, 1);
}

static void *allocate_block(void *context, size_t size) { return resize_block(context, NULL, size); }

static void keep_block(void *context, void *block) { (void)context, (void)block; }

/* yajl's callbacks return 0 to stop. */
static int stop(parser *p, ingot_status status) {
    p->status = status;
    return 0;
}

static int add(parser *p, ingot_json_kind kind, const void *text, size_t length) {
    if (p->count == p->capacity) {
        if (p->count >= INGOT_JSON_MAX_VALUES) {
            return stop(p, ingot_fail(p->err, INGOT_ERR_BAD_JSON, "JSON holds more than the limit of %d values",
                                      INGOT_JSON_MAX_VALUES));
        }
        ingot_json *grown = ingot_grow(p->values, &p->capacity, p->count + 1, sizeof *grown);
        if (!grown) return stop(p, ingot_fail_memory(p->err));
        p->values = grown;
    }
    p->values[p->count++] = (ingot_json){text ? p->texts_end : NULL, (uint32_t)length, 1, kind & 15U};
    if (p->depth > 0) p->values[p->open[p->depth - 1]].length++;
    if (text) {
        memcpy(p->texts_end, text, length);
        p->texts_end[length] = '\0';
        p->texts_end += length + 1;
    }
    return 1;
}

/* A stream's members are handed over, and then forgotten. */
static int finish_value(parser *p) {
    const size_t root = 1, root_and_key = 2;
    if (!p->stream || p->depth > 1) return 1;
    if (p->values[0].kind != INGOT_JSON_OBJECT)
        return stop(p, ingot_fail(p->err, INGOT_ERR_BAD_JSON, "it is not a JSON object"));
    if (p->count <= root_and_key) return 1;
    p->status = p->stream->visit(p->stream->context, &p->values[root], p->err);
    p->count = root;
    p->values[0].length = 0;
    p->texts_end = p->texts;
    return p->status == INGOT_OK;
}

static int add_scalar(parser *p, ingot_json_kind kind, const void *text, size_t length) {
    return add(p, kind, text, length) && finish_value(p);
}

static int open_container(parser *p, ingot_json_kind kind) {
    if (p->depth == INGOT_JSON_MAX_DEPTH) {
        return stop(p, ingot_fail(p->err, INGOT_ERR_BAD_JSON, "JSON is nested deeper than the limit of %d",
                                  INGOT_JSON_MAX_DEPTH));
    }
    if (!add(p, kind, NULL, 0)) return 0;
    p->open[p->depth++] = p->count - 1;
    return 1;
}

static ingot_json *close_container(parser *p) {
    const size_t start = p->open[--p->depth];
    p->values[start].span = (p->count - start) & 0xFFFFFFFU;
    return &p->values[start];
}

static const ingot_json *repeated_key_of_few(const ingot_json *object) {
    INGOT_JSON_EACH_KEY (key, object) {
        for (const ingot_json *before = object + 1; before != key; before += 1 + before[1].span) {
            if (before->length == key->length && memcmp(before->text, key->text, key->length) == 0) return key;
        }
    }
    return NULL;
}

static ingot_status check_keys(const ingot_json *object, ingot_error *err) {
    enum { FEW = 16 };
    const ingot_json *repeated = NULL;
    if (object->length <= FEW) {
        repeated = repeated_key_of_few(object);
    } else {
        ingot_name_index seen = {0};
        if (!ingot_name_index_reserve(&seen, object->length)) return ingot_fail_memory(err);
        INGOT_JSON_EACH_KEY (key, object) {
            const size_t number = seen.count;
            if (!repeated && ingot_name_index_add(&seen, key->text, key->length, number) != number) repeated = key;
        }
        ingot_name_index_free(&seen);
    }
    return repeated ? ingot_fail(err, INGOT_ERR_BAD_JSON, "duplicate name '%.200s' in JSON", repeated->text) : INGOT_OK;
}

static int on_null(void *p) { return add_scalar(p, INGOT_JSON_NULL, NULL, 0); }
static int on_bool(void *p, int value) { return add_scalar(p, value ? INGOT_JSON_TRUE : INGOT_JSON_FALSE, NULL, 0); }
static int on_array(void *p) { return open_container(p, INGOT_JSON_ARRAY); }
static int on_array_end(void *p) { return close_container(p) && finish_value(p); }
static int on_object(void *p) { return open_container(p, INGOT_JSON_OBJECT); }

static int on_string(void *p, const unsigned char *text, size_t length) {
    return add_scalar(p, INGOT_JSON_STRING, length > 0 ? (const char *)text : "", length);
}

static int on_number(void *context, const char *text, size_t length) {
    parser *p = context;
    const uintptr_t offset = (uintptr_t)text - (uintptr_t)p->input;
    return add_scalar(p, INGOT_JSON_NUMBER, p->original && offset < p->length ? p->original + offset : text, length);
}

static int on_object_end(void *context) {
    parser *p = context;
    ingot_json *object = close_container(p);
    object->length /= 2; /* Keys and values were both counted. */
    p->status = check_keys(object, p->err);
    return p->status == INGOT_OK && finish_value(p);
}

static size_t count_lines(const char *text, size_t length) {
    size_t lines = 0;
    for (const char *at = text; (at = memchr(at, '\n', length - (size_t)(at - text))); at++) lines++;
    return lines;
}

static ingot_status fail_at(const parser *p, size_t offset, const char *what) {
    return ingot_fail(p->err, INGOT_ERR_BAD_JSON, "invalid JSON at byte %zu (line %zu): %s", p->bytes_before + offset,
                      1 + p->lines_before + count_lines(p->input, offset), what);
}

static ingot_status explain_syntax(const parser *p) {
    char *message = (char *)yajl_get_error(p->handle, 0, NULL, 0);
    message[strcspn(message, "\n")] = '\0';
    const char *detail = strstr(message, ": ");
    return fail_at(p, ingot_min(yajl_get_bytes_consumed(p->handle), p->length), detail ? detail + 2 : message);
}

typedef enum { NO_HALF, HIGH_HALF, LOW_HALF } half_kind;

/* Which half of a surrogate pair the escape at `at` is. */
static half_kind surrogate_half(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u' || (at[2] | 0x20) != 'd' || at[3] == '\0') return NO_HALF;
    return strchr("89abAB", at[3]) ? HIGH_HALF : strchr("cdefCDEF", at[3]) ? LOW_HALF : NO_HALF;
}

/* yajl would put '?' or invalid UTF-8 in place of a lone half. */
static ingot_status check_escapes(const parser *p) {
    const char *end = p->input + p->length;
    for (const char *at = p->input; end - at >= 2 && (at = memchr(at, '\\', (size_t)(end - at - 1)));) {
        const half_kind half = surrogate_half(at, end);
        if (half == LOW_HALF || (half == HIGH_HALF && surrogate_half(at + 6, end) != LOW_HALF))
            return fail_at(p, (size_t)(at - p->input), "half of a surrogate pair");
        at += half == HIGH_HALF ? 12 : 2;
    }
    return INGOT_OK;
}

static ingot_status feed(parser *p) {
    const size_t valid = ingot_utf8_prefix(p->input, p->length);
    if (valid < p->length) return fail_at(p, valid, "not UTF-8");
    INGOT_TRY(check_escapes(p));
    const yajl_status result = yajl_parse(p->handle, (const unsigned char *)p->input, p->length);
    return result == yajl_status_error ? explain_syntax(p) : p->status;
}

/* A piece stays in the cache. It ends at a comma, which cannot be inside a character or an escape. */
static ingot_status read_piece(parser *p, size_t offset) {
    enum { USUAL_PIECE = 1 << 16 };
    const size_t left = p->stream->length - offset;
    for (size_t wanted = USUAL_PIECE;; wanted *= 2) {
        const size_t length = ingot_min(wanted, left);
        char *text = (char *)ingot_scratch_take(&p->piece, length);
        if (!text) return ingot_fail_memory(p->err);
        INGOT_TRY(p->stream->read(p->stream->context, offset, text, length, p->err));
        size_t whole = length;
        while (length != left && whole > 0 && text[whole - 1] != ',') whole--;
        if (whole == 0) continue;
        const size_t mark = offset == 0 ? ingot_byte_order_mark_length(text, length) : 0;
        p->input = text + mark;
        p->length = whole - mark;
        p->bytes_before = offset + mark;
        return INGOT_OK;
    }
}

static ingot_status feed_stream(parser *p) {
    while (p->bytes_before + p->length < p->stream->length) {
        INGOT_TRY(read_piece(p, p->bytes_before + p->length));
        INGOT_TRY(feed(p));
        p->lines_before += count_lines(p->input, p->length);
    }
    return INGOT_OK;
}

static ingot_status run_yajl(parser *p) {
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_bool,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_string,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    if (setjmp(p->out_of_memory)) return ingot_fail_memory(p->err);
    yajl_alloc_funcs allocator = {allocate_block, resize_block, keep_block, p};
    p->handle = yajl_alloc(&callbacks, &allocator, p);
    yajl_config(p->handle, yajl_dont_validate_strings, 1); /* Its check lets overlong forms through; ours does not. */
    INGOT_TRY(p->stream ? feed_stream(p) : feed(p));
    if (yajl_complete_parse(p->handle) == yajl_status_ok || p->status != INGOT_OK) return p->status;
    return ingot_fail(p->err, INGOT_ERR_BAD_JSON, "invalid JSON: it is incomplete, and may be truncated, at %zu bytes",
                      p->bytes_before + p->length);
}

/* `p` has its stream or its input. */
static ingot_status parse(parser *p, ingot_json_document *out) {
    const size_t length = p->stream ? p->stream->length : p->length;
    if (length > INGOT_JSON_MAX_BYTES) {
        return ingot_fail(p->err, INGOT_ERR_BAD_JSON, "JSON of %zu bytes is past the limit of %d", length,
                          INGOT_JSON_MAX_BYTES);
    }
    p->texts_end = p->texts = malloc(length + 1);
    if (!p->texts) return ingot_fail_memory(p->err);
    const ingot_status status = run_yajl(p);
    for (size_t i = 0; i < INGOT_COUNT_OF(p->blocks); i++) free(p->blocks[i]);
    ingot_scratch_free(&p->piece);
    *out = (ingot_json_document){p->values, p->texts};
    if (status != INGOT_OK) ingot_json_free(out);
    return status;
}

ingot_status ingot_json_parse(const char *text, size_t length, ingot_json_document *out, ingot_error *err) {
    *out = (ingot_json_document){0};
    const size_t mark = ingot_byte_order_mark_length(text, length);
    return parse(&(parser){.input = text + mark, .length = length - mark, .err = err}, out);
}

ingot_status ingot_json_parse_stream(const ingot_json_stream *stream, ingot_error *err) {
    ingot_json_document emptied;
    INGOT_TRY(parse(&(parser){.stream = stream, .err = err}, &emptied));
    ingot_json_free(&emptied);
    return INGOT_OK;
}

/* Overwrites each NaN and Infinity outside strings with as many digits. */
static void mask_non_finite(char *text, size_t length) {
    bool in_string = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"') in_string = !in_string;
        if (in_string) {
            i += text[i] == '\\';
        } else if (ingot_starts_with(text + i, "NaN") || ingot_starts_with(text + i, "Infinity")) {
            memset(text + i, '1', text[i] == 'N' ? strlen("NaN") : strlen("Infinity"));
        }
    }
}

ingot_status ingot_json_parse_as_python_writes(const char *text, size_t length, ingot_json_document *out,
                                               ingot_error *err) {
    const ingot_status strict = parse(&(parser){.input = text, .length = length, .err = err}, out);
    if (strict != INGOT_ERR_BAD_JSON || (!strstr(text, "NaN") && !strstr(text, "Infinity"))) return strict;
    char *masked = ingot_copy_text(text, length);
    if (!masked) return ingot_fail_memory(err);
    mask_non_finite(masked, length);
    const ingot_status status = parse(&(parser){.input = masked, .original = text, .length = length, .err = err}, out);
    free(masked);
    return status;
}

void ingot_json_free(ingot_json_document *document) {
    free(document->root);
    free(document->texts);
    *document = (ingot_json_document){0};
}
