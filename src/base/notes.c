#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* So few notes of a kind each stand for themselves. */
enum { FEW = 3 };

struct ingot_note_kind {
    char *text;
    size_t count, first[FEW];
};

size_t ingot_notes_count(const ingot_notes *notes) { return notes ? notes->count : 0; }

const ingot_note *ingot_notes_at(const ingot_notes *notes, size_t index) {
    return index < ingot_notes_count(notes) ? &notes->items[index] : NULL;
}

/* Notes are of one kind if they differ only in their tensors and in the numbers that start words. */
static size_t write_kind(const ingot_note *note, char *text) {
    size_t length = 0;
    text[length++] = (char)('0' + note->severity);
    for (const char *at = note->message; *at;) {
        text[length++] = *at;
        at += *at == ' ' || *at == '(' ? 1 + strspn(at + 1, "0123456789") : 1;
    }
    return length;
}

static struct ingot_note_kind *kind_of(ingot_notes *notes, const ingot_note *note) {
    char text[1 + INGOT_ERROR_MESSAGE_SIZE];
    const size_t length = write_kind(note, text), count = notes->kind_index.count;
    const size_t found = ingot_name_index_find(&notes->kind_index, text, length);
    if (found != INGOT_NO_INDEX) return &notes->kinds[found];
    struct ingot_note_kind *kinds = ingot_grow(notes->kinds, &notes->kind_capacity, count + 1, sizeof *kinds);
    if (kinds) notes->kinds = kinds;
    char *kept =
        kinds && ingot_name_index_reserve(&notes->kind_index, count + 1) ? ingot_copy_text(text, length) : NULL;
    if (!kept) return NULL;
    kinds[count] = (struct ingot_note_kind){.text = kept};
    return &kinds[ingot_name_index_add(&notes->kind_index, kept, length, count)];
}

static void group_last(ingot_notes *notes) {
    const size_t last = notes->count - 1;
    struct ingot_note_kind *kind = kind_of(notes, &notes->items[last]);
    notes->failed |= !kind;
    if (!kind) return;
    if (kind->count++ < FEW) {
        kind->first[kind->count - 1] = last;
        return;
    }
    notes->items[last].stands_for = 0;
    for (size_t i = 0; i < FEW; i++) notes->items[kind->first[i]].stands_for = i == 0 ? kind->count : 0;
}

void ingot_notes_add(ingot_notes *notes, ingot_severity severity, const char *tensor, const char *format, ...) {
    char message[INGOT_ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    /* One allocation holds the message and then the tensor's name. */
    const size_t message_size = strlen(message) + 1, tensor_size = tensor ? strlen(tensor) + 1 : 0;
    ingot_note *items = ingot_grow(notes->items, &notes->capacity, notes->count + 1, sizeof *items);
    if (items) notes->items = items;
    char *texts = items ? malloc(message_size + tensor_size) : NULL;
    if (!texts) {
        notes->failed = true;
        return;
    }
    memcpy(texts, message, message_size);
    items[notes->count++] =
        (ingot_note){severity, tensor ? memcpy(texts + message_size, tensor, tensor_size) : NULL, texts, 1};
    if (tensor) group_last(notes);
}

static void add_all_but(ingot_notes *notes, const ingot_notes *others, const char *message) {
    notes->failed |= others->failed;
    for (size_t i = 0; i < others->count; i++) {
        if (message && strcmp(others->items[i].message, message) == 0) continue;
        ingot_notes_add(notes, others->items[i].severity, others->items[i].tensor, "%s", others->items[i].message);
    }
}

void ingot_notes_add_all(ingot_notes *notes, const ingot_notes *others) { add_all_but(notes, others, NULL); }

void ingot_notes_withdraw(ingot_notes *notes, const char *message) {
    ingot_notes kept = {0};
    add_all_but(&kept, notes, message);
    ingot_notes_free(notes);
    *notes = kept;
}

ingot_status ingot_notes_check(const ingot_notes *notes, ingot_error *err) {
    return notes->failed ? ingot_fail_memory(err) : INGOT_OK;
}

void ingot_notes_free(ingot_notes *notes) {
    for (size_t i = 0; i < notes->count; i++) free((char *)notes->items[i].message);
    for (size_t i = 0; i < notes->kind_index.count; i++) free(notes->kinds[i].text);
    ingot_name_index_free(&notes->kind_index);
    free(notes->kinds);
    free(notes->items);
    *notes = (ingot_notes){0};
}
