#include "model/names.h"

#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"

/* torch.compile, activation checkpointing and FSDP put these before any module that they wrap. */
static const char *const wrappers[] = {"_orig_mod.", "_checkpoint_wrapped_module.", "_fsdp_wrapped_module."};

static const char *const prefixes[] = {"model.",    "language_model.", "text_model.", "base_model.",  "module.",
                                       "backbone.", "gpt_neox.",       "bert.",       "transformer.", "roberta."};

static size_t prefix_length(const char *name, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (ingot_starts_with(name, list[i])) return strlen(list[i]);
    }
    return 0;
}

size_t ingot_wrapper_length(const char *name) { return prefix_length(name, wrappers, INGOT_COUNT_OF(wrappers)); }

static void respell_ending(ingot_name *name, const char *old, const char *new) {
    if (!ingot_ends_with(name->text, old)) return;
    const size_t kept = strlen(name->text) - strlen(old);
    snprintf(name->text + kept, sizeof name->text - kept, "%s", new);
}

ingot_name ingot_bare_name(const char *name) {
    ingot_name bare = {""};
    size_t used = 0;
    while (*name) {
        size_t length = ingot_wrapper_length(name);
        if (length == 0 && used == 0) length = prefix_length(name, prefixes, INGOT_COUNT_OF(prefixes));
        if (length == 0) {
            length = strcspn(name, ".");
            length += name[length] == '.';
            const size_t kept = ingot_min(length, sizeof bare.text - 1 - used);
            memcpy(bare.text + used, name, kept);
            used += kept;
        }
        name += length;
    }
    respell_ending(&bare, "LayerNorm.gamma", "LayerNorm.weight");
    respell_ending(&bare, "LayerNorm.beta", "LayerNorm.bias");
    return bare;
}

ingot_status ingot_bare_names_index(ingot_bare_names *names, const ingot_model *model, ingot_error *err) {
    names->model = model;
    names->bare = ingot_arena_allocate(&names->texts, model->count, sizeof *names->bare);
    if (!names->bare || !ingot_name_index_reserve(&names->index, model->count)) return ingot_fail_memory(err);
    for (size_t i = 0; i < model->count; i++) {
        const ingot_name bare = ingot_bare_name(model->entries[i].info.name);
        const size_t length = strlen(bare.text);
        names->bare[i] = ingot_arena_copy(&names->texts, bare.text, length);
        if (!names->bare[i]) return ingot_fail_memory(err);
        const size_t first = ingot_name_index_add(&names->index, names->bare[i], length, i);
        if (first == i) continue;
        return ingot_in_entry(&model->entries[i],
                              ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                         "it has the same place in the model as '%.200s'; write a copy without one of "
                                         "them first, with --exclude",
                                         model->entries[first].info.name),
                              err);
    }
    return INGOT_OK;
}

void ingot_bare_names_free(ingot_bare_names *names) {
    ingot_name_index_free(&names->index);
    ingot_arena_free(&names->texts);
}

/* `spellings`, with the one that starts at `choice` in place of the group that opens at `group`. */
static ingot_name choose(const char *spellings, const char *group, const char *choice) {
    ingot_name name;
    snprintf(name.text, sizeof name.text, "%.*s%.*s%s", (int)(group - spellings), spellings, (int)strcspn(choice, "|)"),
             choice, strchr(group, ')') + 1);
    return name;
}

const ingot_entry *ingot_bare_names_find(const ingot_bare_names *names, const char *spellings) {
    const char *group = strchr(spellings, '(');
    if (!group) {
        const size_t found = ingot_name_index_find(&names->index, spellings, strlen(spellings));
        return found == INGOT_NO_INDEX ? NULL : &names->model->entries[found];
    }
    const ingot_entry *entry = NULL;
    for (const char *before = group; !entry && *before != ')'; before += strcspn(before + 1, "|)") + 1)
        entry = ingot_bare_names_find(names, choose(spellings, group, before + 1).text);
    return entry;
}

ingot_name ingot_first_spelling(const char *spellings) {
    ingot_name name;
    snprintf(name.text, sizeof name.text, "%s", spellings);
    for (const char *group; (group = strchr(name.text, '('));) name = choose(name.text, group, group + 1);
    return name;
}
