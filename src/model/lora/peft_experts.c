/* PEFT's sums on a parameter that holds every expert. For E experts, A is [E * r, K] with each expert's rows together,
 * and B is [N, r * E] with the experts' columns taking turns. The base may store the experts fused or singly. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "model/lora/peft.h"

/* In the order of their module, which decides how PEFT nests them. */
enum { GATE_UP, UP, DOWN, PLAIN, PARAMETER_COUNT };
static const char *const parameters[] = {"gate_up_proj", "up_proj", "down_proj", "weight"};

/* How the base stores a parameter. */
typedef struct {
    uint64_t experts; /* 0 if it lacks it, or it is a single matrix. */
    size_t fused;     /* The entry, or INGOT_NO_INDEX. */
} storage;

static size_t find_single(const ingot_lora_base *base, const char *module, uint64_t expert, const char *projection) {
    return ingot_lora_find(base, ingot_lora_name_of("%s.%" PRIu64 ".%s.weight", module, expert, projection).text);
}

static storage storage_of(const ingot_lora_base *base, const char *module, size_t parameter) {
    storage found = {0, ingot_lora_find(base, ingot_lora_name_of("%s.%s", module, parameters[parameter]).text)};
    if (found.fused < base->model->count) {
        const ingot_tensor_info *info = &base->model->entries[found.fused].info;
        found.experts = info->rank == 3 ? info->shape[0] : 0;
        return found;
    }
    const char *first = parameter == GATE_UP ? "gate_proj" : parameters[parameter];
    while (parameter != PLAIN && find_single(base, module, found.experts, first) != INGOT_NO_INDEX) found.experts++;
    return found;
}

static bool is_adapted(const ingot_peft_reader *r, const char *module, size_t parameter) {
    const ingot_lora_name name = ingot_lora_name_of("%s.%s", module, parameters[parameter]);
    INGOT_JSON_EACH_ITEM (item, ingot_setting(r->settings.root, "target_parameters")) {
        if (ingot_peft_name_ends_with(name.text, ingot_json_string(item))) return true;
    }
    return false;
}

/* PARAMETER_COUNT if there is none. A module with a gate_up_proj has no up_proj of its own. */
static size_t choose_parameter(const ingot_peft_reader *r, const ingot_peft_place *place) {
    const char *module = place->module.text;
    size_t later = 0;
    for (size_t parameter = PARAMETER_COUNT; parameter-- > 0;) {
        if (!is_adapted(r, module, parameter) || storage_of(r->base, module, parameter).experts == 0) continue;
        if (parameter == UP && storage_of(r->base, module, GATE_UP).experts > 0) continue;
        if (later++ == place->depth) return parameter;
    }
    return PARAMETER_COUNT;
}

/* ---- Which way round a sum goes */

/* The shape of one expert's matrix as it is stored, with gate and up together. */
static void stored_shape(const ingot_lora_base *base, const char *module, size_t parameter, uint64_t out[2]) {
    const storage where = storage_of(base, module, parameter);
    const bool is_split = where.fused == INGOT_NO_INDEX && parameter == GATE_UP;
    const size_t entry = where.fused != INGOT_NO_INDEX
                             ? where.fused
                             : find_single(base, module, 0, is_split ? "gate_proj" : parameters[parameter]);
    out[0] = out[1] = 0;
    if (where.experts == 0 || base->model->entries[entry].info.rank < 2) return;
    const ingot_tensor_info *info = &base->model->entries[entry].info;
    out[0] = info->shape[info->rank - 2] * (is_split ? 2 : 1);
    out[1] = info->shape[info->rank - 1];
}

/* Before release 0.19, PEFT took every such parameter to store its inputs first, as gpt-oss's do. */
static bool follows_inputs_and_outputs(const ingot_peft_reader *r) {
    const char *version = ingot_json_string(ingot_setting(r->settings.root, "peft_version"));
    if (version && (!ingot_starts_with(version, "0.") || strtol(version + 2, NULL, 10) >= 19)) return true;
    return ingot_json_equals(ingot_setting(r->base->config.root, "model_type"), "gpt_oss");
}

/* The shapes tell, unless the matrix is square. Then the module's other matrix is not, and shows whether the base
 * stores inputs first: gate and up together have twice the outputs that down has inputs. */
static ingot_status is_transposed(const ingot_peft_reader *r, const char *module, size_t parameter,
                                  const ingot_lora_change *sum, bool *out, ingot_error *err) {
    uint64_t own[2], gate_up[2], down[2];
    stored_shape(r->base, module, parameter, own);
    *out = own[0] != sum->left->shape[1] && own[1] == sum->left->shape[1];
    if (own[0] != own[1]) return INGOT_OK;
    stored_shape(r->base, module, GATE_UP, gate_up);
    stored_shape(r->base, module, DOWN, down);
    const bool is_fused = storage_of(r->base, module, parameter).fused != INGOT_NO_INDEX;
    *out = is_fused && gate_up[0] != 2 * down[1];
    if (follows_inputs_and_outputs(r) && (!is_fused || (gate_up[0] && down[0]))) return INGOT_OK;
    return ingot_fail(
        err, INGOT_ERR_UNSUPPORTED,
        "the experts' matrices are square, so nothing shows which way round the sum goes; merge it with PEFT");
}

/* ---- Changes */

/* From PEFT's two matrices to [E, N, r] and [E, r, K]. */
static ingot_status split_by_expert(ingot_adapter *adapter, uint64_t experts, ingot_lora_change *sum,
                                    ingot_error *err) {
    if (experts == 0 || sum->right->shape[0] % experts != 0 || sum->magnitudes)
        return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH,
                          "it does not hold a plain sum for each of the base's %" PRIu64 " experts", experts);
    const uint64_t rank = sum->right->shape[0] / experts;
    const uint64_t a[] = {experts, rank, sum->right->shape[1]}, b[] = {sum->left->shape[0], rank, experts};
    ingot_tensor *const stacked = sum->right, *turns;
    INGOT_TRY(ingot_adapter_keep(adapter, &sum->right, ingot_tensor_reshape(stacked, a, 3, &sum->right, err), err));
    INGOT_TRY(ingot_adapter_keep(adapter, &turns, ingot_tensor_reshape(sum->left, b, 3, &turns, err), err));
    return ingot_adapter_keep(adapter, &sum->left,
                              ingot_tensor_permute(turns, (const size_t[]){2, 0, 1}, &sum->left, err), err);
}

/* Some rows of one expert's matrix. */
static ingot_status cut(ingot_adapter *adapter, ingot_tensor *factor, uint64_t expert, uint64_t first, uint64_t rows,
                        ingot_tensor **out, ingot_error *err) {
    ingot_tensor *one, *some;
    INGOT_TRY(ingot_adapter_keep(adapter, &one, ingot_tensor_slice(factor, 0, expert, 1, 1, &one, err), err));
    INGOT_TRY(ingot_adapter_keep(adapter, &some, ingot_tensor_slice(one, 1, first, rows, 1, &some, err), err));
    return ingot_adapter_keep(adapter, out, ingot_tensor_reshape(some, some->shape + 1, 2, out, err), err);
}

static ingot_status add_singly(ingot_peft_reader *r, const char *module, size_t parameter, const ingot_lora_change *all,
                               ingot_error *err) {
    const uint64_t parts = parameter == GATE_UP ? 2 : 1, rows = ingot_ceil_div(all->left->shape[1], parts);
    for (uint64_t i = 0; i < all->left->shape[0] * parts; i++) {
        const char *projection = parameter != GATE_UP ? parameters[parameter] : i % 2 ? "up_proj" : "gate_proj";
        ingot_lora_change one = *all;
        one.target = find_single(r->base, module, i / parts, projection);
        if (one.target == INGOT_NO_INDEX)
            return ingot_lora_fail_no_place(ingot_lora_name_of("%s.%" PRIu64 ".%s", module, i / parts, projection).text,
                                            err);
        INGOT_TRY(cut(r->adapter, all->left, i / parts, i % parts * rows, rows, &one.left, err));
        INGOT_TRY(cut(r->adapter, all->right, i / parts, 0, all->right->shape[1], &one.right, err));
        INGOT_TRY(ingot_adapter_add(r->adapter, &one, err));
    }
    return INGOT_OK;
}

ingot_status ingot_peft_add_experts(ingot_peft_reader *r, const ingot_peft_place *place, const ingot_lora_change *sum,
                                    bool *is_added, ingot_error *err) {
    const char *module = place->module.text;
    const size_t parameter = choose_parameter(r, place);
    *is_added = parameter != PARAMETER_COUNT;
    if (!*is_added)
        return place->depth == 0 ? INGOT_OK : ingot_lora_fail_no_place(ingot_lora_name_of("%s.*", module).text, err);
    const storage where = storage_of(r->base, module, parameter);
    ingot_lora_change all = *sum;
    INGOT_TRY(split_by_expert(r->adapter, where.experts, &all, err));
    double scale;
    INGOT_TRY(ingot_peft_scale(&r->settings, ingot_lora_name_of("%s.%s", module, parameters[parameter]).text,
                               all.right->shape[1], &scale, err));
    all.scale = (float)(scale * r->adapter->weight);
    bool turns;
    INGOT_TRY(is_transposed(r, module, parameter, &all, &turns, err));
    if (turns) INGOT_TRY(ingot_adapter_transpose(r->adapter, &all, err));
    all.target = where.fused;
    return where.fused == INGOT_NO_INDEX ? add_singly(r, module, parameter, &all, err)
                                         : ingot_adapter_add(r->adapter, &all, err);
}
