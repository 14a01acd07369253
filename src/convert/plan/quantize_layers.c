/* Which tensors llama-quantize writes, in what order, and in which shard. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number_text.h"
#include "convert/plan/quantize.h"
#include "format/gguf/gguf.h"
#include "format/part_name.h"
#include "model/recipe/weights.h"

typedef struct {
    uint64_t *numbers; /* None is repeated. */
    size_t count, capacity;
} layer_set;

static bool has_layer(const layer_set *set, uint64_t layer) {
    for (size_t i = 0; i < set->count; i++) {
        if (set->numbers[i] == layer) return true;
    }
    return false;
}

static uint64_t count_below(const layer_set *set, uint64_t layer) {
    uint64_t count = 0;
    for (size_t i = 0; i < set->count; i++) count += set->numbers[i] < layer;
    return count;
}

static bool model_has_layer(const ingot_model *model, uint64_t wanted) {
    for (size_t i = 0; i < model->count; i++) {
        uint64_t layer;
        if (ingot_layer_of(model->entries[i].info.name, &layer) && layer == wanted) return true;
    }
    return false;
}

static ingot_status add_layer(layer_set *set, uint64_t layer, ingot_error *err) {
    uint64_t *numbers = ingot_grow(set->numbers, &set->capacity, set->count + 1, sizeof *numbers);
    if (!numbers) return ingot_fail_memory(err);
    set->numbers = numbers;
    set->numbers[set->count++] = layer;
    return INGOT_OK;
}

static ingot_status read_pruned(const ingot_model *model, const char *list, layer_set *out, ingot_error *err) {
    for (const char *at = list;; at++) {
        at += strspn(at, " ");
        const size_t length = strcspn(at, ",");
        uint64_t layer;
        if (!ingot_parse_u64(at, length, &layer))
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                              "--prune-layers needs numbers such as 20,21, not '%.200s'", list);
        if (!model_has_layer(model, layer))
            return ingot_in_file(model->path,
                                 ingot_fail(err, INGOT_ERR_NOT_FOUND, "there is no layer %" PRIu64 " to prune", layer),
                                 err);
        if (!has_layer(out, layer)) INGOT_TRY(add_layer(out, layer, err));
        at += length;
        if (!*at) return INGOT_OK;
    }
}

static ingot_status add_unless_pruned(ingot_plan *plan, const ingot_entry *entry, const layer_set *pruned,
                                      ingot_error *err) {
    uint64_t layer;
    const char *rest = pruned->count > 0 ? ingot_layer_of(entry->info.name, &layer) : NULL;
    if (rest && has_layer(pruned, layer)) return INGOT_OK;
    ingot_bytes name = {0};
    if (rest) ingot_bytes_printf(&name, "blk.%" PRIu64 ".", layer - count_below(pruned, layer));
    ingot_bytes_text(&name, rest ? rest : entry->info.name);
    ingot_status status = ingot_bytes_check(&name, err);
    if (status == INGOT_OK) status = ingot_plan_add_tensor(plan, entry, name.data ? (char *)name.data : "", err);
    ingot_bytes_free(&name);
    return status;
}

static int compare_entries(const void *a, const void *b) {
    return ingot_compare_llama_names((*(const ingot_entry *const *)a)->info.name,
                                     (*(const ingot_entry *const *)b)->info.name);
}

static ingot_status add_tensors(ingot_plan *plan, const layer_set *pruned, bool sorts, ingot_error *err) {
    const ingot_model *source = plan->output.source;
    INGOT_TRY(ingot_plan_reserve_tensors(plan, err));
    const ingot_entry **order = calloc(source->count + 1, sizeof *order);
    if (!order) return ingot_fail_memory(err);
    for (size_t i = 0; i < source->count; i++) order[i] = &source->entries[i];
    if (sorts) qsort(order, source->count, sizeof *order, compare_entries);
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < source->count; i++)
        status = add_unless_pruned(plan, order[i], pruned, err);
    free(order);
    return status;
}

/* Each tensor goes to the part with the number of the one that it came from. */
static ingot_status cut_parts(ingot_output *output, size_t count, ingot_error *err) {
    output->part_count = count;
    output->part_starts = calloc(count + 1, sizeof *output->part_starts);
    if (!output->part_starts) return ingot_fail_memory(err);
    size_t started = 1;
    for (size_t i = 0; i < output->tensor_count; i++) {
        const char *file = output->tensors[i].source->file;
        size_t number, total;
        if (!file || !ingot_part_numbers(file, &number, &total)) continue;
        while (started < number && started < count) output->part_starts[started++] = i;
    }
    while (started <= count) output->part_starts[started++] = output->tensor_count;
    return INGOT_OK;
}

static size_t count_parts(const ingot_model *model) {
    size_t count = 0;
    for (const ingot_input *input = model->inputs; input; input = input->next) count++;
    return model->container == &ingot_gguf ? count : 1;
}

ingot_status ingot_quantize_list_tensors(ingot_plan *plan, const ingot_quantize_options *options, ingot_error *err) {
    ingot_output *output = &plan->output;
    const size_t parts = options->keep_split ? count_parts(output->source) : 1;
    layer_set pruned = {0};
    ingot_status status = INGOT_OK;
    for (const char *const *list = options->prune_layers; status == INGOT_OK && list && *list; list++)
        status = read_pruned(output->source, *list, &pruned, err);
    if (status == INGOT_OK) status = add_tensors(plan, &pruned, parts == 1, err);
    if (status == INGOT_OK) status = cut_parts(output, parts, err);
    plan->pruned_layers = pruned.count;
    free(pruned.numbers);
    return status;
}
