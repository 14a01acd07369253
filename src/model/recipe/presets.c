#include "model/recipe/presets.h"

#include <string.h>

#include <ingot/quantize.h>

#include "base/checked.h"
#include "base/number_text.h"
#include "base/text.h"
#include "model/recipe/weights.h"

#define ROW(name, file_type, base) {#name, INGOT_PRESET_##name, INGOT_DTYPE_##base},
static const ingot_preset presets[] = {INGOT_PRESET_TABLE(ROW)};

static const struct {
    const char *alias, *name;
} aliases[] = {{"Q3_K", "Q3_K_M"}, {"Q4_K", "Q4_K_M"}, {"Q5_K", "Q5_K_M"}};

const ingot_preset *ingot_preset_named(const char *name) {
    for (size_t i = 0; i < INGOT_COUNT_OF(aliases); i++) {
        if (ingot_equals_any_case(name, aliases[i].alias)) name = aliases[i].name;
    }
    for (size_t i = 0; i < INGOT_COUNT_OF(presets); i++) {
        if (ingot_equals_any_case(name, presets[i].name)) return &presets[i];
    }
    return NULL;
}

static const ingot_preset *preset_numbered(uint64_t number) {
    for (size_t i = 0; i < INGOT_COUNT_OF(presets); i++) {
        if (presets[i].file_type == number) return &presets[i];
    }
    return NULL;
}

ingot_status ingot_preset_parse(const char *text, const ingot_preset **out, ingot_error *err) {
    uint64_t number;
    *out = ingot_parse_u64(text, strlen(text), &number) ? preset_numbered(number) : ingot_preset_named(text);
    if (*out || ingot_equals_any_case(text, "COPY")) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "unknown preset '%.100s'; 'ingot quantize --help' lists them",
                      text);
}

size_t ingot_preset_count(void) { return INGOT_COUNT_OF(presets) + 1; }

const char *ingot_preset_name(size_t index) {
    return index < INGOT_COUNT_OF(presets) ? presets[index].name : index < ingot_preset_count() ? "COPY" : NULL;
}

const char *ingot_preset_find(const char *text) {
    const ingot_preset *preset;
    if (!text || ingot_preset_parse(text, &preset, NULL) != INGOT_OK) return NULL;
    return preset ? preset->name : "COPY";
}

bool ingot_preset_needs_importance(const ingot_preset *preset, const char *tensor, ingot_dtype dtype) {
    if (ingot_role_of(tensor) & (INGOT_ROLE_EMBEDDING | INGOT_ROLE_OUTPUT)) return false;
    switch (dtype) {
    case INGOT_DTYPE_IQ1_S:
    case INGOT_DTYPE_IQ1_M:
    case INGOT_DTYPE_IQ2_XXS:
    case INGOT_DTYPE_IQ2_XS:
    case INGOT_DTYPE_IQ2_S:
    case INGOT_DTYPE_IQ3_XXS: return true;
    case INGOT_DTYPE_Q2_K: return preset->file_type == INGOT_PRESET_Q2_K_S;
    default: return false;
    }
}

/* The IQ1 to IQ3 presets keep K formats for the tensors that matter most, such as the one that makes the logits. The
 * widest search of those is about as fast as the usual search of the rest. */
ingot_effort ingot_preset_effort(const ingot_preset *preset, ingot_dtype dtype, ingot_effort asked) {
    const bool has_grid_base = preset && preset->base >= INGOT_DTYPE_IQ1_S && preset->base <= INGOT_DTYPE_IQ3_S;
    return has_grid_base && dtype >= INGOT_DTYPE_Q2_K && dtype <= INGOT_DTYPE_Q6_K ? INGOT_EFFORT_BEST : asked;
}
