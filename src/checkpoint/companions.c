#include "checkpoint/companions.h"

#include <string.h>

#include "base/text.h"
#include "checkpoint/known.h"
#include "checkpoint/module.h"

#define ACTIVATION_SCALES                                                                                  \
    "*.input_scale *.input_global_scale *.input_zero_point *.k_scale *.v_scale *.kv_scale *.k_zero_point " \
    "*.v_zero_point *.scale_input *attn.q_scale *attn.q_zero_point *attn.prob_scale *.kv_cache_scaling_factor"
/* Elsewhere, these could be a model's own parameters. */
#define ACTIVATION_SCALES_OF_A_WEIGHT                                                                           \
    "input_scale input_scale_ub input_amax output_scale output_zero_point activation_scale qscale_act act_max " \
    "k_bias v_bias input_quantizer._amax output_quantizer._amax weight_quantizer._amax"

/* A tensor under an owner's name belongs to it. An owner is a module, whose tensors follow a dot, or a bare parameter,
 * whose tensors may also follow an underscore. Its number is twice that of an entry, plus one if it is bare. */
static void add_owner(ingot_name_index *owners, const char *name, size_t length, size_t entry, bool is_bare) {
    ingot_name_index_add(owners, name, length, 2 * entry + is_bare);
}

/* What follows the name of the tensor's owner and its separator, or NULL if it has none. */
static const char *find_owner(const ingot_name_index *owners, const char *name, size_t *entry) {
    for (size_t length = strlen(name); length-- > 1;) {
        if (name[length] != '.' && name[length] != '_') continue;
        const size_t found = ingot_name_index_find(owners, name, length);
        if (found == INGOT_NO_INDEX || (name[length] == '_' && found % 2 == 0)) continue;
        *entry = found / 2;
        return name + length + 1;
    }
    return NULL;
}

bool ingot_may_be_scale(const ingot_entry *entry) {
    return ingot_lists_word("*.weight_scale *.weight_scale_inv *.scale_weight *.qscale_weight *.absmax *.SCB *.qzeros "
                            "*__nf4 *__fp4 " ACTIVATION_SCALES,
                            entry->info.name);
}

bool ingot_may_be_codes(const ingot_entry *entry) {
    const ingot_dtype dtype = entry->info.dtype;
    return ingot_holds_codes(entry) && entry->info.rank > 1 && dtype != INGOT_DTYPE_I64 && dtype != INGOT_DTYPE_BOOL &&
           !ingot_lists_word("*.bias *mask *_ids *_index *scale *scales *scale_inv *zero_point", entry->info.name);
}

/* The names that tools give a module's codes. */
static void add_owner_of_codes(ingot_name_index *owners, const char *name, size_t entry) {
    static const char *const suffixes[] = {".weight",        ".weight_packed", ".qweight", ".q_weight", ".weight._data",
                                           "._weight_qdata", ".W_q",           ".codes",   ".blocks",   "_blocks"};
    for (size_t i = 0; i < INGOT_COUNT_OF(suffixes); i++) {
        if (!ingot_ends_with(name, suffixes[i])) continue;
        add_owner(owners, name, strlen(name) - strlen(suffixes[i]), entry, suffixes[i][0] == '_');
        return;
    }
    add_owner(owners, name, strlen(name), entry, true);
}

ingot_status ingot_find_loose_codes(const ingot_model *model, const bool *is_taken, const ingot_entry **out,
                                    ingot_error *err) {
    *out = NULL;
    ingot_name_index owners = {0};
    bool has_room = true;
    for (size_t i = 0; has_room && i < model->count; i++) {
        if ((is_taken && is_taken[i]) || !ingot_may_be_codes(&model->entries[i])) continue;
        has_room = ingot_name_index_reserve(&owners, owners.count + 1);
        if (has_room) add_owner_of_codes(&owners, model->entries[i].info.name, i);
    }
    for (size_t i = 0, owner; !*out && owners.count > 0 && i < model->count; i++) {
        const char *name = model->entries[i].info.name;
        if (!strstr(name, "scale") && !ingot_may_be_scale(&model->entries[i])) continue;
        const char *rest = ingot_lists_word(ACTIVATION_SCALES, name) ? NULL : find_owner(&owners, name, &owner);
        if (rest && (!strchr(rest, '.') || ingot_starts_with(rest, "weight."))) *out = &model->entries[owner];
    }
    ingot_name_index_free(&owners);
    return has_room ? INGOT_OK : ingot_fail_memory(err);
}

static ingot_status check_companion(ingot_substitution *s, const ingot_name_index *owners, size_t index,
                                    size_t *dropped, ingot_error *err) {
    const char *name = s->model->entries[index].info.name;
    size_t owner;
    const char *rest = find_owner(owners, name, &owner);
    if (ingot_lists_word(ACTIVATION_SCALES, name) || (rest && ingot_lists_word(ACTIVATION_SCALES_OF_A_WEIGHT, rest))) {
        s->is_taken[index] = true;
        ++*dropped;
    } else if (rest && !ingot_lists_word("bias e_score_correction_bias", rest)) {
        const ingot_status status =
            ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                       "'%.100s' lies beside it, which is not supported and may change the values", rest);
        return ingot_in_tensor(s->substitutes[owner].name, status, err);
    }
    return INGOT_OK;
}

ingot_status ingot_check_companions(ingot_substitution *substitution, size_t *dropped, ingot_error *err) {
    ingot_name_index owners = {0};
    if (!ingot_name_index_reserve(&owners, substitution->count)) return ingot_fail_memory(err);
    for (size_t i = 0; i < substitution->count; i++) {
        const char *name = substitution->substitutes[i].name;
        if (!name) continue;
        const bool is_bare = !ingot_ends_with(name, ".weight");
        add_owner(&owners, name, strlen(name) - (is_bare ? 0 : strlen(".weight")), i, is_bare);
    }
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < substitution->count; i++) {
        if (!substitution->is_taken[i]) status = check_companion(substitution, &owners, i, dropped, err);
    }
    ingot_name_index_free(&owners);
    return status;
}
