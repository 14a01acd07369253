/* Collecting notes. Once memory runs out `failed` is set, so that the owner checks once. Start from zero. */
#ifndef INGOT_BASE_NOTES_H
#define INGOT_BASE_NOTES_H

#include <ingot/notes.h>

#include "base/error.h"
#include "base/name_index.h"

struct ingot_notes {
    ingot_note *items;
    size_t count, capacity;
    bool failed;
    struct ingot_note_kind *kinds; /* Of the notes that are about a tensor. */
    size_t kind_capacity;
    ingot_name_index kind_index;
};

/* `tensor` may be NULL, and is copied. */
INGOT_PRINTF(4)
void ingot_notes_add(ingot_notes *notes, ingot_severity severity, const char *tensor, const char *format, ...);
#define ingot_inform(notes, ...) ingot_notes_add(notes, INGOT_NOTE_INFO, __VA_ARGS__)
#define ingot_warn(notes, ...) ingot_notes_add(notes, INGOT_NOTE_WARNING, __VA_ARGS__)

void ingot_notes_add_all(ingot_notes *notes, const ingot_notes *others);
/* Takes out the notes that have this message. */
void ingot_notes_withdraw(ingot_notes *notes, const char *message);
ingot_status ingot_notes_check(const ingot_notes *notes, ingot_error *err);
void ingot_notes_free(ingot_notes *notes);

#endif
