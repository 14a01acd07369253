/* A new name is put wherever the graph has the old one. A tensor of a new type gets nodes that give the old one
 * back, whose output the graph then uses. A missing tensor is refused unless nothing mentions it. */
#include "format/onnx/changes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WEIGHTS_ALONE "; to get the weights without the graph, write another container, such as .safetensors"

typedef struct ingot_onnx_value {
    const char *becomes;  /* NULL unless it is the name of a site. */
    const char *restored; /* NULL, or what its uses become. */
    size_t mentions;      /* In the whole model, an initializer's own name included. */
    bool is_dropped, is_retyped;
    bool is_pinned; /* It is an output of the model, or is trained, so its uses cannot go by another name. */
} value;

typedef struct {
    ingot_onnx_changes *changes;
    ingot_onnx_window window;
    ingot_bytes name;
    bool pins; /* The message that is being visited does. */
} survey;

static value *value_named(ingot_onnx_changes *changes, const char *name) {
    const size_t index = ingot_name_index_add(&changes->index, name, strlen(name), changes->value_count);
    changes->value_count += index == changes->value_count;
    return &changes->values[index];
}

static value *find_value(const ingot_onnx_changes *changes, const ingot_bytes *name) {
    const size_t index = ingot_name_index_find(&changes->index, (const char *)name->data, name->size);
    return index == INGOT_NO_INDEX ? NULL : &changes->values[index];
}

const char *ingot_onnx_new_name(const ingot_onnx_changes *changes, const ingot_bytes *name, bool is_definition) {
    const value *found = find_value(changes, name);
    if (found && found->restored && !is_definition) return found->restored;
    return found && found->becomes && strcmp(found->becomes, (const char *)name->data) != 0 ? found->becomes : NULL;
}

bool ingot_onnx_is_restored(const ingot_onnx_changes *changes, const ingot_bytes *name) {
    const value *found = find_value(changes, name);
    return found && found->restored;
}

static bool is_renamed(const ingot_output_tensor *tensor) {
    return strcmp(tensor->info.name, tensor->origin->info.name) != 0;
}

static bool is_retyped(const ingot_output_tensor *tensor) { return tensor->info.dtype != tensor->origin->info.dtype; }

/* A second tensor from one origin holds the first one's scales. */
static ingot_status match_sites(ingot_output *output, const ingot_onnx_graph *graph, ingot_onnx_changes *changes,
                                ingot_error *err) {
    ingot_name_index sites = {0};
    if (!ingot_name_index_reserve(&sites, graph->site_count)) return ingot_fail_memory(err);
    for (size_t i = 0; i < graph->site_count; i++) {
        const char *name = graph->sites[i].name;
        if (name) ingot_name_index_add(&sites, name, strlen(name), i);
    }
    for (ingot_output_tensor *tensor = output->tensors; tensor < output->tensors + output->tensor_count; tensor++) {
        const char *name = tensor->origin->info.name;
        const size_t site = ingot_name_index_find(&sites, name, strlen(name));
        const bool is_scales = site != INGOT_NO_INDEX && changes->kept[site];
        if (is_scales) changes->restorations[site].scales = tensor;
        if (is_scales || site == INGOT_NO_INDEX) {
            changes->added[changes->added_count++] = tensor;
            continue;
        }
        changes->restorations[site].tensor = changes->kept[site] = tensor;
        changes->renames |= is_renamed(tensor);
    }
    ingot_name_index_free(&sites);
    return INGOT_OK;
}

static bool changes_anything(const ingot_onnx_graph *graph, const ingot_onnx_changes *changes) {
    for (size_t i = 0; i < graph->site_count; i++) {
        if (graph->sites[i].name && (!changes->kept[i] || is_retyped(changes->kept[i]))) return true;
    }
    return changes->renames || changes->added_count > 0;
}

static ingot_status name_steps(ingot_onnx_changes *changes, const char *name, ingot_onnx_restoration *restoration,
                               ingot_error *err) {
    static const char *const suffixes[INGOT_ONNX_STEPS] = {
        [INGOT_ONNX_WIDENED] = ".widened", [INGOT_ONNX_SCALED] = ".scaled", [INGOT_ONNX_RESTORED] = ".restored"};
    for (size_t i = 0; i < INGOT_ONNX_STEPS; i++) {
        const size_t size = strlen(name) + strlen(suffixes[i]) + 1;
        char *step = ingot_arena_allocate(&changes->step_names, size, 1);
        if (!step) return ingot_fail_memory(err);
        snprintf(step, size, "%s%s", name, suffixes[i]);
        restoration->steps[i] = step;
        value_named(changes, step);
    }
    return INGOT_OK;
}

static ingot_status list_site(ingot_onnx_changes *changes, const ingot_onnx_site *site,
                              ingot_onnx_restoration *restoration, ingot_error *err) {
    const ingot_output_tensor *tensor = restoration->tensor;
    const char *becomes = tensor && is_renamed(tensor) ? tensor->info.name : site->graph_name;
    value *old = value_named(changes, site->graph_name);
    const bool retypes = tensor && is_retyped(tensor);
    if (old->becomes && (strcmp(old->becomes, becomes) != 0 || old->is_retyped != retypes)) {
        return ingot_fail(
            err, INGOT_ERR_UNSUPPORTED,
            "changing it alone would break the graph, where several tensors are called '%.200s'" WEIGHTS_ALONE,
            site->graph_name);
    }
    old->is_retyped = retypes;
    old->becomes = becomes;
    old->is_dropped = !tensor;
    value_named(changes, becomes);
    return retypes ? name_steps(changes, becomes, restoration, err) : INGOT_OK;
}

static ingot_status count_mentions(void *context, const ingot_onnx_field *field, ingot_error *err) {
    survey *s = context;
    if (field->kind == ONNX_BINDING || field->kind == ONNX_ABOUT_VALUE)
        s->pins = field->kind == ONNX_BINDING || (field->number == ONNX_GRAPH_OUTPUT && field->depth == 2);
    if (ingot_onnx_is_message(field)) {
        const ingot_status status = ingot_onnx_each(&s->window, field, count_mentions, s, err);
        s->pins = false;
        return status;
    }
    if (field->kind != ONNX_VALUE_NAME) return INGOT_OK;
    INGOT_TRY(ingot_onnx_bytes(&s->window, field, INGOT_ONNX_MAX_NAME_BYTES, &s->name, err));
    value *found = find_value(s->changes, &s->name);
    if (!found) return INGOT_OK;
    found->mentions++;
    found->is_pinned |= s->pins;
    return INGOT_OK;
}

static ingot_status check_name_is_free(ingot_onnx_changes *changes, const char *name, ingot_error *err) {
    const value *holder = value_named(changes, name);
    const bool gives_it_up = holder->is_dropped || (holder->becomes && strcmp(holder->becomes, name) != 0);
    if (holder->mentions == 0 || gives_it_up) return INGOT_OK;
    return ingot_fail(
        err, INGOT_ERR_UNSUPPORTED,
        "the name '%.200s' would break the graph, where another value has it; choose another with --rename", name);
}

static ingot_status restore(ingot_onnx_changes *changes, value *old, ingot_onnx_restoration *restoration,
                            ingot_error *err) {
    if (old->is_pinned) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "changing its type would break the graph, which outputs or trains it; keep its type with "
                          "--tensor-type");
    }
    INGOT_TRY(ingot_onnx_restoration_check(restoration, changes->uses.opset, err));
    for (size_t i = 0; i < INGOT_ONNX_STEPS; i++) INGOT_TRY(check_name_is_free(changes, restoration->steps[i], err));
    restoration->name = old->becomes;
    old->restored = restoration->steps[INGOT_ONNX_RESTORED];
    changes->renames = true;
    return INGOT_OK;
}

static ingot_status check_site(ingot_onnx_changes *changes, const ingot_onnx_site *site,
                               ingot_onnx_restoration *restoration, ingot_error *err) {
    const ingot_output_tensor *tensor = restoration->tensor;
    value *old = value_named(changes, site->graph_name);
    const bool is_used = site->is_constant || old->mentions > 1;
    if (is_used && !tensor) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "leaving it out would break the graph, which uses it" WEIGHTS_ALONE);
    }
    if (is_used && is_retyped(tensor)) INGOT_TRY(restore(changes, old, restoration, err));
    return tensor && is_renamed(tensor) ? check_name_is_free(changes, tensor->info.name, err) : INGOT_OK;
}

typedef ingot_status (*site_step)(ingot_onnx_changes *changes, const ingot_onnx_site *site,
                                  ingot_onnx_restoration *restoration, ingot_error *err);

static ingot_status each_listed_site(const ingot_onnx_graph *graph, ingot_onnx_changes *changes, site_step step,
                                     ingot_error *err) {
    for (size_t i = 0; i < graph->site_count; i++) {
        const ingot_onnx_site *site = &graph->sites[i];
        if (site->name)
            INGOT_TRY(ingot_in_tensor(site->name, step(changes, site, &changes->restorations[i], err), err));
    }
    return INGOT_OK;
}

static ingot_status check_changes(const ingot_onnx_graph *graph, ingot_onnx_changes *changes, ingot_error *err) {
    const size_t most_names = (2 + INGOT_ONNX_STEPS) * graph->site_count + changes->added_count;
    changes->values = calloc(most_names + 1, sizeof *changes->values);
    if (!changes->values || !ingot_name_index_reserve(&changes->index, most_names)) return ingot_fail_memory(err);
    INGOT_TRY(each_listed_site(graph, changes, list_site, err));
    for (size_t i = 0; i < changes->added_count; i++) value_named(changes, changes->added[i]->info.name);

    survey s = {changes, .window = {.file = graph->file}};
    const ingot_onnx_field whole = ingot_onnx_whole(graph->file);
    const ingot_status status = count_mentions(&s, &whole, err);
    ingot_bytes_free(&s.name);
    INGOT_TRY(status);
    for (size_t i = 0; i < changes->added_count; i++)
        INGOT_TRY(check_name_is_free(changes, changes->added[i]->info.name, err));
    return each_listed_site(graph, changes, check_site, err);
}

ingot_status ingot_onnx_changes_find(ingot_output *output, const ingot_onnx_graph *graph, ingot_onnx_changes *out,
                                     ingot_error *err) {
    out->kept = calloc(graph->site_count + 1, sizeof *out->kept);
    out->added = calloc(output->tensor_count + 1, sizeof *out->added);
    out->restorations = calloc(graph->site_count + 1, sizeof *out->restorations);
    if (!out->kept || !out->added || !out->restorations) return ingot_fail_memory(err);
    INGOT_TRY(match_sites(output, graph, out, err));
    if (!changes_anything(graph, out)) return INGOT_OK;
    if (graph->site_count > 0) INGOT_TRY(ingot_onnx_uses_find(output->origin, &out->uses, err));
    for (ingot_onnx_restoration *each = out->restorations; each < out->restorations + graph->site_count; each++) {
        if (each->scales)
            each->channel_axis = out->uses.of[each->tensor->origin - output->origin->entries].channel_axis;
    }
    return check_changes(graph, out, err);
}

void ingot_onnx_changes_free(ingot_onnx_changes *changes) {
    free(changes->kept);
    free(changes->added);
    free(changes->values);
    free(changes->restorations);
    free(changes->uses.of);
    ingot_arena_free(&changes->step_names);
    ingot_name_index_free(&changes->index);
}
