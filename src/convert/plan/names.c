/* Which tensors are written, and under what names. */
#include <stdlib.h>
#include <string.h>

#include "convert/plan/plan.h"
#include "convert/plan/rules.h"

typedef struct {
    ingot_rules include, exclude, rename;
    ingot_name_index taken;
} naming;

static ingot_status matches_any(ingot_rules *rules, const char *name, bool *out, ingot_error *err) {
    *out = false;
    for (size_t i = 0; i < rules->count; i++) {
        bool found;
        INGOT_TRY(ingot_rule_test(&rules->items[i], name, &found, err));
        *out |= found;
    }
    return INGOT_OK;
}

/* Replaces `*name`, which stays valid on failure. */
static ingot_status rename_in_turn(ingot_rules *rules, const char **name, ingot_error *err) {
    for (size_t i = 0; i < rules->count; i++) {
        bool found;
        char *renamed;
        INGOT_TRY(ingot_rule_test(&rules->items[i], *name, &found, err));
        if (!found) continue;
        INGOT_TRY(ingot_pattern_replace(rules->items[i].pattern, *name, rules->items[i].value, &renamed, err));
        free((char *)*name);
        *name = renamed;
        if (!*renamed) return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "--rename leaves its name empty");
    }
    return INGOT_OK;
}

ingot_status ingot_plan_reserve_tensors(ingot_plan *plan, ingot_error *err) {
    plan->output.tensors = calloc(plan->output.source->count + 1, sizeof *plan->output.tensors);
    plan->feeds = calloc(plan->output.source->count + 1, sizeof *plan->feeds);
    return plan->output.tensors && plan->feeds ? INGOT_OK : ingot_fail_memory(err);
}

ingot_status ingot_plan_add_tensor(ingot_plan *plan, const ingot_entry *entry, const char *name, ingot_error *err) {
    ingot_tensor *values;
    INGOT_TRY(ingot_entry_tensor(entry, &values, err));
    const size_t index = plan->output.tensor_count++;
    ingot_output_tensor *tensor = &plan->output.tensors[index];
    plan->feeds[index].tensor = ingot_tensor_retain(values);
    *tensor = (ingot_output_tensor){.info = entry->info, .source = entry};
    tensor->info.scheme = NULL;
    tensor->info.name = strdup(name);
    return tensor->info.name ? INGOT_OK : ingot_fail_memory(err);
}

static ingot_status rename_last(ingot_plan *plan, naming *n, ingot_error *err) {
    const size_t index = plan->output.tensor_count - 1;
    ingot_output_tensor *tensor = &plan->output.tensors[index];
    INGOT_TRY(rename_in_turn(&n->rename, &tensor->info.name, err));
    const size_t holder = ingot_name_index_add(&n->taken, tensor->info.name, strlen(tensor->info.name), index);
    if (holder == index) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "--rename gives it and '%.200s' the same name, a duplicate: '%.200s'",
                      plan->output.tensors[holder].source->info.name, tensor->info.name);
}

static ingot_status list_tensors(ingot_plan *plan, naming *n, ingot_error *err) {
    const ingot_model *source = plan->output.source;
    INGOT_TRY(ingot_plan_reserve_tensors(plan, err));
    if (!ingot_name_index_reserve(&n->taken, n->rename.count > 0 ? source->count : 0)) return ingot_fail_memory(err);
    for (size_t i = 0; i < source->count; i++) {
        const ingot_entry *entry = &source->entries[i];
        bool included, excluded;
        INGOT_TRY(matches_any(&n->include, entry->info.name, &included, err));
        INGOT_TRY(matches_any(&n->exclude, entry->info.name, &excluded, err));
        if (excluded || (n->include.count > 0 && !included)) continue;
        INGOT_TRY(ingot_plan_add_tensor(plan, entry, entry->info.name, err));
        if (n->rename.count > 0) INGOT_TRY(ingot_in_entry(entry, rename_last(plan, n, err), err));
    }
    if (plan->output.tensor_count > 0 || n->include.count == 0) return INGOT_OK;
    return ingot_in_file(
        plan->model->path,
        ingot_fail(err, INGOT_ERR_NOT_FOUND, "no tensor matches --include '%.200s'", n->include.items[0].text), err);
}

ingot_status ingot_plan_choose_names(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err) {
    naming n = {0};
    ingot_status status = ingot_rules_compile(options->include, NULL, &n.include, err);
    if (status == INGOT_OK) status = ingot_rules_compile(options->exclude, NULL, &n.exclude, err);
    if (status == INGOT_OK) status = ingot_rules_compile(options->rename, "NEW", &n.rename, err);
    if (status == INGOT_OK) status = list_tensors(plan, &n, err);
    ingot_rules_report_unused(&n.include, "--include", &plan->output.notes);
    ingot_rules_report_unused(&n.exclude, "--exclude", &plan->output.notes);
    ingot_rules_report_unused(&n.rename, "--rename", &plan->output.notes);
    ingot_rules_free(&n.include);
    ingot_rules_free(&n.exclude);
    ingot_rules_free(&n.rename);
    ingot_name_index_free(&n.taken);
    return status;
}
