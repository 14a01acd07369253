#include "convert/plan/rules.h"

#include <stdlib.h>
#include <string.h>

/* Enough for one for each weight of any GGUF model. Each is tried on every name. */
enum { MOST_RULES = 16384 };

ingot_status ingot_rules_compile(const char *const *list, const char *value_name, ingot_rules *out, ingot_error *err) {
    size_t count = 0;
    while (list && list[count]) count++;
    *out = (ingot_rules){0};
    if (count > MOST_RULES)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "%zu patterns are past the limit of %d", count, MOST_RULES);
    *out = (ingot_rules){.items = calloc(count + 1, sizeof *out->items)};
    if (!out->items) return ingot_fail_memory(err);
    for (; out->count < count; out->count++) {
        ingot_rule *rule = &out->items[out->count];
        rule->text = list[out->count];
        const char *end = value_name ? strrchr(rule->text, '=') : rule->text + strlen(rule->text);
        if (!end)
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "'%.200s' is not of the form REGEX=%s", rule->text,
                              value_name);
        if (value_name) rule->value = end + 1;
        INGOT_TRY(ingot_pattern_compile(rule->text, (size_t)(end - rule->text), &rule->pattern, err));
    }
    return INGOT_OK;
}

void ingot_rules_free(ingot_rules *rules) {
    for (size_t i = 0; i < rules->count; i++) ingot_pattern_free(rules->items[i].pattern);
    free(rules->items);
    *rules = (ingot_rules){0};
}

ingot_status ingot_rule_test(ingot_rule *rule, const char *name, bool *found, ingot_error *err) {
    INGOT_TRY(ingot_pattern_search(rule->pattern, name, found, err));
    rule->has_matched |= *found;
    return INGOT_OK;
}

void ingot_rules_report_unused(const ingot_rules *rules, const char *option, ingot_notes *notes) {
    for (size_t i = 0; i < rules->count; i++) {
        if (!rules->items[i].has_matched)
            ingot_warn(notes, NULL, "%s '%.200s' matches no tensor", option, rules->items[i].text);
    }
}
