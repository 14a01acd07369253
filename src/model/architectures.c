#include "model/architectures.h"

#include <string.h>

#include <ingot/architectures.h>

#include "base/checked.h"
#include "base/settings.h"
#include "base/text.h"
#include "model/families/list.h"
#include "model/keys.h"

#define DECLARE(name) extern const ingot_family ingot_##name##_families[];
#define LIST(name) ingot_##name##_families,

INGOT_FAMILY_FILES(DECLARE)
static const ingot_family *const files[] = {INGOT_FAMILY_FILES(LIST)};

/* NULL past the last. */
static const ingot_family *family_at(size_t index) {
    for (size_t i = 0; i < INGOT_COUNT_OF(files); i++) {
        for (const ingot_family *family = files[i]; family->name; family++) {
            if (index-- == 0) return family;
        }
    }
    return NULL;
}

/* Early checkpoints spell a class "LLaMAForCausalLM". */
static bool is_among(const char *text, const char *const *list, size_t count) {
    for (size_t i = 0; text && i < count && list[i]; i++) {
        if (ingot_equals_any_case(list[i], text)) return true;
    }
    return false;
}

/* Families have the class, if there is one, and otherwise the type. */
typedef struct {
    const char *hf_class, *model_type;
    bool is_projector, is_text_model;
} query;

static bool answers(const ingot_family *family, const query *q) {
    if ((family->claimed != NULL) != q->is_projector || (q->is_text_model && family->wrapped_type)) return false;
    if (q->hf_class) return is_among(q->hf_class, family->classes, INGOT_COUNT_OF(family->classes));
    return is_among(q->model_type, family->model_types, INGOT_COUNT_OF(family->model_types));
}

static const ingot_family *first_answer(const query *q) {
    const ingot_family *family;
    for (size_t i = 0; (family = family_at(i)) && !answers(family, q); i++) continue;
    return family;
}

const char *ingot_class_of(const ingot_json *json) {
    return ingot_json_string(ingot_json_first(ingot_json_get(json, "architectures"), INGOT_JSON_ARRAY));
}

bool ingot_is_known_class(const char *hf_class) { return first_answer(&(query){.hf_class = hf_class}); }

static const char *model_type_of(const ingot_json *json) {
    return ingot_json_string(ingot_setting(json, "model_type"));
}

/* transformers' auto classes go by the type, so that wins where it is another language model's than the class. */
static query query_of(const ingot_json *json, bool wants_projector) {
    const query by_class = {ingot_class_of(json), model_type_of(json), wants_projector, false};
    const query by_type = {NULL, by_class.model_type, wants_projector, false};
    const ingot_family *family = first_answer(&by_class);
    if (!family || !by_class.hf_class) return by_type;
    const bool is_contradicted =
        ingot_ends_with(by_class.hf_class, "ForCausalLM") && !answers(family, &by_type) && first_answer(&by_type);
    return is_contradicted ? by_type : by_class;
}

bool ingot_has_projector_family(const ingot_json *json) {
    const query q = query_of(json, true);
    return first_answer(&q);
}

ingot_status ingot_find_folder_family(const ingot_model *model, const ingot_json *json, bool wants_projector,
                                      ingot_bare_names *names, ingot_config *config, ingot_error *err) {
    *config = (ingot_config){0};
    query q = query_of(json, wants_projector);
    const ingot_family *outer = first_answer(&q), *family;
    if (!outer) return INGOT_OK;
    if (outer->wrapped_type) {
        const char *inner = model_type_of(ingot_setting(json, "text_config"));
        q = (query){.model_type = inner ? inner : outer->wrapped_type, .is_text_model = true};
        if (!first_answer(&q)) {
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                              "unsupported architecture %.100s in text_config: 'ingot architectures' lists those that "
                              "convert for llama.cpp",
                              q.model_type);
        }
    }
    INGOT_TRY(ingot_bare_names_index(names, model, err));
    for (size_t i = 0; (family = family_at(i)); i++) {
        if (!answers(family, &q)) continue;
        ingot_config_close(config);
        INGOT_TRY(ingot_config_of_folder(config, family, names, json, err));
        if (ingot_config_holds(config, family->when)) break;
    }
    return INGOT_OK;
}

void ingot_find_gguf_family(const ingot_model *model, ingot_config *config) {
    *config = (ingot_config){0};
    const ingot_family *family;
    for (size_t i = 0; (family = family_at(i)); i++) {
        if (family->claimed || family->wrapped_type || !ingot_architecture_is(&model->metadata, family->name)) continue;
        if (family->restored_as) family = first_answer(&(query){.hf_class = family->restored_as});
        ingot_config_of_gguf(config, family, model);
        if (ingot_config_holds(config, family->when)) return;
    }
}

/* Whether an earlier family lists the class under the same name. */
static bool is_repeat(size_t index, const char *hf_class) {
    for (size_t i = 0; i < index; i++) {
        const ingot_family *family = family_at(i);
        if (answers(family, &(query){.hf_class = hf_class}) && strcmp(family->name, family_at(index)->name) == 0)
            return true;
    }
    return false;
}

bool ingot_architecture_at(size_t index, ingot_architecture *out) {
    const ingot_family *family;
    for (size_t i = 0; out && (family = family_at(i)); i++) {
        for (size_t k = 0; !family->claimed && k < INGOT_COUNT_OF(family->classes) && family->classes[k]; k++) {
            const char *hf_class = family->classes[k];
            if (is_repeat(i, hf_class) || index-- > 0) continue;
            const bool has_own_type = k < INGOT_COUNT_OF(family->model_types) && family->model_types[k];
            const char *model_type = family->model_types[has_own_type ? k : 0];
            const ingot_architecture found = {out->struct_size, hf_class, model_type, family->name,
                                              first_answer(&(query){.hf_class = hf_class, .is_projector = true})};
            memcpy(out, &found, out->struct_size ? ingot_min(out->struct_size, sizeof found) : sizeof found);
            return true;
        }
    }
    return false;
}
