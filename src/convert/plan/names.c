/* Which tensors are written, and under what names. */
#include <stdlib.h>
#include <string.h>

#include "convert/plan/passes.h"
#include "convert/plan/pruning.h"
#include "convert/plan/rules.h"
#include "model/recipe/weights.h"

typedef struct {
    ingot_rules include, exclude, rename;
    ingot_layer_set pruned;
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

static ingot_status rename_last(ingot_plan *plan, naming *n, ingot_error *err) {
    const size_t index = plan->output.tensor_count - 1;
    ingot_output_tensor *tensor = &plan->output.tensors[index];
    INGOT_TRY(rename_in_turn(&n->rename, &tensor->info.name, err));
    const size_t holder = ingot_name_index_add(&n->taken, tensor->info.name, strlen(tensor->info.name), index);
    if (holder == index) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "--rename gives it and '%.200s' the same name, a duplicate: '%.200s'",
                      plan->output.tensors[holder].origin->info.name, tensor->info.name);
}

static ingot_status add_if_chosen(ingot_plan *plan, naming *n, const ingot_entry *entry, ingot_error *err) {
    bool included, excluded;
    INGOT_TRY(matches_any(&n->include, entry->info.name, &included, err));
    INGOT_TRY(matches_any(&n->exclude, entry->info.name, &excluded, err));
    if (excluded || (n->include.count > 0 && !included)) return INGOT_OK;
    char *name;
    INGOT_TRY(ingot_name_after_pruning(&n->pruned, entry->info.name, &name, err));
    if (!name) return INGOT_OK;
    ingot_output_tensor *tensor = &plan->output.tensors[plan->output.tensor_count++];
    *tensor = (ingot_output_tensor){.info = entry->info, .origin = entry};
    tensor->info.name = name;
    tensor->info.scheme = NULL;
    ingot_tensor *values;
    INGOT_TRY(ingot_entry_tensor(entry, &values, err));
    tensor->values = ingot_tensor_retain(values);
    return n->rename.count > 0 ? ingot_in_entry(entry, rename_last(plan, n, err), err) : INGOT_OK;
}

static int compare_origins(const void *a, const void *b) {
    return ingot_compare_llama_names(((const ingot_output_tensor *)a)->origin->info.name,
                                     ((const ingot_output_tensor *)b)->origin->info.name);
}

static ingot_status list_tensors(const ingot_request *request, ingot_plan *plan, naming *n, ingot_error *err) {
    ingot_output *output = &plan->output;
    const ingot_model *origin = output->origin;
    INGOT_TRY(ingot_rules_compile(request->include, NULL, &n->include, err));
    INGOT_TRY(ingot_rules_compile(request->exclude, NULL, &n->exclude, err));
    INGOT_TRY(ingot_rules_compile(request->rename, "NEW", &n->rename, err));
    INGOT_TRY(ingot_pruned_layers_read(origin, request->prune_layers, &n->pruned, err));
    output->tensors = calloc(origin->count + 1, sizeof *output->tensors);
    if (!output->tensors || !ingot_name_index_reserve(&n->taken, n->rename.count > 0 ? origin->count : 0))
        return ingot_fail_memory(err);
    for (size_t i = 0; i < origin->count; i++) INGOT_TRY(add_if_chosen(plan, n, &origin->entries[i], err));
    if (request->is_quantize && ingot_kept_part_count(request, plan) == 1)
        qsort(output->tensors, output->tensor_count, sizeof *output->tensors, compare_origins);
    if (plan->output.tensor_count > 0 || n->include.count == 0) return INGOT_OK;
    return ingot_in_file(
        plan->model->path,
        ingot_fail(err, INGOT_ERR_NOT_FOUND, "no tensor matches --include '%.200s'", n->include.items[0].text), err);
}

ingot_status ingot_plan_list_tensors(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    naming n = {0};
    const ingot_status status = list_tensors(request, plan, &n, err);
    ingot_rules_report_unused(&n.include, "--include", &plan->output.notes);
    ingot_rules_report_unused(&n.exclude, "--exclude", &plan->output.notes);
    ingot_rules_report_unused(&n.rename, "--rename", &plan->output.notes);
    ingot_rules_free(&n.include);
    ingot_rules_free(&n.exclude);
    ingot_rules_free(&n.rename);
    ingot_name_index_free(&n.taken);
    free(n.pruned.numbers);
    return status;
}
