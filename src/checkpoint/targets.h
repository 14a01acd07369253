/* Which of a configuration's many settings for single modules are those of a given one. Names, and patterns that only
 * spell a name out, cost the same however many there are. Start from zero. */
#ifndef INGOT_CHECKPOINT_TARGETS_H
#define INGOT_CHECKPOINT_TARGETS_H

#include "base/arena.h"
#include "base/json.h"
#include "base/name_index.h"

enum { INGOT_MOST_TARGET_PATTERNS = 4096 }; /* Of those that must each be tried on every module. */

typedef struct {
    struct ingot_target_rule *rules; /* In the order of their adding. */
    size_t count, capacity;
    size_t *tried; /* The rules that a search goes through: each pattern, and the first literal of each form. */
    size_t tried_count, tried_capacity;
    ingot_name_index literals, forms;
    ingot_arena texts;
} ingot_targets;

/* The settings are borrowed. */
ingot_status ingot_targets_add_name(ingot_targets *targets, const char *name, const ingot_json *settings,
                                    ingot_error *err);
/* A regular expression, which must match at the start of a name unless it `may_start_anywhere`. */
ingot_status ingot_targets_add_pattern(ingot_targets *targets, const char *expression, bool may_start_anywhere,
                                       const ingot_json *settings, ingot_error *err);

/* The settings of the first rule that fits, or NULL. */
ingot_status ingot_targets_find(const ingot_targets *targets, const char *name, const ingot_json **out,
                                ingot_error *err);
void ingot_targets_free(ingot_targets *targets);

#endif
