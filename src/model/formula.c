#include "model/formula.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/number_text.h"
#include "base/text.h"
#include "model/family.h"

typedef struct {
    ingot_scope *scope;
    const char *at;
    uint64_t layer;
    bool is_skipping; /* In a branch that is not taken, whose settings may depend on the one being worked out. */
} parser;

static double parse_formula(parser *p);

static bool is_true(double value) { return value < 0 || value > 0; }

static bool take(parser *p, const char *token) {
    p->at += strspn(p->at, " ");
    if (!ingot_starts_with(p->at, token)) return false;
    p->at += strlen(token);
    return true;
}

static double parse_closed(parser *p, const char *closing) {
    const double value = parse_formula(p);
    return take(p, closing) ? value : NAN;
}

/* The first layer for which the formula in hand holds, or else their count. */
static uint64_t parse_search(parser *p, bool *is_found) {
    const uint64_t layers = p->is_skipping ? 0 : ingot_formula_repeats(p->scope, "layers");
    uint64_t layer = 0;
    while (layer < layers && !is_true(ingot_formula(p->scope, p->at, layer))) layer++;
    *is_found = layer < layers;
    parser rest = {p->scope, p->at, 0, true};
    parse_closed(&rest, ")");
    p->at = rest.at;
    return layer;
}

static const ingot_entry *parse_tensor(parser *p) {
    const char *name = p->at;
    const size_t length = strcspn(name, "'");
    p->at += length;
    take(p, "')");
    return p->scope->tensor(p->scope, name, length, p->layer);
}

static double parse_number(parser *p) {
    char text[INGOT_NUMBER_TEXT_SIZE];
    size_t length = strspn(p->at, "0123456789.e");
    if (p->at[length - 1] == 'e') length += strspn(p->at + length + 1, "0123456789") + 1;
    snprintf(text, sizeof text, "%.*s", (int)length, p->at);
    p->at += length;
    uint64_t whole;
    double value;
    if (ingot_parse_u64(text, length, &whole)) return (double)whole;
    return ingot_parse_double(text, &value) ? value : NAN;
}

static double parse_name(parser *p) {
    static const char *const presences[] = {
        [INGOT_OPTIONAL] = "optional", [INGOT_ZEROED] = "zeroed", [INGOT_UNUSED] = "unused"};
    const char *name = p->at;
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789");
    p->at += length;
    const double layer = take(p, "[") ? parse_closed(p, "]") : (double)p->layer;
    if (p->is_skipping || !(layer >= 0 && layer <= INGOT_MOST_LAYERS)) return NAN;
    if (length == strlen("layer") && ingot_starts_with(name, "layer")) return layer;
    for (size_t i = INGOT_OPTIONAL; i < INGOT_COUNT_OF(presences); i++) {
        if (length == strlen(presences[i]) && ingot_starts_with(name, presences[i])) return (double)i;
    }
    return p->scope->setting(p->scope, name, length, (uint64_t)layer);
}

static double parse_term(parser *p) {
    bool is_found;
    if (take(p, "!")) return !is_true(parse_term(p));
    if (take(p, "-")) return -parse_term(p);
    if (take(p, "(")) return parse_closed(p, ")");
    if (take(p, "floor(")) return floor(parse_closed(p, ")"));
    if (take(p, "sqrt(")) return sqrt(parse_closed(p, ")"));
    if (take(p, "first(")) return (double)parse_search(p, &is_found);
    if (take(p, "any(")) {
        parse_search(p, &is_found);
        return is_found;
    }
    if (take(p, "has('")) return parse_tensor(p) != NULL;
    if (take(p, "rows('")) {
        const ingot_entry *entry = parse_tensor(p);
        return entry && entry->info.rank > 0 ? (double)entry->info.shape[0] : 0;
    }
    return *p->at >= '0' && *p->at <= '9' ? parse_number(p) : parse_name(p);
}

typedef enum { OR, AND, SAME, OTHER, AT_MOST, AT_LEAST, BELOW, ABOVE, PLUS, MINUS, TIMES, OVER, MODULO } operation;

/* A token comes before any that starts it. */
static const struct {
    const char *token;
    unsigned binding;
} operations[] = {
    [OR] = {"||", 1},       [AND] = {"&&", 2},  [SAME] = {"==", 3},  [OTHER] = {"!=", 3}, [AT_MOST] = {"<=", 4},
    [AT_LEAST] = {">=", 4}, [BELOW] = {"<", 4}, [ABOVE] = {">", 4},  [PLUS] = {"+", 5},   [MINUS] = {"-", 5},
    [TIMES] = {"*", 6},     [OVER] = {"/", 6},  [MODULO] = {"%", 6},
};

static double operate(operation which, double a, double b) {
    switch (which) {
    case OR: return is_true(a) || is_true(b);
    case AND: return is_true(a) && is_true(b);
    case SAME: return a == b;
    case OTHER: return a < b || a > b;
    case AT_MOST: return a <= b;
    case AT_LEAST: return a >= b;
    case BELOW: return a < b;
    case ABOVE: return a > b;
    case PLUS: return a + b;
    case MINUS: return a - b;
    case TIMES: return a * b;
    case OVER: return a / b;
    case MODULO: return fmod(a, b);
    }
    return NAN;
}

/* Terms, and the operations between them that bind more tightly than `binding`. */
static double parse_operations(parser *p, unsigned binding) {
    double value = parse_term(p);
    for (;;) {
        operation which = OR;
        while (which <= MODULO && !(operations[which].binding > binding && take(p, operations[which].token))) which++;
        if (which > MODULO) return value;
        const bool was_skipping = p->is_skipping;
        p->is_skipping |= (which == OR && is_true(value)) || (which == AND && !is_true(value));
        value = operate(which, value, parse_operations(p, operations[which].binding));
        p->is_skipping = was_skipping;
    }
}

static double parse_formula(parser *p) {
    const double condition = parse_operations(p, 0);
    if (!take(p, "?")) return condition;
    const bool was_skipping = p->is_skipping;
    p->is_skipping = was_skipping || !is_true(condition);
    const double then = parse_closed(p, ":");
    p->is_skipping = was_skipping || is_true(condition);
    const double otherwise = parse_formula(p);
    p->is_skipping = was_skipping;
    return is_true(condition) ? then : otherwise;
}

double ingot_formula_next(ingot_scope *scope, const char **text, uint64_t layer) {
    parser p = {scope, *text, layer, false};
    const double value = parse_formula(&p);
    *text = p.at;
    return value;
}

bool ingot_formula_holds(ingot_scope *scope, const char *text, uint64_t layer) {
    return !text || is_true(ingot_formula(scope, text, layer));
}

uint64_t ingot_formula_repeats(ingot_scope *scope, const char *text) {
    const double count = text ? ingot_formula(scope, text, 0) : 1;
    return count > 0 ? (uint64_t)fmin(count, INGOT_MOST_LAYERS + 1) : 0;
}

ingot_status ingot_formula_sizes(ingot_scope *scope, const char *text, uint64_t layer, uint64_t *sizes, size_t *count,
                                 ingot_error *err) {
    const char *at = text;
    *count = 0;
    do {
        const double size = ingot_formula_next(scope, &at, layer);
        if (!(size >= 0 && size <= 0x1p53) || size != floor(size))
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "the model's settings do not make [%s] whole numbers", text);
        sizes[(*count)++] = (uint64_t)size;
    } while (*at++ == ',' && *count < INGOT_MAX_RANK);
    return INGOT_OK;
}

void ingot_formula_expand(ingot_scope *scope, const char *text, uint64_t layer, char *out, size_t capacity) {
    while (*text) {
        const size_t length = strcspn(text, "{");
        if (length > 0) {
            ingot_append_text(out, capacity, "%.*s", (int)length, text);
            text += length;
            continue;
        }
        text++;
        const double value = ingot_formula_next(scope, &text, layer);
        text += *text == '}';
        char number[INGOT_NUMBER_TEXT_SIZE];
        if (fabs(value) < 0x1p53 && value == floor(value)) {
            snprintf(number, sizeof number, "%lld", (long long)value);
        } else {
            ingot_format_float((float)value, true, number);
        }
        ingot_append_text(out, capacity, "%s", number);
    }
}
