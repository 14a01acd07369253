/* What a call has to say besides its result. A list belongs to the model, plan or report that gave it. */
#ifndef INGOT_NOTES_H
#define INGOT_NOTES_H

#include <ingot/api.h>

INGOT_BEGIN_DECLS

typedef enum ingot_severity { INGOT_NOTE_INFO = 0, INGOT_NOTE_WARNING = 1, INGOT_NOTE_ERROR = 2 } ingot_severity;

/* Made only by the library, which may add fields at the end. */
typedef struct ingot_note {
    ingot_severity severity;
    const char *tensor; /* The tensor that it is about, or NULL. The message does not repeat it. */
    const char *message;
    /* For showing a list briefly. It is 1, unless many tensors have notes of one kind: then it is their count in the
     * first of them, and 0 in the rest. */
    size_t stands_for;
} ingot_note;

typedef struct ingot_notes ingot_notes;

/* How many notes the list has. */
INGOT_API size_t ingot_notes_count(const ingot_notes *notes);

/* A note, which lasts as long as its list. NULL past the end. */
INGOT_API const ingot_note *ingot_notes_at(const ingot_notes *notes, size_t index);

INGOT_END_DECLS

#endif
