/* --scheme: which weights are quantized, and their components as the output's tensors. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "checkpoint/write/linear.h"
#include "convert/plan/checkpoints.h"

#define WEIGHT_SUFFIX ".weight"

typedef struct {
    ingot_plan *plan;
    const ingot_scheme_writer *writer;
    const ingot_request *request;
    ingot_rules singled_out; /* By --tensor-type, which overrules the scheme. */
    ingot_dtype usual_float;
    uint64_t group; /* The smallest that any module needs, which all of them get. */
    ingot_linear_module *modules;
    size_t module_count, quantized_count, unweighted_count;
    const char *first_unweighted;
    /* The output's tensors as they were. The plan takes each over as it lists it again. */
    ingot_output_tensor *tensors;
    size_t tensor_count;
} scheme_pass;

static bool is_matrix(const ingot_output_tensor *tensor) {
    return tensor->info.rank == 2 && ingot_ends_with(tensor->info.name, WEIGHT_SUFFIX) &&
           ingot_tensor_elements(tensor->values) > 0 && ingot_dtype_is_real(ingot_tensor_dtype(tensor->values));
}

/* For a stack of experts, the length of its module's name. Otherwise 0. */
static size_t stack_length(const ingot_output_tensor *tensor) {
    static const char *const modules[] = {"experts.", "block_sparse_moe."};
    for (size_t i = 0; tensor->info.rank == 3 && i < INGOT_COUNT_OF(modules); i++) {
        const char *found = strstr(tensor->info.name, modules[i]);
        if (found) return (size_t)(found - tensor->info.name) + strlen(modules[i]) - 1;
    }
    return 0;
}

static bool is_module(const ingot_output_tensor *tensor) { return is_matrix(tensor) || stack_length(tensor) > 0; }

static bool is_half(ingot_dtype dtype) { return dtype == INGOT_DTYPE_F16 || dtype == INGOT_DTYPE_BF16; }

/* A weight that is quantized already has no float type of its own, so it goes by the rest of the model. */
static ingot_dtype find_usual_float(const ingot_output *output) {
    for (size_t i = 0; i < output->tensor_count; i++) {
        if (is_half(output->tensors[i].info.dtype)) return output->tensors[i].info.dtype;
    }
    return INGOT_DTYPE_F32;
}

static ingot_status choose_group(scheme_pass *s, const ingot_output_tensor *tensor, ingot_linear_module *module,
                                 ingot_error *err) {
    bool stays_plain = ingot_module_stays_plain(s->writer, module->name);
    for (size_t r = 0; r < s->singled_out.count && !stays_plain; r++)
        INGOT_TRY(ingot_rule_test(&s->singled_out.items[r], tensor->info.name, &stays_plain, err));
    if (stays_plain) return INGOT_OK;
    const uint64_t columns = tensor->info.shape[1], *sizes = s->writer->groups, *size = sizes;
    while (*size && columns % *size != 0) size++;
    module->group = *size;
    if (size == sizes) return INGOT_OK;
#define REASON "its row length %" PRIu64 " is not a multiple of the %s group size %" PRIu64
    if (s->request->strict)
        return ingot_fail(err, INGOT_ERR_PARTIAL_QUANTIZED_BLOCK, REASON, columns, s->writer->name, sizes[0]);
    ingot_notes *notes = &s->plan->output.notes;
    if (*size == 0) {
        ingot_warn(notes, tensor->info.name, "falls back to %s: " REASON, ingot_dtype_name(tensor->info.dtype), columns,
                   s->writer->name, sizes[0]);
    } else if (*size < s->group) {
        s->group = *size;
        ingot_warn(notes, tensor->info.name, "the model falls back to groups of %" PRIu64 ": " REASON, *size, columns,
                   s->writer->name, sizes[0]);
    }
    return INGOT_OK;
}

static ingot_status list_module(scheme_pass *s, const ingot_output_tensor *tensor, ingot_error *err) {
    const char *name = tensor->info.name;
    const ingot_dtype own = ingot_tensor_dtype(tensor->values);
    ingot_linear_module *module = &s->modules[s->module_count++];
    const size_t length = is_matrix(tensor) ? strlen(name) - strlen(WEIGHT_SUFFIX) : stack_length(tensor);
    *module = (ingot_linear_module){.name = ingot_copy_text(name, length),
                                    .matrix = is_matrix(tensor) ? tensor->values : NULL,
                                    .float_dtype = is_half(own)                         ? own
                                                   : ingot_is_quantized_already(tensor) ? s->usual_float
                                                                                        : INGOT_DTYPE_F32};
    if (!module->name) return ingot_fail_memory(err);
    return module->matrix ? choose_group(s, tensor, module, err) : INGOT_OK;
}

static ingot_status list_modules(scheme_pass *s, ingot_error *err) {
    ingot_output *output = &s->plan->output;
    s->modules = calloc(output->tensor_count + 1, sizeof *s->modules);
    if (!s->modules) return ingot_fail_memory(err);
    s->group = s->writer->groups[0];
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_output_tensor *tensor = &output->tensors[i];
        if (is_module(tensor)) INGOT_TRY(ingot_in_entry(tensor->origin, list_module(s, tensor, err), err));
    }
    INGOT_TRY(ingot_suit_loaders(s->writer, s->modules, s->module_count, &output->notes, err));
    size_t requantized = 0;
    ingot_linear_module *module = s->modules;
    for (size_t i = 0; i < output->tensor_count; i++) {
        if (!is_module(&output->tensors[i])) continue;
        module->group = ingot_min(module->group, s->group);
        s->quantized_count += module->group > 0;
        requantized += module->group > 0 && ingot_is_quantized_already(&output->tensors[i]);
        module++;
    }
    ingot_warn_of_requantizing(s->plan, requantized);
    if (s->quantized_count > 0) return INGOT_OK;
    return ingot_in_file(s->plan->model->path,
                         ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                    "it has no linear layer (a matrix named *" WEIGHT_SUFFIX ") that %s can quantize",
                                    s->writer->name),
                         err);
}

static ingot_status add_component(ingot_plan *plan, const ingot_entry *origin, const char *module, const char *suffix,
                                  ingot_tensor *component, ingot_error *err) {
    char *name = ingot_format_text("%s%s", module, suffix);
    if (!name) return ingot_fail_memory(err);
    const size_t index = plan->output.tensor_count++;
    plan->output.tensors[index] = (ingot_output_tensor){
        .info = {name, component->dtype, component->rank, component->shape, .bytes = ingot_tensor_bytes(component)},
        .origin = origin,
        .values = ingot_tensor_retain(component)};
    return INGOT_OK;
}

/* The module borrows what its tensor is given. */
static ingot_status weigh_module(scheme_pass *s, ingot_linear_module *module, ingot_output_tensor *tensor,
                                 ingot_error *err) {
    const uint64_t multiple = s->writer->weighted_columns;
    if (!s->plan->importance || multiple == 0) return INGOT_OK;
    if (tensor->info.shape[1] % multiple == 0) INGOT_TRY(ingot_plan_give_importance(s->request, s->plan, tensor, err));
    INGOT_TRY(ingot_plan_give_feedback(s->plan, tensor, 1, err));
    module->importance = tensor->importance;
    module->feedback = tensor->feedback;
    if (!tensor->importance && s->unweighted_count++ == 0) s->first_unweighted = tensor->info.name;
    return INGOT_OK;
}

static void report_importance(const scheme_pass *s) {
    ingot_notes *notes = &s->plan->output.notes;
    const char *option = ingot_importance_option(s->request);
    if (!s->plan->importance) return;
    if (s->writer->weighted_columns == 0) {
        ingot_warn(notes, NULL, "%s has no effect: --scheme %s does not use it", option, s->writer->name);
    } else if (s->unweighted_count == s->quantized_count) {
        ingot_warn(notes, NULL, "%s has no effect: it has no entry for any tensor that is quantized", option);
    } else if (s->unweighted_count > 0) {
        ingot_inform(notes, NULL, "%zu weight(s) are quantized without importance, such as '%.200s'",
                     s->unweighted_count, s->first_unweighted);
    }
}

static ingot_status add_components(const scheme_pass *s, const ingot_linear_module *module, const ingot_entry *origin,
                                   ingot_error *err) {
    ingot_output_tensor *codes = &s->plan->output.tensors[s->plan->output.tensor_count];
    ingot_components components = {0};
    ingot_status status = s->writer->encode(module, components, err);
    for (size_t i = 0; i < INGOT_MOST_COMPONENTS; i++) {
        if (status == INGOT_OK && components[i].tensor)
            status = add_component(s->plan, origin, module->name, components[i].suffix, components[i].tensor, err);
        ingot_tensor_release(components[i].tensor);
    }
    INGOT_TRY(ingot_in_entry(origin, status, err));
    codes->importance = ingot_tensor_retain(module->importance);
    codes->feedback = ingot_feedback_retain(module->feedback);
    return INGOT_OK;
}

static ingot_status list_tensors_again(scheme_pass *s, ingot_error *err) {
    ingot_plan *plan = s->plan;
    s->tensors = plan->output.tensors;
    s->tensor_count = plan->output.tensor_count;
    plan->output.tensor_count = 0;
    const size_t room = s->tensor_count + s->quantized_count * INGOT_MOST_COMPONENTS;
    plan->output.tensors = calloc(room, sizeof *plan->output.tensors);
    if (!plan->output.tensors) return ingot_fail_memory(err);
    ingot_linear_module *next = s->modules;
    for (size_t i = 0; i < s->tensor_count; i++) {
        ingot_linear_module *module = is_module(&s->tensors[i]) ? next++ : NULL;
        if (module && module->group > 0) {
            INGOT_TRY(weigh_module(s, module, &s->tensors[i], err));
            INGOT_TRY(add_components(s, module, s->tensors[i].origin, err));
            continue;
        }
        plan->output.tensors[plan->output.tensor_count++] = s->tensors[i];
        s->tensors[i] = (ingot_output_tensor){0};
    }
    return INGOT_OK;
}

static ingot_status check_names(const ingot_output *output, ingot_error *err) {
    ingot_name_index taken = {0};
    ingot_status status = ingot_name_index_reserve(&taken, output->tensor_count) ? INGOT_OK : ingot_fail_memory(err);
    for (size_t i = 0; status == INGOT_OK && i < output->tensor_count; i++) {
        const char *name = output->tensors[i].info.name;
        if (ingot_name_index_add(&taken, name, strlen(name), i) == i) continue;
        status = ingot_in_tensor(
            name, ingot_fail(err, INGOT_ERR_UNSUPPORTED, "a component needs its name; leave it out with --exclude"),
            err);
    }
    ingot_name_index_free(&taken);
    return status;
}

static ingot_status apply(scheme_pass *s, ingot_error *err) {
    const ingot_request *request = s->request;
    INGOT_TRY(ingot_scheme_writer_named(request->scheme, &s->writer, err));
    if (!s->plan->folder) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                          "--scheme writes a Hugging Face folder, so the output's name must end in /");
    }
    INGOT_TRY(ingot_rules_compile(request->tensor_types, "TYPE", &s->singled_out, err));
    INGOT_TRY(list_modules(s, err));
    if (s->writer->global_top > 0)
        INGOT_TRY(ingot_add_global_scales(s->modules, s->module_count, s->writer->global_top, err));
    INGOT_TRY(list_tensors_again(s, err));
    INGOT_TRY(ingot_in_file(s->plan->model->path, check_names(&s->plan->output, err), err));
    ingot_inform(&s->plan->output.notes, NULL, "%zu layer(s) are quantized as %s", s->quantized_count, s->writer->name);
    report_importance(s);
    ingot_bytes json = {0};
    s->writer->describe(&(ingot_scheme_use){s->group, s->modules[0].float_dtype}, &json);
    ingot_write_plain_modules(s->writer, s->modules, s->module_count, &json);
    ingot_bytes_text(&json, "}");
    return ingot_bytes_take_text(&json, &s->plan->quantization, err);
}

ingot_status ingot_plan_apply_scheme(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!request->scheme) return INGOT_OK;
    scheme_pass s = {.plan = plan, .request = request, .usual_float = find_usual_float(&plan->output)};
    const ingot_status status = apply(&s, err);
    for (size_t i = 0; i < s.module_count; i++) {
        free(s.modules[i].name);
        ingot_tensor_release(s.modules[i].global_scale);
    }
    for (size_t i = 0; i < s.tensor_count; i++) ingot_output_tensor_free(&s.tensors[i]);
    free(s.modules);
    free(s.tensors);
    ingot_rules_free(&s.singled_out);
    return status;
}
