#include "checkpoint/targets.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/pattern.h"
#include "base/text.h"

/* A literal is a byte of these flags and then text, in which ANY stands for any byte. Its form is the same with the
 * other bytes all alike. So a name need only be looked up once for each form, and each place where that could lie. */
enum { AT_START = 1, AT_END = 2, ANY = '\n', LONGEST_LITERAL = 512 };

typedef struct ingot_target_rule {
    const ingot_json *settings;
    ingot_pattern *pattern; /* NULL for a literal. */
    const char *form;
    size_t length; /* Of the form. */
} rule;

/* Takes the rule's pattern over. */
static ingot_status add_rule(ingot_targets *t, rule added, bool is_tried, ingot_error *err) {
    rule *rules = ingot_grow(t->rules, &t->capacity, t->count + 1, sizeof *rules);
    if (rules) t->rules = rules;
    size_t *tried = ingot_grow(t->tried, &t->tried_capacity, t->tried_count + 1, sizeof *tried);
    if (tried) t->tried = tried;
    if (!rules || !tried) {
        ingot_pattern_free(added.pattern);
        return ingot_fail_memory(err);
    }
    if (is_tried) tried[t->tried_count++] = t->count;
    rules[t->count++] = added;
    if (t->tried_count <= INGOT_MOST_TARGET_PATTERNS) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the configuration has more than %d patterns for modules",
                      INGOT_MOST_TARGET_PATTERNS);
}

static ingot_status add_literal(ingot_targets *t, const char *literal, size_t length, const ingot_json *settings,
                                ingot_error *err) {
    const char *text = ingot_arena_copy(&t->texts, literal, length);
    char *form = ingot_arena_copy(&t->texts, literal, length);
    if (!text || !form || !ingot_name_index_reserve(&t->literals, t->count + 1) ||
        !ingot_name_index_reserve(&t->forms, t->tried_count + 1))
        return ingot_fail_memory(err);
    for (size_t i = 1; i < length; i++) form[i] = form[i] == ANY ? ANY : 'x';
    ingot_name_index_add(&t->literals, text, length, t->count);
    const bool is_new_form = ingot_name_index_add(&t->forms, form, length, t->count) == t->count;
    return add_rule(t, (rule){settings, NULL, form, length}, is_new_form, err);
}

ingot_status ingot_targets_add_name(ingot_targets *targets, const char *name, const ingot_json *settings,
                                    ingot_error *err) {
    char literal[LONGEST_LITERAL] = {AT_START | AT_END};
    const size_t length = strlen(name);
    if (length + 1 >= sizeof literal)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the module name '%.60s...' is too long", name);
    memcpy(literal + 1, name, length + 1);
    return add_literal(targets, literal, length + 1, settings, err);
}

/* The length of the literal that says the same as the expression, or 0 if none does. */
static size_t literal_of(const char *at, bool may_start_anywhere, char literal[LONGEST_LITERAL]) {
    literal[0] = may_start_anywhere && *at != '^' ? 0 : AT_START;
    at += *at == '^';
    if (ingot_starts_with(at, ".*")) literal[0] = 0, at += 2;
    size_t length = 1;
    for (; *at && strcmp(at, "$") != 0 && strcmp(at, ".*") != 0 && strcmp(at, ".*$") != 0; at++) {
        const bool is_escaped = at[0] == '\\' && at[1] && strchr("._-/", at[1]);
        at += is_escaped;
        if (length == LONGEST_LITERAL || *at == ANY || strchr("\\^$*+?()[]{}|", *at)) return 0;
        literal[length++] = (char)(*at == '.' && !is_escaped ? ANY : *at);
    }
    if (*at == '$') literal[0] |= AT_END;
    return length;
}

/* A bad pattern is the file's fault, not the caller's. */
static ingot_status blame_file(ingot_status status, ingot_error *err) {
    if (status != INGOT_ERR_INVALID_ARGUMENT) return status;
    if (err) err->status = INGOT_ERR_BAD_FILE;
    return INGOT_ERR_BAD_FILE;
}

ingot_status ingot_targets_add_pattern(ingot_targets *targets, const char *expression, bool may_start_anywhere,
                                       const ingot_json *settings, ingot_error *err) {
    char literal[LONGEST_LITERAL];
    const size_t length = literal_of(expression, may_start_anywhere, literal);
    if (length > 0) return add_literal(targets, literal, length, settings, err);
    char *source = ingot_format_text(may_start_anywhere ? "%s" : "^(?:%s)", expression);
    if (!source) return ingot_fail_memory(err);
    ingot_pattern *pattern;
    const ingot_status status = ingot_pattern_compile(source, strlen(source), &pattern, err);
    free(source);
    INGOT_TRY(blame_file(status, err));
    return add_rule(targets, (rule){.settings = settings, .pattern = pattern}, true, err);
}

/* The first rule of this form that fits, or INGOT_NO_INDEX. */
static size_t find_literal(const ingot_targets *targets, const rule *first, const char *name, size_t length) {
    const size_t width = first->length - 1;
    if (width > length) return INGOT_NO_INDEX;
    char literal[LONGEST_LITERAL];
    const char flags = literal[0] = first->form[0];
    size_t best = INGOT_NO_INDEX;
    for (size_t start = flags & AT_END ? length - width : 0; start <= (flags & AT_START ? 0 : length - width);
         start++) {
        for (size_t i = 0; i < width; i++) literal[1 + i] = (char)(first->form[1 + i] == ANY ? ANY : name[start + i]);
        best = ingot_min(best, ingot_name_index_find(&targets->literals, literal, first->length));
    }
    return best;
}

ingot_status ingot_targets_find(const ingot_targets *targets, const char *name, const ingot_json **out,
                                ingot_error *err) {
    const size_t length = strlen(name);
    size_t best = INGOT_NO_INDEX;
    for (size_t i = 0; i < targets->tried_count && targets->tried[i] < best; i++) {
        const rule *tried = &targets->rules[targets->tried[i]];
        bool matches = false;
        if (tried->pattern) INGOT_TRY(blame_file(ingot_pattern_search(tried->pattern, name, &matches, err), err));
        if (matches) best = targets->tried[i];
        if (!tried->pattern) best = ingot_min(best, find_literal(targets, tried, name, length));
    }
    *out = best == INGOT_NO_INDEX ? NULL : targets->rules[best].settings;
    return INGOT_OK;
}

void ingot_targets_free(ingot_targets *targets) {
    for (size_t i = 0; i < targets->count; i++) ingot_pattern_free(targets->rules[i].pattern);
    free(targets->rules);
    free(targets->tried);
    ingot_name_index_free(&targets->literals);
    ingot_name_index_free(&targets->forms);
    ingot_arena_free(&targets->texts);
}
