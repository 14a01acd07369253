/* Output for people and for programs. Text from a file goes through these, so that it stays text. */
#ifndef INGOT_CLI_PRINT_H
#define INGOT_CLI_PRINT_H

#include <stdio.h>

#include <ingot/model.h>

/* Zeroed. It ends the program if memory runs out. */
void *cli_allocate(size_t count, size_t size);

/* Whether these bytes are UTF-8, with no NUL. */
bool cli_is_text(const char *text, size_t length);

/* Escapes control characters, marks that reorder text, and bytes that are not UTF-8. Returns the characters printed. */
size_t cli_print_text(FILE *to, const char *text, size_t length);
size_t cli_print_string(FILE *to, const char *text);
/* Followed by spaces up to `width`, on stdout. */
void cli_print_padded(const char *text, size_t width);

/* "ingot: ..." as one line on stderr. */
__attribute__((format(printf, 1, 2))) void cli_complain(const char *format, ...);
/* Prints the error, and returns the exit status that goes with it. */
int cli_fail(const ingot_error *error);

/* One line: `prefix`, the tensor and the message. */
void cli_print_note(FILE *to, const char *prefix, const ingot_note *note);
/* The notes that only inform, or else the others, with one line for many of a kind. `place` may be NULL. */
void cli_print_notes(FILE *to, const char *prefix, const char *place, const ingot_notes *notes, bool informs);
/* Every warning, on stderr. */
void cli_print_warnings(const ingot_notes *notes);

typedef struct {
    char text[32];
} cli_short_text;

cli_short_text cli_bytes_text(uint64_t bytes);  /* 1.25 GiB */
cli_short_text cli_number_text(uint64_t count); /* 7.24 B, in thousands, millions and billions */

#endif
