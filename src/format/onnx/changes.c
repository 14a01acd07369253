/* A new name is put wherever the graph has the old one. A new type or a missing tensor would need other nodes, so
 * those are refused unless nothing mentions the tensor. */
#include "format/onnx/changes.h"

#include <stdlib.h>
#include <string.h>

#define WEIGHTS_ALONE "; to get the weights without the graph, write another container, such as .safetensors"

typedef struct ingot_onnx_value {
    const char *becomes; /* NULL unless it is the name of a site. */
    size_t mentions;     /* In the whole model, an initializer's own name included. */
    bool is_dropped;
} value;

typedef struct {
    ingot_onnx_changes *changes;
    ingot_onnx_window window;
    ingot_bytes name;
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

const char *ingot_onnx_new_name(const ingot_onnx_changes *changes, const ingot_bytes *name) {
    const value *found = find_value(changes, name);
    return found && found->becomes && strcmp(found->becomes, (const char *)name->data) != 0 ? found->becomes : NULL;
}

static bool is_renamed(const ingot_output_tensor *tensor) {
    return strcmp(tensor->info.name, tensor->origin->info.name) != 0;
}

static bool is_retyped(const ingot_output_tensor *tensor) { return tensor->info.dtype != tensor->origin->info.dtype; }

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
        *(site == INGOT_NO_INDEX ? &changes->added[changes->added_count++] : &changes->kept[site]) = tensor;
        changes->renames |= site != INGOT_NO_INDEX && is_renamed(tensor);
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

static ingot_status list_site(ingot_onnx_changes *changes, const ingot_onnx_site *site,
                              const ingot_output_tensor *tensor, ingot_error *err) {
    const char *becomes = tensor && is_renamed(tensor) ? tensor->info.name : site->graph_name;
    value *old = value_named(changes, site->graph_name);
    if (old->becomes && strcmp(old->becomes, becomes) != 0) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "--rename would break the graph, where several tensors are called '%.200s'" WEIGHTS_ALONE,
                          site->graph_name);
    }
    old->becomes = becomes;
    old->is_dropped = !tensor;
    value_named(changes, becomes);
    return INGOT_OK;
}

static ingot_status count_mentions(void *context, const ingot_onnx_field *field, ingot_error *err) {
    survey *s = context;
    if (ingot_onnx_is_message(field)) return ingot_onnx_each(&s->window, field, count_mentions, s, err);
    if (field->kind != ONNX_VALUE_NAME) return INGOT_OK;
    INGOT_TRY(ingot_onnx_bytes(&s->window, field, INGOT_ONNX_MAX_NAME_BYTES, &s->name, err));
    value *found = find_value(s->changes, &s->name);
    if (found) found->mentions++;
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

static ingot_status check_site(ingot_onnx_changes *changes, const ingot_onnx_site *site,
                               const ingot_output_tensor *tensor, ingot_error *err) {
    const bool is_used = site->is_constant || value_named(changes, site->graph_name)->mentions > 1;
    if (is_used && !tensor) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "leaving it out would break the graph, which uses it" WEIGHTS_ALONE);
    }
    if (is_used && is_retyped(tensor)) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "changing its type to %s would break the graph, which uses it as %s" WEIGHTS_ALONE,
                          ingot_dtype_name(tensor->info.dtype), ingot_dtype_name(tensor->origin->info.dtype));
    }
    return tensor && is_renamed(tensor) ? check_name_is_free(changes, tensor->info.name, err) : INGOT_OK;
}

typedef ingot_status (*site_step)(ingot_onnx_changes *changes, const ingot_onnx_site *site,
                                  const ingot_output_tensor *tensor, ingot_error *err);

static ingot_status each_listed_site(const ingot_onnx_graph *graph, ingot_onnx_changes *changes, site_step step,
                                     ingot_error *err) {
    for (size_t i = 0; i < graph->site_count; i++) {
        const ingot_onnx_site *site = &graph->sites[i];
        if (site->name) INGOT_TRY(ingot_in_tensor(site->name, step(changes, site, changes->kept[i], err), err));
    }
    return INGOT_OK;
}

static ingot_status check_changes(const ingot_onnx_graph *graph, ingot_onnx_changes *changes, ingot_error *err) {
    const size_t most_names = 2 * graph->site_count + changes->added_count;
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
    if (!out->kept || !out->added) return ingot_fail_memory(err);
    INGOT_TRY(match_sites(output, graph, out, err));
    return changes_anything(graph, out) ? check_changes(graph, out, err) : INGOT_OK;
}

void ingot_onnx_changes_free(ingot_onnx_changes *changes) {
    free(changes->kept);
    free(changes->added);
    free(changes->values);
    ingot_name_index_free(&changes->index);
}
