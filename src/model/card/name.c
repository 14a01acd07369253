#include "model/card/name.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/number_text.h"
#include "base/pattern.h"
#include "model/keys.h"

typedef enum { BASENAME, FINETUNE, VERSION, SIZE, KEY_COUNT, SIZE_WORD = KEY_COUNT, DTYPE, WORD } part_kind;

static const char *const keys[KEY_COUNT] = {"general.basename", "general.finetune", "general.version",
                                            "general.size_label"};
static const char units[] = "KMBT";

enum { LONGEST_NAME = 255, MOST_PARTS = (LONGEST_NAME + 1) / 2 };

typedef struct {
    char text[LONGEST_NAME + 1]; /* With a NUL in place of each hyphen. */
    char *parts[MOST_PARTS];
    part_kind kinds[MOST_PARTS];
    size_t count;
} parted_name;

static const struct {
    part_kind kind;
    const char *pattern;
} spellings[] = {
    {VERSION, "(?i)^(v|iter)?[0-9]+(\\.[0-9]+)*$"},
    {DTYPE, "(?i)^(i?q[0-9](_[a-z0-9]+)*|(b?f|fp)(16|32))$"},
    {SIZE,
     "(?i)^([ae]|[0-9]+x)?[0-9]+([._][0-9]+)?[kmbt][0-9]?$"}, /* 7B, 8x7B, A3B for the active part, 1b1 for 1.1B */
    {SIZE_WORD, "(?i)^(mini|small|medium|large|x?xl)$"},
    {FINETUNE, "(?i)^([^a-z].*|chat|instruct|vision|lora)$"},
};

static ingot_status sort_parts(parted_name *name, ingot_error *err) {
    for (size_t k = 0; k < INGOT_COUNT_OF(spellings); k++) {
        ingot_pattern *pattern;
        INGOT_TRY(ingot_pattern_compile(spellings[k].pattern, strlen(spellings[k].pattern), &pattern, err));
        ingot_status status = INGOT_OK;
        for (size_t i = 1; status == INGOT_OK && i < name->count; i++) {
            bool found = false;
            if (name->kinds[i] == WORD) status = ingot_pattern_search(pattern, name->parts[i], &found, err);
            if (found) name->kinds[i] = spellings[k].kind;
        }
        ingot_pattern_free(pattern);
        INGOT_TRY(status);
    }
    return INGOT_OK;
}

/* Spells a size as 1.5B. One that is far from the model's, such as the 128k of a context, is no size. */
static part_kind settle_size(char *part, uint64_t parameters) {
    size_t length = strlen(part);
    char *underscore = strchr(part, '_'), digits[LONGEST_NAME + 2];
    if (underscore) *underscore = '.';
    const size_t unit_at = length - 1 - (part[length - 1] <= '9');
    const char unit = (char)(part[unit_at] & ~0x20);
    snprintf(digits, sizeof digits, "%.*s", (int)unit_at, part);
    double size;
    if (ingot_parse_double(digits, &size)) {
        size *= pow(1000, (double)(strchr(units, unit) - units + 1));
        if (fabs(size - (double)parameters) > 0.875 * (double)parameters) return FINETUNE;
    }
    part[unit_at] = unit;
    return SIZE;
}

/* The base is what comes first, with any numbers in it, as in Llama-3.1-8B. A number that ends the name is a version.
 */
static void settle_parts(parted_name *name, uint64_t parameters) {
    bool has_size = false;
    for (size_t i = 0; i < name->count; i++) {
        if (name->kinds[i] == SIZE) name->kinds[i] = settle_size(name->parts[i], parameters);
        has_size |= name->kinds[i] == SIZE;
    }
    size_t base = 0;
    for (size_t i = 0; i < name->count; i++) {
        if (name->kinds[i] == SIZE_WORD) name->kinds[i] = has_size ? WORD : SIZE;
        base += base == i && (name->kinds[i] == WORD || name->kinds[i] == VERSION);
    }
    const bool is_all_base = base == name->count;
    while (is_all_base && base > 0 && name->kinds[base - 1] == VERSION) base--;
    for (size_t i = 0; i < name->count; i++) {
        if (i < base || name->kinds[i] == WORD) name->kinds[i] = i < base ? BASENAME : FINETUNE;
    }
}

static ingot_status read_name(const ingot_metadata *metadata, uint64_t parameters, parted_name *name,
                              ingot_error *err) {
    ingot_value value;
    if (!ingot_metadata_get(metadata, "general.name", &value) || value.type != INGOT_VALUE_STRING ||
        value.as.string.length > LONGEST_NAME)
        return INGOT_OK;
    memcpy(name->text, value.as.string.data, value.as.string.length);
    if (strchr(name->text, ' ')) return INGOT_OK; /* It follows no custom. */
    for (char *at = name->text; *(at += strspn(at, "-"));) {
        name->kinds[name->count] = WORD;
        name->parts[name->count++] = at;
        at += strcspn(at, "-");
        if (*at) *at++ = '\0';
    }
    INGOT_TRY(sort_parts(name, err));
    settle_parts(name, parameters);
    return INGOT_OK;
}

static void join(const parted_name *name, part_kind kind, ingot_bytes *out) {
    for (size_t i = 0; i < name->count; i++) {
        if (name->kinds[i] != kind) continue;
        const char *part = name->parts[i];
        const int length = (int)strlen(part);
        if (out->size > 0) ingot_bytes_text(out, "-");
        if (kind == SIZE && part[length - 1] <= '9') {
            ingot_bytes_printf(out, "%.*s.%c%c", length - 2, part, part[length - 1], part[length - 2]);
        } else {
            ingot_bytes_text(out, part);
        }
    }
}

/* At least two digits: 1.5B, 135M. */
static void write_count(uint64_t count, ingot_bytes *out) {
    size_t unit = 0;
    uint64_t scale = 1000;
    for (; unit + 1 < strlen(units) && count / 1000 >= scale; unit++) scale *= 1000;
    const uint64_t tenths = (count + scale / 20) / (scale / 10);
    if (tenths < 100) {
        ingot_bytes_printf(out, "%" PRIu64 ".%" PRIu64 "%c", tenths / 10, tenths % 10, units[unit]);
    } else {
        ingot_bytes_printf(out, "%" PRIu64 "%c", (count + scale / 2) / scale, units[unit]);
    }
}

ingot_status ingot_name_to_llama(ingot_model *model, ingot_error *err) {
    uint64_t parameters = 0, with_one_expert = 0;
    const uint64_t experts = ingot_architecture_count(&model->metadata, INGOT_EXPERT_COUNT_KEY, 0);
    for (size_t i = 0; i < model->count; i++) {
        const ingot_tensor_info *info = &model->entries[i].info;
        parameters += ingot_info_elements(info);
        with_one_expert += ingot_info_elements(info) / (experts > 0 && strstr(info->name, "_exps.") ? experts : 1);
    }
    parted_name name = {0};
    INGOT_TRY(read_name(&model->metadata, parameters, &name, err));
    ingot_bytes texts[KEY_COUNT] = {0};
    for (size_t k = 0; k < KEY_COUNT; k++) join(&name, (part_kind)k, &texts[k]);
    /* A name that says nothing else, such as "model", has no base. */
    if (texts[FINETUNE].size + texts[VERSION].size + texts[SIZE].size == 0) texts[BASENAME].size = 0;
    if (texts[SIZE].size == 0) {
        if (experts > 0) ingot_bytes_printf(&texts[SIZE], "%" PRIu64 "x", experts);
        write_count(with_one_expert, &texts[SIZE]);
    }
    ingot_status status = INGOT_OK;
    for (size_t k = 0; k < KEY_COUNT; k++) {
        if (status == INGOT_OK) status = ingot_bytes_check(&texts[k], err);
        if (status == INGOT_OK && texts[k].size > 0)
            status = ingot_metadata_set_text(&model->metadata, keys[k], (char *)texts[k].data, texts[k].size, err);
        ingot_bytes_free(&texts[k]);
    }
    return status;
}
