#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

size_t ingot_notes_count(const ingot_notes *notes) { return notes ? notes->count : 0; }

const ingot_note *ingot_notes_at(const ingot_notes *notes, size_t index) {
    return index < ingot_notes_count(notes) ? &notes->items[index] : NULL;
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
        (ingot_note){severity, tensor ? memcpy(texts + message_size, tensor, tensor_size) : NULL, texts};
}

void ingot_notes_add_all(ingot_notes *notes, const ingot_notes *others) {
    notes->failed |= others->failed;
    for (size_t i = 0; i < others->count; i++) {
        ingot_notes_add(notes, others->items[i].severity, others->items[i].tensor, "%s", others->items[i].message);
    }
}

ingot_status ingot_notes_check(const ingot_notes *notes, ingot_error *err) {
    return notes->failed ? ingot_fail_memory(err) : INGOT_OK;
}

void ingot_notes_free(ingot_notes *notes) {
    for (size_t i = 0; i < notes->count; i++) free((char *)notes->items[i].message);
    free(notes->items);
    *notes = (ingot_notes){0};
}
