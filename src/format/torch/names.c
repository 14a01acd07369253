/* Finding the tensors in a pickle's values. Each is named by the keys and positions that lead to it, joined by dots. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/text.h"
#include "format/torch/reader.h"

/* A value that is shared is visited under each of its names, so a small file could have no end of them. */
enum { MAX_DEPTH = 128, LONGEST_NAME = INGOT_PICKLE_LONGEST_TEXT, SPARE_STEPS = 1 << 20, STEPS_FOR_OPCODE = 4 };
enum { MOST_NAMED_OBJECTS = 8 };

/* A value's mark. One that is barren holds no tensor, so once is enough. */
enum { UNSEEN, ENTERED, BARREN };

typedef struct {
    ingot_torch_reader *reader;
    ingot_model *model;
    char name[LONGEST_NAME + 1];
    size_t length, depth;
    uint64_t steps_left;
    size_t objects, plain_values; /* That were left out. */
    char first_plain[100];
    ingot_error *err;
} walker;

static ingot_status visit(walker *w, ingot_pickled *value);

static ingot_status spend(walker *w, uint64_t steps) {
    if (steps > w->steps_left) {
        return ingot_fail(w->err, INGOT_ERR_LIMIT_EXCEEDED,
                          "the pickle shares values so often that their names are past the limit for its size");
    }
    w->steps_left -= steps;
    return INGOT_OK;
}

/* ---- Dicts and lists */

static ingot_status visit_named(walker *w, const char *step, size_t length, ingot_pickled *value) {
    INGOT_TRY(spend(w, 1));
    const size_t before = w->length;
    if (before + 1 + length > LONGEST_NAME) {
        return ingot_fail(w->err, INGOT_ERR_LIMIT_EXCEEDED, "a name that starts '%.100s' is past the limit of %d bytes",
                          before > 0 ? w->name : step, LONGEST_NAME);
    }
    if (before > 0) w->name[w->length++] = '.';
    memcpy(w->name + w->length, step, length);
    w->name[w->length += length] = '\0';
    const ingot_status status = visit(w, value);
    w->name[w->length = before] = '\0';
    return status;
}

/* `key` may be NULL. Where it is neither text nor an integer, the position stands in. Text loses `cut` bytes. */
static ingot_status visit_item(walker *w, const ingot_pickled *key, size_t cut, size_t position, ingot_pickled *value) {
    if (key && key->kind == INGOT_PICKLED_TEXT) return visit_named(w, key->text + cut, key->count - cut, value);
    char number[24];
    snprintf(number, sizeof number, "%" PRId64,
             key && key->kind == INGOT_PICKLED_INTEGER ? key->integer : (int64_t)position);
    return visit_named(w, number, strlen(number), value);
}

static bool is_among(const ingot_pickled *key, const ingot_pickled *names) {
    for (const ingot_pickled_item *name = names && key->kind == INGOT_PICKLED_TEXT ? names->first : NULL; name;
         name = name->next) {
        if (ingot_pickled_says(name->value, INGOT_PICKLED_TEXT, key->text)) return true;
    }
    return false;
}

/* `holder` may be NULL, as may `omitted`, a list of keys. */
static ingot_status visit_items(walker *w, const ingot_pickled *holder, size_t cut, const ingot_pickled *omitted) {
    size_t position = 0;
    for (const ingot_pickled_item *item = holder ? holder->first : NULL; item; item = item->next, position++) {
        const ingot_pickled *key = holder->has_pairs ? item->value : NULL;
        if (key) item = item->next;
        if (omitted) INGOT_TRY(spend(w, omitted->count));
        if (!key || !is_among(key, omitted)) INGOT_TRY(visit_item(w, key, cut, position, item->value));
    }
    return INGOT_OK;
}

/* ---- Objects */

/* A subclass is rebuilt by a function that takes the real one first. */
static const char *class_of(const ingot_pickled *call) {
    const ingot_pickled *callee = call->callee, *inner = ingot_pickled_at(call->arguments, 0);
    if (callee->kind != INGOT_PICKLED_GLOBAL) return "object";
    const bool is_wrapped = strstr(callee->text, "._rebuild_from_type") || strstr(callee->text, "._reconstruct");
    return is_wrapped && ingot_pickled_is(inner, INGOT_PICKLED_GLOBAL) ? inner->text : callee->text;
}

static ingot_status skip_object(walker *w, const char *what) {
    if (w->objects++ < MOST_NAMED_OBJECTS) {
        ingot_warn(&w->model->notes, NULL, "skipped '%.200s' (%.100s): it is not a plain tensor, and is never run",
                   w->length > 0 ? w->name : ingot_path_name(w->reader->input->path), what);
    }
    return INGOT_OK;
}

static bool is_module(const ingot_pickled *value) {
    return value->kind == INGOT_PICKLED_CALL && ingot_pickled_get(value->state, "_parameters") &&
           ingot_pickled_get(value->state, "_modules");
}

/* Python 2 gives an OrderedDict its items as a list of pairs. */
static ingot_status visit_ordered_dict(walker *w, const ingot_pickled *call) {
    const ingot_pickled *pairs = ingot_pickled_at(call->arguments, 0);
    size_t position = 0;
    for (const ingot_pickled_item *pair = pairs ? pairs->first : NULL; pair; pair = pair->next, position++) {
        ingot_pickled *value = ingot_pickled_at(pair->value, 1);
        if (!value) return skip_object(w, class_of(call));
        INGOT_TRY(visit_item(w, ingot_pickled_at(pair->value, 0), 0, position, value));
    }
    return visit_items(w, call, 0, NULL);
}

static ingot_status visit_member(walker *w, const ingot_pickled *state, const char *key, const ingot_pickled *omitted) {
    const ingot_pickled *member = ingot_pickled_get(state, key);
    const bool has_old_items = ingot_pickled_is(member, INGOT_PICKLED_CALL) && member->count == 0;
    return has_old_items ? visit_ordered_dict(w, member) : visit_items(w, member, 0, omitted);
}

/* It gives the names of the module's state_dict(). */
static ingot_status visit_module(walker *w, const ingot_pickled *state) {
    const ingot_pickled *transient = ingot_pickled_get(state, "_non_persistent_buffers_set");
    /* Before protocol 4, a set is a call on a list. */
    if (ingot_pickled_is(transient, INGOT_PICKLED_CALL)) transient = ingot_pickled_at(transient->arguments, 0);
    INGOT_TRY(visit_member(w, state, "_parameters", NULL));
    INGOT_TRY(visit_member(w, state, "_buffers", transient));
    return visit_member(w, state, "_modules", NULL);
}

static ingot_status visit_object(walker *w, const ingot_pickled *call) {
    const char *class_name = class_of(call);
    if (strcmp(class_name, "collections.OrderedDict") == 0) return visit_ordered_dict(w, call);
    if (call->state && call->state->has_pairs) {
        INGOT_TRY(spend(w, call->state->count / 8));
        if (is_module(call)) return visit_module(w, call->state);
        /* TorchScript keeps parameters and submodules as plain attributes. */
        if (ingot_starts_with(class_name, "__torch__.")) return visit_items(w, call->state, 0, NULL);
    }
    const size_t before = w->model->count;
    INGOT_TRY(visit_items(w, call, 0, NULL));
    return w->model->count > before ? INGOT_OK : skip_object(w, class_name);
}

/* ---- Any value */

static ingot_status visit_holder(walker *w, ingot_pickled *value) {
    if (value->mark == BARREN) return INGOT_OK;
    if (value->mark == ENTERED) return skip_object(w, "a value that holds itself");
    if (w->depth == MAX_DEPTH) {
        return ingot_fail(w->err, INGOT_ERR_LIMIT_EXCEEDED, "the pickle's values nest past the limit of %d deep",
                          MAX_DEPTH);
    }
    const size_t before = w->model->count;
    value->mark = ENTERED;
    w->depth++;
    const ingot_status status =
        value->kind == INGOT_PICKLED_CALL ? visit_object(w, value) : visit_items(w, value, 0, NULL);
    w->depth--;
    value->mark = w->model->count > before ? UNSEEN : BARREN;
    return status;
}

static ingot_status visit(walker *w, ingot_pickled *value) {
    enum { STEPS_FOR_TENSOR = 4 };
    const ingot_pickled *arguments = ingot_torch_tensor_arguments(value);
    if (arguments) {
        INGOT_TRY(spend(w, STEPS_FOR_TENSOR + w->length / 16));
        return ingot_torch_add_tensor(w->reader, w->name, w->length, arguments, w->err);
    }
    switch (value->kind) {
    case INGOT_PICKLED_NONE: return INGOT_OK;
    case INGOT_PICKLED_LIST:
    case INGOT_PICKLED_DICT:
    case INGOT_PICKLED_CALL: return visit_holder(w, value);
    case INGOT_PICKLED_GLOBAL: return skip_object(w, value->text);
    case INGOT_PICKLED_PERSISTENT: return skip_object(w, "a bare storage");
    default:
        if (w->plain_values++ == 0) snprintf(w->first_plain, sizeof w->first_plain, "%.99s", w->name);
        return INGOT_OK;
    }
}

/* ---- Training checkpoints */

static bool holds_weights(const ingot_pickled *value) {
    for (const ingot_pickled_item *key = value->has_pairs ? value->first : NULL; key; key = key->next->next) {
        if (ingot_torch_tensor_arguments(key->next->value)) return true;
    }
    return is_module(value);
}

static const char *weights_key(const ingot_pickled *root) {
    static const char *const keys[] = {"state_dict", "model_state_dict", "model", "module"};
    for (size_t i = 0; i < INGOT_COUNT_OF(keys); i++) {
        const ingot_pickled *value = ingot_pickled_get(root, keys[i]);
        if (value && holds_weights(value)) return keys[i];
    }
    return NULL;
}

static bool all_keys_have(const ingot_pickled *dict, size_t at, const char *text) {
    for (const ingot_pickled_item *key = dict->first; key; key = key->next->next) {
        if (key->value->kind != INGOT_PICKLED_TEXT || !ingot_starts_with(key->value->text + at, text)) return false;
    }
    return true;
}

/* DataParallel and torch.compile each put a prefix on every name. */
static size_t wrappers_length(const ingot_pickled *dict) {
    for (size_t length = 0;;) {
        const char *prefix = all_keys_have(dict, length, "module.") ? "module." : "_orig_mod.";
        if (!all_keys_have(dict, length, prefix)) return length;
        length += strlen(prefix);
    }
}

static ingot_status visit_training_checkpoint(walker *w, const ingot_pickled *root, const char *key) {
    ingot_pickled *weights = ingot_pickled_get(root, key);
    const size_t cut = weights->has_pairs && weights->count > 0 ? wrappers_length(weights) : 0;
    INGOT_TRY(cut > 0 ? visit_items(w, weights, cut, NULL) : visit(w, weights));
    char others[200] = "";
    for (const ingot_pickled_item *other = root->first; other; other = other->next->next) {

        if (other->value->kind == INGOT_PICKLED_TEXT && other->next->value != weights)
            INGOT_APPEND(others, "%s%s", *others ? ", " : ", and not ", other->value->text);
    }
    ingot_warn(&w->model->notes, NULL,
               "this is a training checkpoint: only its '%s' is read%s%.*s%s; --raw gives all its tensors", key,
               cut ? ", without the prefix " : "", (int)cut, cut ? weights->first->value->text : "", others);
    return INGOT_OK;
}

/* ---- The whole */

static void note_what_is_left(const walker *w, bool is_whole) {
    ingot_notes *notes = &w->model->notes;
    if (w->objects > MOST_NAMED_OBJECTS)
        ingot_warn(notes, NULL, "skipped %zu more objects that are not tensors", w->objects - MOST_NAMED_OBJECTS);
    if (w->plain_values > 0) {
        ingot_inform(notes, NULL, "%zu number(s) or text(s), such as '%s', are not tensors, and are left out",
                     w->plain_values, w->first_plain);
    }
    size_t unused = 0;
    for (size_t i = 0; i < w->reader->keys.count; i++) unused += !w->reader->storages[i].is_used;
    if (unused > 0 && is_whole)
        ingot_warn(notes, NULL, "%zu storage(s) belong to no tensor that is listed, and are left out", unused);
}

static ingot_status visit_root(walker *w, ingot_pickled *root, const char *key) {
    if (key) return visit_training_checkpoint(w, root, key);
    if (!ingot_torch_tensor_arguments(root)) return visit(w, root);
    const char *file = ingot_path_name(w->reader->input->path), *dot = strrchr(file, '.');
    return visit_named(w, file, dot && dot != file ? (size_t)(dot - file) : strlen(file), root);
}

ingot_status ingot_torch_list_tensors(ingot_torch_reader *reader, ingot_error *err) {
    ingot_pickled *root = reader->pickle.root;
    walker w = {.reader = reader,
                .model = reader->model,
                .steps_left = SPARE_STEPS + STEPS_FOR_OPCODE * reader->pickle.opcodes,
                .err = err};
    const char *key = w.model->is_raw ? NULL : weights_key(root);
    INGOT_TRY(visit_root(&w, root, key));
    if (w.model->count == 0 && (w.objects + w.plain_values > 0 || reader->keys.count > 0)) {
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                          "this PyTorch pickle holds no plain tensors, only other values%s%.300s",
                          w.objects > 0 ? ": " : "",
                          w.objects > 0 && w.model->notes.count > 0 ? w.model->notes.items[0].message : "");
    }
    note_what_is_left(&w, !key);
    return ingot_model_index_names(w.model, err);
}
