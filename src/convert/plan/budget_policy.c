/* --size and --bits: the types that cost the model least within a budget. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/staged_file.h"
#include "convert/plan/estimate.h"
#include "convert/plan/policy.h"
#include "dtype/dtype.h"
#include "format/gguf/gguf.h"
#include "model/recipe/budget.h"
#include "model/recipe/sensitivity.h"

typedef struct {
    const ingot_request *request;
    const ingot_plan *plan;
    ingot_type_choice *choices;
    ingot_budget_item *items; /* One for each tensor. Those whose type is settled have one option. */
} chooser;

/* What the tensor adds to the budget's count. For --size that is its row in the header and its padding too. */
static uint64_t bytes_as(const chooser *c, ingot_tensor_info info, ingot_dtype dtype) {
    info.dtype = dtype;
    info.bytes = ingot_dtype_bytes_of(dtype, ingot_info_elements(&info));
    return info.bytes + (c->request->size ? ingot_gguf.tensor_overhead(&c->plan->output, &info) : 0);
}

/* A tensor may keep its type, at no cost, so nothing larger is offered. Floats of 16 bits lose next to nothing. */
static ingot_dtype largest_type(const ingot_output_tensor *tensor) {
    const ingot_dtype own = tensor->info.dtype;
    if (tensor->origin->info.scheme)
        return ingot_is_stored_as_mxfp4(tensor->origin) ? INGOT_DTYPE_MXFP4 : INGOT_DTYPE_BF16;
    return own == INGOT_DTYPE_F16 || own == INGOT_DTYPE_F32 || (ingot_dtype_is_quantized(own) && ingot_gguf.holds(own))
               ? own
               : INGOT_DTYPE_BF16;
}

/* Each option's cost is for a sensitivity of 1. */
static void list_options(const chooser *c, size_t index, ingot_budget_item *item) {
    const ingot_output_tensor *tensor = &c->plan->output.tensors[index];
    const ingot_type_choice *usual = &c->choices[index];
    const bool is_free = !usual->rule && usual->wanted == INGOT_DTYPE_Q8_0 && !usual->is_own;
    const ingot_dtype last = is_free && usual->dtype == usual->wanted ? largest_type(tensor) : usual->dtype;
    const uint64_t columns = ingot_info_columns(&tensor->info), most = bytes_as(c, tensor->info, last);
    for (const ingot_rated_type *type = ingot_rated_types; is_free && type->error > 0; type++) {
        if (columns % ingot_dtype_block_elements(type->dtype) != 0) continue;
        const uint64_t bytes = bytes_as(c, tensor->info, type->dtype);
        if (bytes < most) item->options[item->count++] = (ingot_option){type->dtype, bytes, type->error * type->error};
    }
    const double bf16_error = 0.0017;
    if (is_free && last == INGOT_DTYPE_F32 && item->count > 0) {
        item->options[item->count++] =
            (ingot_option){INGOT_DTYPE_BF16, bytes_as(c, tensor->info, INGOT_DTYPE_BF16), bf16_error * bf16_error};
    }
    item->options[item->count++] = (ingot_option){last, most, 0};
}

/* At most this much of the files is not the tensors'. */
static uint64_t framing_bytes(const chooser *c) {
    enum { LATER_KEY_BYTES = 320, PLAN_KEY_BYTES = 96 }; /* Of the file type, the importance and the parts' hash. */
    const ingot_request *request = c->request;
    const ingot_output *output = &c->plan->output;
    const ingot_importance *importance = c->plan->importance;
    uint64_t bytes = ingot_gguf.part_overhead(output, true) + LATER_KEY_BYTES;
    if (importance && importance->file->inputs) bytes += strlen(importance->file->inputs->path);
    if (importance && importance->dataset) bytes += strlen(importance->dataset);
    /* Two shards in a row hold more than the limit for one. */
    const uint64_t parts =
        request->split_max_size ? 2 * (request->most_bytes / request->split_max_size + 1) : request->parts;
    return bytes + ingot_min(parts, output->tensor_count) * (ingot_gguf.part_overhead(output, false) + PLAN_KEY_BYTES);
}

/* Sets `*out` to the bytes that the items may take. */
static ingot_status find_budget(const chooser *c, uint64_t *out, ingot_error *err) {
    const ingot_request *request = c->request;
    const ingot_output *output = &c->plan->output;
    uint64_t least = 0, values = 0;
    for (size_t i = 0; i < output->tensor_count; i++) {
        least += c->items[i].options[0].bytes;
        values += ingot_info_elements(&output->tensors[i].info);
    }
    if (request->size) {
        const uint64_t framing = framing_bytes(c);
        *out = request->most_bytes - ingot_min(framing, request->most_bytes);
        if (least + framing <= request->most_bytes) return INGOT_OK;
        return ingot_fail(err, INGOT_ERR_OUT_OF_RANGE, "--size %.100s cannot be met: the least is %" PRIu64 " bytes",
                          request->size, least + framing);
    }
    *out = (uint64_t)fmin(request->most_bits * (double)values / 8, 0x1p62);
    if (least <= *out) return INGOT_OK;
    const uint64_t hundredths = (uint64_t)(800 * (double)least / (double)values) + 1;
    return ingot_fail(err, INGOT_ERR_OUT_OF_RANGE, "--bits %.100s cannot be met: the least is %" PRIu64 ".%02" PRIu64,
                      request->bits, hundredths / 100, hundredths % 100);
}

static ingot_status choose(const chooser *c, ingot_error *err) {
    enum { SLACK_SHARE = 200 };
    const ingot_plan *plan = c->plan;
    const ingot_output *output = &plan->output;
    for (size_t i = 0; i < output->tensor_count; i++) list_options(c, i, &c->items[i]);
    uint64_t budget;
    INGOT_TRY(ingot_in_file(output->path, find_budget(c, &budget, err), err));
    /* Probing takes a while, so a file that is in the way is reported first. */
    if (c->request->parts <= 1 && c->request->split_max_size == 0)
        INGOT_TRY(ingot_staged_check(&(ingot_staged_file){.path = output->path, .may_replace = plan->force}, err));
    INGOT_TRY(ingot_estimate_sensitivities(plan, err));
    for (size_t i = 0; i < output->tensor_count; i++) {
        const double sensitivity = plan->estimate->sensitivities[output->tensors[i].origin - output->origin->entries];
        for (size_t k = 0; k < c->items[i].count; k++) c->items[i].options[k].cost *= sensitivity;
    }
    INGOT_TRY(ingot_spend_budget(c->items, output->tensor_count, budget, budget / SLACK_SHARE, err));
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_dtype dtype = c->items[i].options[c->items[i].chosen].dtype;
        if (!c->choices[i].rule) c->choices[i].wanted = c->choices[i].dtype = dtype;
    }
    return INGOT_OK;
}

/* The tensors that a block type would go to are free. All others keep what they would have had beside those. */
ingot_status ingot_budget_policy(const ingot_request *request, const ingot_plan *plan, const ingot_type_rules *rules,
                                 ingot_type_choice *choices, ingot_error *err) {
    if (plan->container != &ingot_gguf) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                          "%s mixes GGUF's types, so the output's name must end in .gguf",
                          request->size ? "--size" : "--bits");
    }
    ingot_request uniform = *request;
    uniform.type = ingot_dtype_name(INGOT_DTYPE_Q8_0);
    INGOT_TRY(ingot_convert_policy(&uniform, plan, rules, choices, err));
    const chooser c = {request, plan, choices, calloc(plan->output.tensor_count + 1, sizeof *c.items)};
    const ingot_status status = c.items ? choose(&c, err) : ingot_fail_memory(err);
    free(c.items);
    return status;
}
