#include "format/torch/pickle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/memory.h"
#include "format/ranges.h"

/* A pickle's length is known only once it is parsed, so it is read through a window. */
enum { WINDOW_BYTES = 128 << 10 };

typedef struct {
    const ingot_buffer *bytes;
    uint64_t at, window_start, window_end;
    uint8_t *window;
    ingot_pickle *pickle;
    ingot_pickled **stack; /* NULL is a MARK. */
    size_t depth, stack_capacity;
    ingot_pickled **memo;
    size_t memo_count, memo_capacity;
    ingot_error *err;
} parser;

static ingot_status fail_damaged(const parser *p, const char *cause) {
    return ingot_fail(p->err, INGOT_ERR_BAD_FILE, "damaged pickle: %s, before its byte %" PRIu64, cause, p->at);
}

/* ---- Bytes */

static ingot_status skip(parser *p, uint64_t length) {
    const uint64_t size = ingot_buffer_size(p->bytes);
    if (!ingot_range_fits(p->at, length, size))
        return ingot_fail_truncated(p->err, "the pickle", size, p->at + ingot_min(length, INT64_MAX));
    p->at += length;
    return INGOT_OK;
}

/* The bytes last until the next call. */
static ingot_status take(parser *p, size_t length, const uint8_t **out) {
    const uint64_t start = p->at;
    INGOT_TRY(skip(p, length));
    if (p->at > p->window_end) {
        p->window_start = start;
        p->window_end = ingot_min(start + WINDOW_BYTES, ingot_buffer_size(p->bytes));
        INGOT_TRY(ingot_buffer_read(p->bytes, start, p->window, p->window_end - start, p->err));
    }
    *out = p->window + (start - p->window_start);
    return INGOT_OK;
}

static ingot_status take_number(parser *p, size_t width, uint64_t *out) {
    const uint8_t *bytes;
    INGOT_TRY(take(p, width, &bytes));
    *out = ingot_load_unsigned(bytes, width);
    return INGOT_OK;
}

/* ---- The stack */

static ingot_status push(parser *p, ingot_pickled *value) {
    ingot_pickled **stack = ingot_grow(p->stack, &p->stack_capacity, p->depth + 1, sizeof *stack);
    if (!stack) return ingot_fail_memory(p->err);
    p->stack = stack;
    p->stack[p->depth++] = value;
    return INGOT_OK;
}

static ingot_status push_new(parser *p, ingot_pickled value) {
    ingot_pickled *kept = ingot_arena_copy(&p->pickle->memory, &value, sizeof value);
    return kept ? push(p, kept) : ingot_fail_memory(p->err);
}

static ingot_pickled *top(const parser *p) { return p->stack[p->depth - 1]; }

/* Checks that the top `count` are values. */
static ingot_status need(const parser *p, size_t count) {
    for (size_t i = 1; i <= count; i++) {
        if (i > p->depth || !p->stack[p->depth - i]) return fail_damaged(p, "an opcode lacks its operands");
    }
    return INGOT_OK;
}

/* Takes the latest MARK from under the values that follow it, and counts those. */
static ingot_status remove_mark(parser *p, size_t *count) {
    for (*count = 0; *count < p->depth && p->stack[p->depth - 1 - *count];) ++*count;
    if (*count == p->depth) return fail_damaged(p, "an opcode lacks its mark");
    p->depth--;
    memmove(p->stack + p->depth - *count, p->stack + p->depth - *count + 1, *count * sizeof *p->stack);
    return INGOT_OK;
}

/* ---- Values */

static ingot_status push_integer(parser *p, int64_t integer) {
    return push_new(p, (ingot_pickled){INGOT_PICKLED_INTEGER, .integer = integer});
}

static ingot_status push_skipped(parser *p, uint64_t length) {
    INGOT_TRY(skip(p, length));
    return push_new(p, (ingot_pickled){.kind = INGOT_PICKLED_PLAIN});
}

static ingot_status push_signed(parser *p, uint64_t width) {
    if (width > sizeof(int64_t)) return push_skipped(p, width);
    uint64_t bits;
    INGOT_TRY(take_number(p, width, &bits));
    return push_integer(p, width > 0 ? ingot_sign_extend(bits, 8 * width) : 0);
}

static ingot_status push_copy(parser *p, ingot_pickled_kind kind, const void *text, size_t length) {
    const char *kept = ingot_arena_copy(&p->pickle->memory, text, length);
    if (!kept) return ingot_fail_memory(p->err);
    return push_new(p, (ingot_pickled){(uint8_t)kind, .count = (uint32_t)length, .text = kept});
}

static ingot_status push_text(parser *p, uint64_t length) {
    const size_t kept = ingot_min(length, INGOT_PICKLE_LONGEST_TEXT);
    const uint8_t *text;
    INGOT_TRY(take(p, kept, &text));
    INGOT_TRY(skip(p, length - kept));
    return push_copy(p, INGOT_PICKLED_TEXT, text, kept);
}

enum { LONGEST_GLOBAL = 255 }; /* Longer names are cut short, and match nothing. */

static ingot_status push_global_from_lines(parser *p) {
    char name[LONGEST_GLOBAL];
    for (size_t length = 0, lines = 0; length < INGOT_PICKLE_LONGEST_TEXT; length++) {
        const uint8_t *byte;
        INGOT_TRY(take(p, 1, &byte));
        if (*byte == '\n' && ++lines == 2)
            return push_copy(p, INGOT_PICKLED_GLOBAL, name, ingot_min(length, sizeof name));
        if (length < sizeof name) name[length] = (char)(*byte == '\n' ? '.' : *byte);
    }
    return fail_damaged(p, "a class's name has no end");
}

static ingot_status push_global_from_stack(parser *p) {
    INGOT_TRY(need(p, 2));
    ingot_pickled *const *parts = p->stack + (p->depth -= 2);
    if (parts[0]->kind != INGOT_PICKLED_TEXT || parts[1]->kind != INGOT_PICKLED_TEXT)
        return fail_damaged(p, "a class's name is not text");
    char name[LONGEST_GLOBAL + 1];
    snprintf(name, sizeof name, "%s.%s", parts[0]->text, parts[1]->text);
    return push_copy(p, INGOT_PICKLED_GLOBAL, name, strlen(name));
}

static ingot_status append(parser *p, ingot_pickled *holder, ingot_pickled *value) {
    ingot_pickled_item *item = ingot_arena_copy(&p->pickle->memory, &(ingot_pickled_item){value, NULL}, sizeof *item);
    if (!item) return ingot_fail_memory(p->err);
    *(holder->last ? &holder->last->next : &holder->first) = item;
    holder->last = item;
    holder->count++;
    return INGOT_OK;
}

static ingot_status pop_into(parser *p, ingot_pickled *holder, size_t count) {
    p->depth -= count;
    for (size_t i = 0; i < count; i++) INGOT_TRY(append(p, holder, p->stack[p->depth + i]));
    return INGOT_OK;
}

static ingot_status make_list(parser *p, size_t count) {
    INGOT_TRY(need(p, count));
    ingot_pickled list = {.kind = INGOT_PICKLED_LIST};
    INGOT_TRY(pop_into(p, &list, count));
    return push_new(p, list);
}

static ingot_status add_items(parser *p, size_t count, bool are_pairs) {
    INGOT_TRY(need(p, count + 1));
    ingot_pickled *holder = p->stack[p->depth - count - 1];
    if (holder->kind == INGOT_PICKLED_CALL && holder->count == 0) holder->has_pairs = are_pairs;
    const bool takes_items =
        holder->kind == INGOT_PICKLED_CALL || holder->kind == (are_pairs ? INGOT_PICKLED_DICT : INGOT_PICKLED_LIST);
    if (!takes_items || holder->has_pairs != are_pairs || (are_pairs && count % 2 != 0))
        return fail_damaged(p, "items do not fit what they are added to");
    return pop_into(p, holder, count);
}

/* Only a call's positional arguments are kept. */
static ingot_status make_call(parser *p, size_t operands) {
    INGOT_TRY(need(p, operands));
    ingot_pickled *const *parts = p->stack + (p->depth -= operands);
    return push_new(p, (ingot_pickled){INGOT_PICKLED_CALL, .callee = parts[0], .arguments = parts[1]});
}

static ingot_status build(parser *p) {
    INGOT_TRY(need(p, 2));
    ingot_pickled *state = p->stack[--p->depth];
    if (top(p)->kind == INGOT_PICKLED_CALL) top(p)->state = state;
    return INGOT_OK;
}

static ingot_status make_persistent(parser *p) {
    INGOT_TRY(need(p, 1));
    INGOT_TRY(push_new(p, (ingot_pickled){INGOT_PICKLED_PERSISTENT, .arguments = p->stack[--p->depth]}));
    return append(p, &p->pickle->persistent, top(p));
}

/* Picklers number the memo's entries in order, from 0 or 1. */
static ingot_status memoize(parser *p, uint64_t index) {
    INGOT_TRY(need(p, 1));
    if (index > p->pickle->opcodes + UINT8_MAX) {
        return ingot_fail(p->err, INGOT_ERR_LIMIT_EXCEEDED,
                          "damaged pickle: memo entry %" PRIu64 " is past the limit, as only %zu opcodes precede it",
                          index, p->pickle->opcodes);
    }
    ingot_pickled **memo = ingot_grow(p->memo, &p->memo_capacity, index + 1, sizeof *memo);
    if (!memo) return ingot_fail_memory(p->err);
    p->memo = memo;
    while (p->memo_count <= index) memo[p->memo_count++] = NULL;
    memo[index] = top(p);
    return INGOT_OK;
}

static ingot_status recall(parser *p, uint64_t index) {
    return index < p->memo_count && p->memo[index] ? push(p, p->memo[index])
                                                   : fail_damaged(p, "it recalls a value that it never kept");
}

/* ---- Opcodes */

/* clang-format off */
enum {
    MARK = '(', EMPTY_TUPLE = ')', STOP = '.', POP = '0', POP_MARK = '1', BINBYTES = 'B', SHORT_BINBYTES = 'C',
    BINFLOAT = 'G', BININT = 'J', BININT1 = 'K', BININT2 = 'M', NONE = 'N', BINPERSID = 'Q', REDUCE = 'R',
    BINSTRING = 'T', SHORT_BINSTRING = 'U', BINUNICODE = 'X', EMPTY_LIST = ']', APPEND = 'a', BUILD = 'b', GLOBAL = 'c',
    APPENDS = 'e', BINGET = 'h', LONG_BINGET = 'j', BINPUT = 'q', LONG_BINPUT = 'r', SETITEM = 's', TUPLE = 't',
    SETITEMS = 'u', EMPTY_DICT = '}', PROTO = 0x80, NEWOBJ = 0x81, TUPLE1 = 0x85, TUPLE2, TUPLE3, NEWTRUE, NEWFALSE,
    LONG1, LONG4, SHORT_BINUNICODE, BINUNICODE8, BINBYTES8, EMPTY_SET, ADDITEMS, FROZENSET, NEWOBJ_EX, STACK_GLOBAL,
    MEMOIZE, FRAME, BYTEARRAY8
};

/* The bytes of the unsigned number that follows an opcode. */
static const uint8_t argument_widths[256] = {
    [PROTO] = 1, [BININT1] = 1, [LONG1] = 1, [SHORT_BINBYTES] = 1, [SHORT_BINSTRING] = 1, [SHORT_BINUNICODE] = 1,
    [BINGET] = 1, [BINPUT] = 1,
    [BININT2] = 2,
    [LONG4] = 4, [BINBYTES] = 4, [BINSTRING] = 4, [BINUNICODE] = 4, [LONG_BINGET] = 4, [LONG_BINPUT] = 4,
    [FRAME] = 8, [BINUNICODE8] = 8, [BINBYTES8] = 8, [BYTEARRAY8] = 8,
};
/* clang-format on */

static ingot_status run_marked(parser *p, uint64_t opcode) {
    size_t count;
    INGOT_TRY(remove_mark(p, &count));
    if (opcode == TUPLE || opcode == FROZENSET) return make_list(p, count);
    if (opcode != POP_MARK) return add_items(p, count, opcode == SETITEMS);
    p->depth -= count;
    return INGOT_OK;
}

static ingot_status run(parser *p, uint64_t opcode, uint64_t argument) {
    switch (opcode) {
    case PROTO:
    case FRAME: return INGOT_OK;
    case MARK: return push(p, NULL);
    case POP: p->depth -= p->depth > 0; return INGOT_OK;
    case NONE: return push_new(p, (ingot_pickled){.kind = INGOT_PICKLED_NONE});
    case NEWTRUE:
    case NEWFALSE: return push_integer(p, opcode == NEWTRUE);
    case BININT1:
    case BININT2: return push_integer(p, (int64_t)argument);
    case BININT: return push_signed(p, sizeof(int32_t));
    case LONG1:
    case LONG4: return push_signed(p, argument);
    case BINFLOAT: return push_skipped(p, sizeof(double));
    case SHORT_BINUNICODE:
    case BINUNICODE:
    case BINUNICODE8:
    case SHORT_BINSTRING:
    case BINSTRING:
    case SHORT_BINBYTES:
    case BINBYTES:
    case BINBYTES8:
    case BYTEARRAY8: return push_text(p, argument);
    case EMPTY_TUPLE:
    case EMPTY_LIST:
    case EMPTY_SET: return make_list(p, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3: return make_list(p, opcode - TUPLE1 + 1);
    case EMPTY_DICT: return push_new(p, (ingot_pickled){INGOT_PICKLED_DICT, .has_pairs = true});
    case APPEND: return add_items(p, 1, false);
    case SETITEM: return add_items(p, 2, true);
    case TUPLE:
    case FROZENSET:
    case APPENDS:
    case ADDITEMS:
    case SETITEMS:
    case POP_MARK: return run_marked(p, opcode);
    case BINPUT:
    case LONG_BINPUT: return memoize(p, argument);
    case MEMOIZE: return memoize(p, p->memo_count);
    case BINGET:
    case LONG_BINGET: return recall(p, argument);
    case GLOBAL: return push_global_from_lines(p);
    case STACK_GLOBAL: return push_global_from_stack(p);
    case REDUCE:
    case NEWOBJ: return make_call(p, 2);
    case NEWOBJ_EX: return make_call(p, 3);
    case BUILD: return build(p);
    case BINPERSID: return make_persistent(p);
    default:
        return ingot_fail(p->err, INGOT_ERR_UNSUPPORTED,
                          "unsupported pickle opcode 0x%02" PRIX64 " at its byte %" PRIu64
                          ": the file is damaged, or was saved with a pickle protocol other than 2 to 5",
                          opcode, p->at - 1);
    }
}

static ingot_status run_all(parser *p) {
    for (; p->pickle->opcodes < INGOT_PICKLE_MAX_OPCODES; p->pickle->opcodes++) {
        uint64_t opcode, argument;
        INGOT_TRY(take_number(p, 1, &opcode));
        if (opcode == STOP) return need(p, 1);
        INGOT_TRY(take_number(p, argument_widths[opcode], &argument));
        INGOT_TRY(run(p, opcode, argument));
    }
    return ingot_fail(p->err, INGOT_ERR_LIMIT_EXCEEDED, "the pickle is past the limit of %d opcodes",
                      INGOT_PICKLE_MAX_OPCODES);
}

ingot_status ingot_pickle_parse(const ingot_buffer *bytes, uint64_t *offset, ingot_pickle *out, ingot_error *err) {
    *out = (ingot_pickle){.persistent.kind = INGOT_PICKLED_LIST};
    parser p = {.bytes = bytes, .at = *offset, .window = malloc(WINDOW_BYTES), .pickle = out, .err = err};
    const ingot_status status = p.window ? run_all(&p) : ingot_fail_memory(err);
    if (status == INGOT_OK) out->root = top(&p);
    *offset = p.at;
    free(p.memo);
    free(p.stack);
    free(p.window);
    return status;
}

void ingot_pickle_free(ingot_pickle *pickle) { ingot_arena_free(&pickle->memory); }
