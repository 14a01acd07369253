#include "print.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

void *cli_allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (memory) return memory;
    cli_complain("out of memory");
    exit(EXIT_FAILED);
}

/* The bytes of the character at `text`, or 0 if they are not UTF-8. */
static size_t decode_character(const uint8_t *text, size_t available, uint32_t *code) {
    const size_t length = (size_t)__builtin_clz(~((uint32_t)text[0] << 24)); /* Its leading ones. */
    *code = text[0] & (0x7FU >> (length & 7));
    if (length == 0) return 1;
    if (length == 1 || length > 4 || length > available) return 0;
    for (size_t i = 1; i < length; i++) {
        if (text[i] >> 6 != 2) return 0;
        *code = *code << 6 | (text[i] & 0x3FU);
    }
    const size_t shortest = *code < 0x80 ? 1 : *code < 0x800 ? 2 : *code < 0x10000 ? 3 : 4;
    return length == shortest && *code <= 0x10FFFF && *code >> 11 != 0xD800 >> 11 ? length : 0;
}

bool cli_is_text(const char *text, size_t length) {
    uint32_t code;
    for (size_t at = 0, bytes; at < length; at += bytes) {
        bytes = decode_character((const uint8_t *)text + at, length - at, &code);
        if (bytes == 0 || code == 0) return false;
    }
    return true;
}

static bool steers_terminal(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t cli_print_text(FILE *to, const char *text, size_t length) {
    size_t printed = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code;
        const size_t bytes = decode_character((const uint8_t *)text + at, length - at, &code);
        if (bytes > 0 && !steers_terminal(code)) {
            printed += fwrite(text + at, bytes, 1, to);
        } else if (text[at] == '\n' || text[at] == '\t') {
            printed += (size_t)fprintf(to, "\\%c", text[at] == '\n' ? 'n' : 't');
        } else {
            printed +=
                (size_t)(bytes > 1 ? fprintf(to, "\\u%04" PRIx32, code) : fprintf(to, "\\x%02x", (uint8_t)text[at]));
        }
        at += bytes > 0 ? bytes : 1;
    }
    return printed;
}

size_t cli_print_string(FILE *to, const char *text) { return cli_print_text(to, text, strlen(text)); }

void cli_print_padded(const char *text, size_t width) {
    for (size_t printed = cli_print_string(stdout, text); printed < width; printed++) putchar(' ');
}

void cli_complain(const char *format, ...) {
    char line[2 * INGOT_ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fputs("ingot: ", stderr);
    cli_print_string(stderr, line);
    fputc('\n', stderr);
    fflush(stderr);
}

int cli_fail(const ingot_error *error) {
    cli_complain("%s", error->message);
    return error->status == INGOT_ERR_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
}

static void print_note_text(FILE *to, const ingot_note *note) {
    if (note->tensor) {
        fputs("tensor '", to);
        cli_print_string(to, note->tensor);
        fputs("': ", to);
    }
    cli_print_string(to, note->message);
}

void cli_print_note(FILE *to, const char *prefix, const ingot_note *note) {
    fputs(prefix, to);
    print_note_text(to, note);
    fputc('\n', to);
}

void cli_print_notes(FILE *to, const char *prefix, const char *place, const ingot_notes *notes, bool informs) {
    const ingot_note *note;
    for (size_t i = 0; (note = ingot_notes_at(notes, i)); i++) {
        if ((note->severity == INGOT_NOTE_INFO) != informs || note->stands_for == 0) continue;
        fputs(prefix, to);
        if (place) {
            cli_print_string(to, place);
            fputs(": ", to);
        }
        print_note_text(to, note);
        if (note->stands_for > 1) fprintf(to, " (%zu tensors are like this)", note->stands_for);
        fputc('\n', to);
    }
    fflush(stderr);
}

void cli_print_warnings(const ingot_notes *notes) { cli_print_notes(stderr, "ingot: warning: ", NULL, notes, false); }

static cli_short_text scaled_text(uint64_t count, double step, const char *const units[5]) {
    cli_short_text result;
    double scaled = (double)count;
    size_t unit = 0;
    for (; scaled >= step && unit < 4; unit++) scaled /= step;
    snprintf(result.text, sizeof result.text, "%.*f%s", unit == 0 ? 0 : scaled < 10 ? 2 : 1, scaled, units[unit]);
    return result;
}

cli_short_text cli_bytes_text(uint64_t bytes) {
    return scaled_text(bytes, 1024, (const char *const[]){" B", " KiB", " MiB", " GiB", " TiB"});
}
cli_short_text cli_number_text(uint64_t count) {
    return scaled_text(count, 1000, (const char *const[]){"", " K", " M", " B", " T"});
}
