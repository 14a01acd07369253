/* Working out a setting's value. */
#include "model/config.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/number_text.h"
#include "base/settings.h"
#include "base/text.h"
#include "model/keys.h"

static bool is_named(const char *name, const char *text, size_t length) {
    return name && strncmp(name, text, length) == 0 && name[length] == '\0';
}

static size_t index_of(const ingot_config *config, const char *name, size_t length) {
    size_t i = 0;
    while (i < config->count && !is_named(config->items[i].rule->name, name, length)) i++;
    return i;
}

const ingot_setting_rule *ingot_config_rule(const ingot_config *config, const char *name) {
    const size_t i = index_of(config, name, strlen(name));
    return i < config->count ? config->items[i].rule : NULL;
}

/* ---- In config.json */

static const ingot_json *member_of(const ingot_json *object, const char *step, size_t length, uint64_t layer) {
    uint64_t number;
    INGOT_JSON_EACH_ITEM (item, object) {
        if (item == object + 1 && !ingot_parse_u64(step, length, &number)) return NULL;
        if (number-- == 0) return item;
    }
    INGOT_JSON_EACH_KEY (key, object) {
        if (*step == '#' ? ingot_parse_u64(key->text, key->length, &number) && number == layer
                         : key->length == length && is_named(key->text, step, length))
            return key + 1;
    }
    return NULL;
}

static const ingot_json *follow(const ingot_json *object, const char *path, uint64_t layer) {
    const size_t length = strcspn(path, ".|");
    const ingot_json *member = member_of(object, path, length, layer);
    return path[length] == '.' ? follow(member, path + length + 1, layer) : member;
}

static const ingot_json *find_path(const ingot_config *config, const char *path, uint64_t layer) {
    const size_t length = strcspn(path, ".|");
    const ingot_json *found = NULL;
    for (size_t i = 0; !found && i < config->root_count; i++) {
        if (path[length] == '.' && is_named(config->roots[i].name, path, length))
            found = follow(config->roots[i].object, path + length + 1, layer);
    }
    return found ? found : follow(config->text, path, layer);
}

static const ingot_json *find_member(const ingot_config *config, const char *spellings, uint64_t layer,
                                     ingot_name *spelling, bool *is_null) {
    *is_null = false;
    for (const char *path = spellings; path && *path; path += *path == '|') {
        const size_t length = strcspn(path, "|");
        const ingot_json *member = find_path(config, path, layer);
        if (spelling && (member || path == spellings))
            snprintf(spelling->text, sizeof spelling->text, "%.*s", (int)length, path);
        if (member && !ingot_json_is(member, INGOT_JSON_NULL)) return member;
        *is_null |= member != NULL;
        path += length;
    }
    return NULL;
}

const ingot_json *ingot_config_member(const ingot_config *config, const char *spellings, uint64_t layer,
                                      ingot_name *spelling) {
    bool is_null;
    return find_member(config, spellings, layer, spelling, &is_null);
}

static double choice_of(const char *choices, const char *text, size_t length) {
    unsigned value = 0;
    for (const char *at = choices; *at; value += *at == ',', at += *at != '\0') {
        const size_t choice_length = strcspn(at, "|,");
        if (choice_length == length && memcmp(at, text, length) == 0) return value;
        at += choice_length;
    }
    return NAN;
}

ingot_name ingot_choice_text(const ingot_setting_rule *rule, double value) {
    const char *at = rule->choices;
    for (unsigned i = 0; i < value && strchr(at, ','); i++) at = strchr(at, ',') + 1;
    ingot_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(at, "|,"), at);
    return name;
}

/* NaN unless the type has this value. */
static double as_type(const ingot_setting_rule *rule, double value) {
    const bool is_size = value >= 0 && value <= UINT32_MAX && value == floor(value);
    switch (rule->type) {
    case INGOT_SETTING_COUNT: return is_size && value > 0 ? value : NAN;
    case INGOT_SETTING_SIZE:
    case INGOT_SETTING_LENGTH: return is_size ? value : NAN;
    case INGOT_SETTING_NUMBER: return value > 0 && value <= FLT_MAX ? value : NAN;
    case INGOT_SETTING_REAL: return value;
    case INGOT_SETTING_FLAG: return is_size ? (double)(value != 0) : NAN;
    case INGOT_SETTING_CHOICE: break;
    }
    return NAN;
}

static double json_value(const ingot_setting_rule *rule, const ingot_json *value) {
    double number;
    bool flag;
    if ((rule->flags & INGOT_MAY_BE_INFINITE) && (ingot_json_equals(ingot_json_get(value, "__float__"), "Infinity") ||
                                                  (ingot_json_double(value, &number) && number > DBL_MAX)))
        return INFINITY;
    if (ingot_json_double(value, &number)) return isfinite(number) ? as_type(rule, number) : NAN;
    if (ingot_json_bool(value, &flag)) return rule->type == INGOT_SETTING_FLAG ? (double)flag : NAN;
    if (rule->type == INGOT_SETTING_LENGTH) return value->length;
    if (rule->choices && ingot_json_string(value)) return choice_of(rule->choices, value->text, value->length);
    return NAN;
}

static bool given_by_json(const ingot_config *config, const ingot_setting_rule *rule, uint64_t layer, double *out) {
    const ingot_json *value = ingot_config_member(config, rule->hf, layer, NULL);
    if (!value || (rule->choices && ingot_json_is(value, INGOT_JSON_FALSE))) return false;
    if (rule->type == INGOT_SETTING_COUNT && rule->otherwise && ingot_json_equals(value, "auto")) return false;
    if (!rule->each || !ingot_json_is(value, INGOT_JSON_ARRAY)) {
        *out = json_value(rule, value);
        if (isnan(*out) && rule->each && rule->choices && ingot_json_string(value) && layer < value->length)
            *out = choice_of(rule->choices, value->text + layer, 1);
        return true;
    }
    const bool is_flat = value->span == value->length + 1;
    *out = is_flat && layer < value->length ? json_value(rule, value + 1 + layer) : NAN;
    return value->length > 0;
}

/* ---- In llama.cpp's keys */

static double key_value(const ingot_setting_rule *rule, const ingot_value *value) {
    uint64_t count;
    if (ingot_value_as_count(value, &count)) return as_type(rule, (double)count);
    if (value->type == INGOT_VALUE_F32 || value->type == INGOT_VALUE_F64) return as_type(rule, value->as.f);
    if (value->type == INGOT_VALUE_BOOL) return rule->type == INGOT_SETTING_FLAG ? (double)value->as.b : NAN;
    if (value->type != INGOT_VALUE_STRING || !rule->choices) return NAN;
    return choice_of(rule->choices, value->as.string.data, value->as.string.length);
}

static bool given_by_key(const ingot_config *config, const ingot_setting_rule *rule, uint64_t layer, double *out) {
    const ingot_metadata *metadata = &config->model->metadata;
    ingot_value value;
    if (!rule->gguf || !ingot_metadata_get(metadata, ingot_architecture_key(metadata, rule->gguf).text, &value))
        return false;
    if (value.type == INGOT_VALUE_ARRAY && value.as.array.type == INGOT_VALUE_BOOL && !rule->each) return false;
    if (value.type == INGOT_VALUE_ARRAY && layer < value.as.array.count) {
        const size_t width = ingot_value_width(value.as.array.type);
        if (width > 0)
            value = ingot_value_decode(value.as.array.type, (const uint8_t *)value.as.array.items + layer * width);
    }
    *out = key_value(rule, &value);
    return true;
}

bool ingot_config_given(ingot_config *config, const ingot_setting_rule *rule, uint64_t layer, double *out) {
    return (ingot_config_goes_back(config) ? given_by_key : given_by_json)(config, rule, layer, out);
}

/* ---- For formulas */

/* NULL if there is none. */
static const char *default_of(const ingot_config *config, const ingot_config_item *item, uint64_t layer) {
    const ingot_setting_rule *rule = item->rule;
    if (rule->type == INGOT_SETTING_LENGTH && !item->family_default && !rule->otherwise && !rule->back) return "0";
    if (ingot_config_goes_back(config)) {
        if (rule->back || rule->only) return rule->back ? rule->back : rule->only;
        return item->family_default && !rule->gguf ? item->family_default : rule->otherwise;
    }
    bool is_null = false;
    if (rule->flags & INGOT_NULLABLE) find_member(config, rule->hf, layer, NULL, &is_null);
    if (item->family_default && !is_null) return item->family_default;
    return rule->otherwise ? rule->otherwise : rule->only;
}

static double setting_value(ingot_scope *scope, const char *name, size_t length, uint64_t layer) {
    enum { DEEPEST = 24 }; /* Ends a circle of defaults. */
    ingot_config *config = (ingot_config *)scope;
    const size_t index = index_of(config, name, length);
    if (index == config->count) config->unknown_name = name;
    if (index == config->count || config->depth == DEEPEST) return NAN;
    ingot_config_item *item = &config->items[index];
    if (item->is_known) return item->value;
    if (!item->rule->each) layer = 0;
    double value = NAN;
    if (!ingot_config_given(config, item->rule, layer, &value)) {
        const char *formula = default_of(config, item, layer);
        config->depth++;
        if (formula) value = ingot_formula(scope, formula, layer);
        config->depth--;
    }
    item->is_known = !item->rule->each;
    return item->value = value;
}

static const ingot_entry *input_tensor(ingot_scope *scope, const char *text, size_t length, uint64_t layer) {
    const ingot_config *config = (const ingot_config *)scope;
    ingot_name given, name = {""};
    snprintf(given.text, sizeof given.text, "%.*s", (int)length, text);
    ingot_formula_expand(scope, given.text, layer, name.text, sizeof name.text);
    return config->names ? ingot_bare_names_find(config->names, name.text)
                         : ingot_model_entry(config->model, name.text);
}

/* ---- Opening */

static void add_rules(ingot_config *config, const ingot_setting_rule *rule) {
    for (; rule && (rule->name || rule->rules || rule->needs); rule++) {
        if (rule->rules) {
            add_rules(config, rule->rules);
        } else if (config->count == INGOT_MOST_SETTINGS) {
            config->unknown_name = "room";
        } else if (!rule->name || !ingot_config_rule(config, rule->name)) {
            config->items[config->count++] = (ingot_config_item){.rule = rule};
        }
    }
}

static void add_defaults(ingot_config *config, const char *defaults) {
    for (const char *at = defaults; at; at = strchr(at, ',')) {
        at += strspn(at, ", ");
        const size_t length = strcspn(at, "="), index = index_of(config, at, length);
        if (index == config->count) {
            config->unknown_name = at;
        } else {
            config->items[index] =
                (ingot_config_item){.rule = config->items[index].rule, .family_default = at + length + 1};
        }
    }
}

/* Lets paths start at an object, which may be NULL. */
static void add_root(ingot_config *config, const char *name, const ingot_json *object) {
    if (!object || config->root_count == INGOT_MOST_ROOTS) return;
    config->roots[config->root_count].name = name;
    config->roots[config->root_count++].object = object;
}

void ingot_config_of_gguf(ingot_config *config, const ingot_family *family, const ingot_model *model) {
    *config = (ingot_config){.scope = {setting_value, input_tensor}, .family = family, .model = model};
    add_rules(config, family->settings);
    add_defaults(config, family->defaults);
}

/* As in transformers, a rope_scaling that is not empty takes the place of rope_parameters, unless those are given by
 * kind of layer: then it amends the full layers'. */
static ingot_status find_rope(ingot_config *config, ingot_error *err) {
    const ingot_json *scaling = ingot_setting(config->text, "rope_scaling"),
                     *parameters = ingot_setting(config->text, "rope_parameters");
    if (ingot_json_is(scaling, INGOT_JSON_OBJECT) && scaling->length == 0) scaling = NULL;
    const ingot_json *rope = scaling ? scaling : parameters;
    if (rope && !ingot_json_is(rope, INGOT_JSON_OBJECT))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "the rope's settings are %s, not an object",
                          ingot_excerpt_of(rope).text);
    const char *usual = config->family->default_rope;
    if (!rope && usual) INGOT_TRY(ingot_json_parse(usual, strlen(usual), &config->default_rope, err));
    if (!rope) rope = config->default_rope.root;

    const bool is_by_kind = ingot_json_get(rope, "full_attention") || ingot_json_get(rope, "sliding_attention");
    const ingot_json *by_kind = is_by_kind ? rope : parameters;
    if (!is_by_kind) add_root(config, "rope", rope);
    add_root(config, "rope", ingot_setting(by_kind, "full_attention"));
    add_root(config, "sliding_rope", ingot_setting(by_kind, "sliding_attention"));
    return INGOT_OK;
}

ingot_status ingot_config_of_folder(ingot_config *config, const ingot_family *family, const ingot_bare_names *names,
                                    const ingot_json *json, ingot_error *err) {
    ingot_config_of_gguf(config, family, names->model);
    const ingot_json *text = ingot_setting(json, "text_config");
    config->names = names;
    config->top = json;
    config->text = ingot_json_is(text, INGOT_JSON_OBJECT) ? text : json;
    add_root(config, "top", json);
    return family->rope ? find_rope(config, err) : INGOT_OK;
}

void ingot_config_close(ingot_config *config) { ingot_json_free(&config->default_rope); }
