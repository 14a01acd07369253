/* The user's lists of patterns: "REGEX", or "REGEX=VALUE". */
#ifndef INGOT_CONVERT_PLAN_RULES_H
#define INGOT_CONVERT_PLAN_RULES_H

#include "base/notes.h"
#include "base/pattern.h"

typedef struct {
    ingot_pattern *pattern;
    const char *text;  /* Borrowed: all of it, as it was given. */
    const char *value; /* What follows its last '='. */
    bool has_matched;
} ingot_rule;

typedef struct {
    ingot_rule *items;
    size_t count;
} ingot_rules;

/* `list` is NULL or ends with NULL. `value_name` is NULL for plain patterns. `*out` needs freeing whatever the result.
 */
ingot_status ingot_rules_compile(const char *const *list, const char *value_name, ingot_rules *out, ingot_error *err);
void ingot_rules_free(ingot_rules *rules);

/* Searches `name`, and records a match. */
ingot_status ingot_rule_test(ingot_rule *rule, const char *name, bool *found, ingot_error *err);

/* Warns of each rule that has not matched, which is likely a slip. */
void ingot_rules_report_unused(const ingot_rules *rules, const char *option, ingot_notes *notes);

#endif
