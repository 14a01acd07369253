#include "model/card/card.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/card/front_matter.h"
#include "model/card/name.h"
#include "model/card/sampling.h"
#include "source/load.h"

#define CARD_FILE "README.md"
#define HUB "https://huggingface.co/"

enum { LARGEST_CARD = 1 << 24, MOST_REPOSITORIES = 1000 };
enum { LICENSE, LICENSE_NAME, LICENSE_LINK, BASE_MODEL, DATASETS, TAGS, PIPELINE_TAG, LANGUAGE, FIELD_COUNT };

static ingot_status set_bytes(ingot_metadata *metadata, const char *key, ingot_bytes *text, ingot_error *err) {
    ingot_status status = ingot_bytes_check(text, err);
    if (status == INGOT_OK && text->size > 0)
        status = ingot_metadata_set_text(metadata, key, (char *)text->data, text->size, err);
    ingot_bytes_free(text);
    return status;
}

static ingot_status set_joined(ingot_metadata *metadata, const char *key, const ingot_name_list *texts,
                               ingot_error *err) {
    ingot_bytes joined = {0};
    for (size_t i = 0; i < texts->count; i++) ingot_bytes_printf(&joined, "%s%s", i > 0 ? "," : "", texts->names[i]);
    return set_bytes(metadata, key, &joined, err);
}

static ingot_status set_list(ingot_metadata *metadata, const char *key, const ingot_name_list *texts,
                             ingot_error *err) {
    if (texts->count == 0) return INGOT_OK;
    ingot_value *items = calloc(texts->count, sizeof *items);
    if (!items) return ingot_fail_memory(err);
    for (size_t i = 0; i < texts->count; i++)
        items[i] = (ingot_value){INGOT_VALUE_STRING, .as.string = {texts->names[i], strlen(texts->names[i])}};
    const ingot_status status = ingot_metadata_set_array(metadata, key, INGOT_VALUE_STRING, items, texts->count, err);
    free(items);
    return status;
}

static bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Hyphens become spaces, and words in lower case get capitals, but for those like "7b" and "v2". */
static void write_title(const char *text, size_t length, ingot_bytes *out) {
    for (size_t at = 0, size; at < length; at += size + 1) {
        const char *word = text + at;
        size = strcspn(word, "-/");
        const bool is_version = *word == 'v' && size > 1 && strspn(word + 1, "0123456789.") >= size - 1;
        const bool stays = is_version || is_digit(*word) || strcspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") < size;
        if (size > 0 && out->size > 0) ingot_bytes_text(out, " ");
        for (size_t i = 0; i < size; i++) {
            const bool rises = !stays && is_lower(word[i]) && (i == 0 || !is_lower(word[i - 1]));
            ingot_bytes_number(out, (uint8_t)(rises ? word[i] - 'a' + 'A' : word[i]), 1);
        }
    }
}

/* The lengths of the owner, which may be 0, and of the whole, in "owner/name". False for a path or another address. */
static bool is_repository(const char *id, size_t *owner, size_t *length) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    const size_t first = strspn(id, allowed), second = id[first] == '/' ? strspn(id + first + 1, allowed) : 0;
    *owner = second > 0 ? first : 0;
    *length = second > 0 ? first + 1 + second : first;
    return first > 0 && *id != '.' && *length <= 200 && strcmp(id + *length, id[*length] ? "/" : "") == 0;
}

/* `kind` is "base_model" or "dataset", and `pages` the address that the hub's pages for such start with. */
static ingot_status set_repositories(ingot_model *model, const char *kind, const char *pages,
                                     const ingot_name_list *ids, ingot_error *err) {
    char key[64];
    size_t count = 0;
    for (size_t i = 0, owner, length; i < ids->count && count < MOST_REPOSITORIES; i++) {
        const char *id = ids->names[i] + (ingot_starts_with(ids->names[i], pages) ? strlen(pages) : 0);
        if (!is_repository(id, &owner, &length)) continue;
        snprintf(key, sizeof key, "general.%s.count", kind);
        INGOT_TRY(ingot_metadata_set_count(&model->metadata, key, INGOT_VALUE_U32, count + 1, err));
        const size_t name = owner > 0 ? owner + 1 : 0;
        static const char *const parts[] = {"name", "organization", "repo_url"};
        for (size_t part = 0; part < 3; part++) {
            ingot_bytes text = {0};
            if (part < 2) write_title(part == 0 ? id + name : id, part == 0 ? length - name : owner, &text);
            if (part == 2 && owner > 0) ingot_bytes_printf(&text, "%s%.*s", pages, (int)length, id);
            snprintf(key, sizeof key, "general.%s.%zu.%s", kind, count, parts[part]);
            INGOT_TRY(set_bytes(&model->metadata, key, &text, err));
        }
        count++;
    }
    if (count < ids->count)
        ingot_inform(&model->notes, NULL, "left out %zu of " CARD_FILE "'s %s entries, which name no repository",
                     ids->count - count, kind);
    return INGOT_OK;
}

static ingot_status set_fields(ingot_model *model, ingot_card_field *fields, ingot_error *err) {
    ingot_metadata *metadata = &model->metadata;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (!fields[i].is_other) continue;
        ingot_name_list_free(&fields[i].texts);
        ingot_inform(&model->notes, NULL, "left out " CARD_FILE "'s %s, which is neither a text nor a list of them",
                     fields[i].key);
    }
    INGOT_TRY(set_joined(metadata, "general.license", &fields[LICENSE].texts, err));
    INGOT_TRY(set_joined(metadata, "general.license.name", &fields[LICENSE_NAME].texts, err));
    INGOT_TRY(set_joined(metadata, "general.license.link", &fields[LICENSE_LINK].texts, err));
    INGOT_TRY(set_repositories(model, "base_model", HUB, &fields[BASE_MODEL].texts, err));
    INGOT_TRY(set_repositories(model, "dataset", HUB "datasets/", &fields[DATASETS].texts, err));
    for (size_t i = 0; i < fields[PIPELINE_TAG].texts.count; i++) {
        if (!ingot_name_list_add(&fields[TAGS].texts, fields[PIPELINE_TAG].texts.names[i]))
            return ingot_fail_memory(err);
    }
    INGOT_TRY(set_list(metadata, "general.tags", &fields[TAGS].texts, err));
    return set_list(metadata, "general.languages", &fields[LANGUAGE].texts, err);
}

static ingot_status read_card(const ingot_source *folder, ingot_model *model, ingot_error *err) {
    if (ingot_source_find(folder, CARD_FILE) != INGOT_SOURCE_FILE) return INGOT_OK;
    ingot_card_field fields[FIELD_COUNT] = {{.key = "license"},      {.key = "license_name"}, {.key = "license_link"},
                                            {.key = "base_model"},   {.key = "datasets"},     {.key = "tags"},
                                            {.key = "pipeline_tag"}, {.key = "language"}};
    char *card = NULL;
    size_t length;
    ingot_error failure;
    ingot_status status = ingot_load_text(folder, CARD_FILE, LARGEST_CARD, &card, &length, &failure);
    if (status == INGOT_OK)
        status =
            ingot_in_source(folder, CARD_FILE, ingot_read_front_matter(card, fields, FIELD_COUNT, &failure), &failure);
    if (status == INGOT_OK) {
        status = set_fields(model, fields, err);
    } else if (status == INGOT_ERR_NO_MEMORY) {
        status = ingot_fail_memory(err);
    } else {
        ingot_warn(&model->notes, NULL, "the model card is left out: %s", failure.message);
        status = INGOT_OK;
    }
    free(card);
    for (size_t i = 0; i < FIELD_COUNT; i++) ingot_name_list_free(&fields[i].texts);
    return status;
}

/* The tokenizer's stop tokens come from the same file, and have had the warning if it does not read. */
static ingot_status read_sampling(const ingot_source *folder, ingot_model *model, ingot_error *err) {
    ingot_json_document settings;
    ingot_status status = ingot_load_settings(folder, INGOT_GENERATION_FILE, &settings, err);
    if (status != INGOT_ERR_NO_MEMORY && status != INGOT_ERR_IO)
        status = ingot_sampling_to_llama(settings.root, model, err);
    ingot_json_free(&settings);
    return status;
}

ingot_status ingot_card_to_llama(const ingot_source *folder, ingot_model *model, ingot_error *err) {
    INGOT_TRY(ingot_name_to_llama(model, err));
    INGOT_TRY(read_card(folder, model, err));
    return read_sampling(folder, model, err);
}
