#include "convert/plan/outputs.h"

#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "convert/plan/checkpoints.h"
#include "convert/plan/sizes.h"

#define PLACEHOLDER "{type}"

static ingot_status add(ingot_requests *list, const ingot_request *request, ingot_error *err) {
    ingot_request *items = ingot_grow(list->items, &list->capacity, list->count + 1, sizeof *items);
    if (!items) return ingot_fail_memory(err);
    list->items = items;
    items[list->count++] = *request;
    return INGOT_OK;
}

static bool has_path(const ingot_requests *list, size_t first, const char *path) {
    for (size_t i = first; i < list->count; i++) {
        if (strcmp(list->items[i].path, path) == 0) return true;
    }
    return false;
}

/* Puts `name`, which is NULL if there is no type, in place of each placeholder of `*path`. */
static ingot_status fill_in(ingot_requests *list, const char **path, const char *name, ingot_error *err) {
    if (!name || !strstr(*path, PLACEHOLDER)) return INGOT_OK;
    ingot_bytes text = {0};
    ingot_bytes_replacing(&text, *path, strlen(*path), PLACEHOLDER, name);
    *path = text.failed ? NULL : ingot_arena_copy(&list->texts, text.data, text.size);
    ingot_bytes_free(&text);
    return *path ? INGOT_OK : ingot_fail_memory(err);
}

/* Sets `*name` to the entry as the tables spell it. A name that is both a dtype's and a preset's means the dtype,
 * unless it was given as a preset. */
static ingot_status read_entry(const char *entry, ingot_request *one, const char **name, ingot_error *err) {
    ingot_dtype dtype;
    if (ingot_has_budget(one)) return ingot_read_budget(*name = entry, one, err);
    if (one->presets) {
        *name = ingot_preset_find(entry);
        return ingot_preset_parse(entry, &one->preset, err);
    }
    if (ingot_dtype_parse(entry, &dtype, NULL) == INGOT_OK) {
        *name = ingot_dtype_name(dtype);
    } else {
        one->preset = ingot_preset_named(entry);
        *name = one->preset ? one->preset->name : ingot_asks_for_lossless(entry) ? "lossless" : entry;
    }
    one->type = *name;
    return INGOT_OK;
}

static ingot_status add_entry(ingot_requests *list, ingot_request one, const char *text, size_t length,
                              ingot_error *err) {
    const char *entry = ingot_arena_copy(&list->texts, text, length), *name;
    if (!entry) return ingot_fail_memory(err);
    INGOT_TRY(read_entry(entry, &one, &name, err));
    INGOT_TRY(fill_in(list, &one.path, name, err));
    if (!has_path(list, 0, one.path)) return add(list, &one, err);
    return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "the list has %.100s twice", name);
}

static ingot_status add_entries(ingot_requests *list, const ingot_request *request, const char *entries,
                                ingot_error *err) {
    enum { MOST_ENTRIES = 256 }; /* More than there are types and presets. */
    ingot_request one = *request;
    one.is_listed = strchr(entries, ',') != NULL;
    if (one.is_listed && !strstr(request->path, PLACEHOLDER)) {
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                          "a list of types gives several outputs, so the output's name needs " PLACEHOLDER
                          " in it, as in 'model-" PLACEHOLDER ".gguf'");
    }
    for (const char *at = entries; list->count < MOST_ENTRIES; at++) {
        at += strspn(at, " ");
        size_t length = strcspn(at, ",");
        const char *end = at + length;
        while (length > 0 && at[length - 1] == ' ') length--;
        if (length == 0 && one.is_listed)
            return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                              "the list '%.100s' has an empty entry; put no space after a comma", entries);
        INGOT_TRY(add_entry(list, one, at, length, err));
        if (!*(at = end)) return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the list of types is past the limit of %d", MOST_ENTRIES);
}

/* llama.cpp runs projectors of these types. */
static const char *projector_type(const char *asked) {
    static const char *const types[] = {"F32", "BF16", "Q8_0", NULL};
    for (const char *const *type = types; asked && *type; type++) {
        if (strcmp(asked, *type) == 0) return *type;
    }
    return "F16";
}

/* The options that pick out or cut up tensors are about the text model. */
static ingot_status add_projectors(ingot_requests *list, const ingot_request *request, ingot_error *err) {
    const size_t models = list->count;
    const bool is_shared = models > 1 && !strstr(request->mmproj, PLACEHOLDER);
    for (size_t i = 0; i < models; i++) {
        ingot_request one = {.path = request->mmproj,
                             .is_projector = true,
                             .type = projector_type(is_shared ? NULL : list->items[i].type),
                             .strict = request->strict,
                             .effort = request->effort,
                             .overflow = request->overflow,
                             .force = request->force,
                             .run = request->run};
        INGOT_TRY(fill_in(list, &one.path, one.type, err));
        if (!has_path(list, models, one.path)) INGOT_TRY(add(list, &one, err));
    }
    return INGOT_OK;
}

ingot_status ingot_requests_for_outputs(const ingot_request *request, ingot_requests *out, ingot_error *err) {
    const char *entries = request->type      ? request->type
                          : request->presets ? request->presets
                          : request->size    ? request->size
                                             : request->bits;
    if (entries) {
        INGOT_TRY(add_entries(out, request, entries, err));
    } else {
        INGOT_TRY(add(out, request, err));
        INGOT_TRY(fill_in(out, &out->items[0].path, request->scheme, err));
    }
    return request->mmproj && request->part <= 1 ? add_projectors(out, request, err) : INGOT_OK;
}

void ingot_requests_free(ingot_requests *requests) {
    free(requests->items);
    ingot_arena_free(&requests->texts);
}
