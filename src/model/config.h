/* A model's settings, as its family's rules find them in config.json or, on the way back, in llama.cpp's keys. */
#ifndef INGOT_MODEL_CONFIG_H
#define INGOT_MODEL_CONFIG_H

#include "base/json.h"
#include "model/family.h"
#include "model/formula.h"
#include "model/names.h"

typedef struct {
    const ingot_setting_rule *rule;
    const char *family_default; /* A formula, or NULL. */
    double value;
    bool is_known; /* `value` is that of every layer. */
} ingot_config_item;

enum { INGOT_MOST_SETTINGS = 160, INGOT_MOST_ROOTS = 8 };

struct ingot_config {
    ingot_scope scope; /* For its formulas. */
    const ingot_family *family;
    const ingot_model *model;      /* The input. */
    const ingot_bare_names *names; /* Its tensors. NULL on the way back. */
    const ingot_json *top, *text;  /* config.json, and the text model's part of it. */
    /* The objects that a path may start at. Those of one name are searched in order. */
    struct {
        const char *name;
        const ingot_json *object;
    } roots[INGOT_MOST_ROOTS];
    size_t root_count;
    ingot_json_document default_rope;
    ingot_config_item items[INGOT_MOST_SETTINGS]; /* Settings and requirements, in the order of the rules. */
    size_t count;
    unsigned depth;
    const char *unknown_name; /* One that the family's tables use and lack. */
};

/* These read nothing yet. What they are given must outlive the config, which is closed whatever the result. */
ingot_status ingot_config_of_folder(ingot_config *config, const ingot_family *family, const ingot_bare_names *names,
                                    const ingot_json *json, ingot_error *err);
void ingot_config_of_gguf(ingot_config *config, const ingot_family *family, const ingot_model *model);
void ingot_config_close(ingot_config *config);

static inline bool ingot_config_goes_back(const ingot_config *config) { return !config->names; }

static inline double ingot_config_value(ingot_config *config, const char *formula) {
    return ingot_formula(&config->scope, formula, 0);
}

static inline bool ingot_config_holds(ingot_config *config, const char *formula) {
    return ingot_formula_holds(&config->scope, formula, 0);
}

/* NULL if the family has no such setting. */
const ingot_setting_rule *ingot_config_rule(const ingot_config *config, const char *name);

/* The member of config.json that has one of these spellings and is not null, or NULL. `spelling` may be NULL. */
const ingot_json *ingot_config_member(const ingot_config *config, const char *spellings, uint64_t layer,
                                      ingot_name *spelling);

/* What a file gives for a setting at a layer, before any default. False if it gives nothing; NaN if that is no value of
 * the setting's type. */
bool ingot_config_given(ingot_config *config, const ingot_setting_rule *rule, uint64_t layer, double *out);

/* The first spelling of the choice that has this value. */
ingot_name ingot_choice_text(const ingot_setting_rule *rule, double value);

/* config_check.c: refuses a value of the wrong type, and what the other side cannot express. Warnings go to `notes`. */
ingot_status ingot_config_check(ingot_config *config, ingot_notes *notes, ingot_error *err);
/* Fails if the family's tables have used a name that they lack. */
ingot_status ingot_config_check_tables(const ingot_config *config, ingot_error *err);

/* config_write.c: gives `model`, which names its architecture, llama.cpp's keys and the tensors of its rope. */
ingot_status ingot_config_to_llama(ingot_config *config, ingot_model *model, ingot_error *err);
/* Writes a config.json, for weights of `dtype`. */
ingot_status ingot_config_to_json(ingot_config *config, ingot_dtype dtype, ingot_bytes *out, ingot_error *err);

#endif
