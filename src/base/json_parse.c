/* Parsing JSON with yajl, plus the checks that it lacks. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <yajl/yajl_parse.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/file.h"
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
    const char *input;
    const char *original; /* What `input` was before its non-finite numbers were masked, or NULL. */
    size_t length;
    ingot_json_member_fn visit; /* NULL, or takes each member of the root, which is then forgotten. */
    void *context;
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

static int finish_value(parser *p) {
    const size_t root = 1, root_and_key = 2;
    if (!p->visit || p->depth > 1) return 1;
    if (p->values[0].kind != INGOT_JSON_OBJECT)
        return stop(p, ingot_fail(p->err, INGOT_ERR_BAD_JSON, "it is not a JSON object"));
    if (p->count <= root_and_key) return 1;
    p->status = p->visit(p->context, &p->values[root], p->err);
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

static size_t line_at(const char *text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++) line += text[i] == '\n';
    return line;
}

static ingot_status fail_at(const char *text, size_t offset, const char *what, ingot_error *err) {
    return ingot_fail(err, INGOT_ERR_BAD_JSON, "invalid JSON at byte %zu (line %zu): %s", offset, line_at(text, offset),
                      what);
}

static ingot_status explain_syntax(parser *p) {
    char *message = (char *)yajl_get_error(p->handle, 0, NULL, 0);
    message[strcspn(message, "\n")] = '\0';
    const char *detail = strstr(message, ": ");
    return fail_at(p->input, ingot_min(yajl_get_bytes_consumed(p->handle), p->length), detail ? detail + 2 : message,
                   p->err);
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
    yajl_config(p->handle, yajl_dont_validate_strings, 1); /* Its check lets overlong forms through; ours has run. */
    if (yajl_parse(p->handle, (const unsigned char *)p->input, p->length) == yajl_status_error)
        return explain_syntax(p);
    if (p->status != INGOT_OK || yajl_complete_parse(p->handle) == yajl_status_ok) return p->status;
    if (p->status != INGOT_OK) return p->status;
    return ingot_fail(p->err, INGOT_ERR_BAD_JSON, "invalid JSON: it is incomplete, and may be truncated, at %zu bytes",
                      p->length);
}

typedef enum { NO_HALF, HIGH_HALF, LOW_HALF } half_kind;

/* Which half of a surrogate pair the escape at `at` is. */
static half_kind surrogate_half(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u' || (at[2] | 0x20) != 'd' || at[3] == '\0') return NO_HALF;
    return strchr("89abAB", at[3]) ? HIGH_HALF : strchr("cdefCDEF", at[3]) ? LOW_HALF : NO_HALF;
}

/* yajl would put '?' or invalid UTF-8 in place of a lone half. */
static ingot_status check_escapes(const char *text, size_t length, ingot_error *err) {
    const char *end = text + length;
    for (const char *at = text; end - at >= 2 && (at = memchr(at, '\\', (size_t)(end - at - 1)));) {
        const half_kind half = surrogate_half(at, end);
        if (half == LOW_HALF || (half == HIGH_HALF && surrogate_half(at + 6, end) != LOW_HALF)) {
            return fail_at(text, (size_t)(at - text), "half of a surrogate pair", err);
        }
        at += half == HIGH_HALF ? 12 : 2;
    }
    return INGOT_OK;
}

/* `p` has its input, and whatever else is particular to this text. */
static ingot_status parse(parser *p, ingot_json_document *out) {
    const char *text = p->input;
    const size_t length = p->length;
    ingot_error *err = p->err;
    if (length > INGOT_JSON_MAX_BYTES) {
        return ingot_fail(err, INGOT_ERR_BAD_JSON, "JSON of %zu bytes is past the limit of %d", length,
                          INGOT_JSON_MAX_BYTES);
    }
    const size_t valid = ingot_utf8_prefix(text, length);
    if (valid < length) return fail_at(text, valid, "not UTF-8", err);
    INGOT_TRY(check_escapes(text, length, err));

    p->texts_end = p->texts = malloc(length + 1);
    if (!p->texts) return ingot_fail_memory(err);
    const ingot_status status = run_yajl(p);
    for (size_t i = 0; i < INGOT_COUNT_OF(p->blocks); i++) free(p->blocks[i]);
    *out = (ingot_json_document){p->values, p->texts};
    if (status != INGOT_OK) ingot_json_free(out);
    return status;
}

ingot_status ingot_json_parse(const char *text, size_t length, ingot_json_document *out, ingot_error *err) {
    *out = (ingot_json_document){0};
    const size_t mark = ingot_byte_order_mark_length(text, length);
    return parse(&(parser){.input = text + mark, .length = length - mark, .err = err}, out);
}

ingot_status ingot_json_parse_members(const char *text, size_t length, ingot_json_member_fn visit, void *context,
                                      ingot_error *err) {
    const size_t mark = ingot_byte_order_mark_length(text, length);
    parser p = {.input = text + mark, .length = length - mark, .visit = visit, .context = context, .err = err};
    ingot_json_document emptied;
    INGOT_TRY(parse(&p, &emptied));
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

static ingot_status parse_as_python_writes(const char *text, size_t length, ingot_json_document *out,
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

ingot_status ingot_json_load(const char *path, ingot_json_document *out, ingot_error *err) {
    *out = (ingot_json_document){0};
    char *text;
    size_t length;
    INGOT_TRY(ingot_file_load_text(path, INGOT_JSON_MAX_BYTES, &text, &length, err));
    const ingot_status status = parse_as_python_writes(text, length, out, err);
    free(text);
    return ingot_in_file(path, status, err);
}

void ingot_json_free(ingot_json_document *document) {
    free(document->root);
    free(document->texts);
    *document = (ingot_json_document){0};
}
