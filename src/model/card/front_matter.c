#include "model/card/front_matter.h"

#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"
#include "base/words.h"

typedef struct {
    const char *at, *line; /* `line` is the start of the one that `at` is in. */
    bool is_lost, lacks_memory;
    ingot_bytes text;        /* The latest scalar. */
    ingot_card_field *field; /* Where scalars go, or NULL. */
} reader;

static bool is_one_of(char c, const char *set) { return c != '\0' && strchr(set, c); }
static bool ends_word(char c) { return c == '\0' || is_one_of(c, " \t\n"); }
static ptrdiff_t column(const reader *r) { return r->at - r->line; }
static bool is_at_mark(const reader *r, char mark) { return *r->at == mark && ends_word(r->at[1]); }

/* Returns how many line ends it passed. */
static size_t skip_space(reader *r) {
    size_t lines = 0;
    for (; is_one_of(*r->at, " \t\n"); r->at++) {
        if (*r->at != '\n') continue;
        r->line = r->at + 1;
        lines++;
    }
    return lines;
}

static void skip_comments(reader *r) {
    for (skip_space(r); *r->at == '#'; skip_space(r)) r->at += strcspn(r->at, "\n");
}

static void mark_other(const reader *r) {
    if (r->field) r->field->is_other = true;
}

static void take_text(reader *r, bool is_plain) {
    const char *text = r->text.size > 0 ? (const char *)r->text.data : NULL;
    if (text && is_plain && ingot_lists_word("~ null Null NULL", text)) return;
    if (text && r->field && !ingot_name_list_add(&r->field->texts, text)) r->lacks_memory = true;
}

/* One line end is a space, and of more, all but one stay. */
static void fold(reader *r, size_t lines) {
    if (lines == 1) ingot_bytes_text(&r->text, " ");
    while (lines-- > 1) ingot_bytes_text(&r->text, "\n");
}

static void read_escape(reader *r) {
    static const char letters[] = "\"\\/ nt", meanings[] = "\"\\/ \n\t";
    const char letter = *r->at;
    const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (letter == '\n') {
        skip_space(r);
    } else if (is_one_of(letter, letters)) {
        ingot_bytes_append(&r->text, &meanings[strchr(letters, *r->at++) - letters], 1);
    } else {
        char hex[9] = "", *end;
        memcpy(hex, r->at + 1, digits ? strnlen(r->at + 1, digits) : 0);
        const unsigned long code = strtoul(hex, &end, 16);
        if (end != hex + digits || code == 0 || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
            mark_other(r);
            return;
        }
        r->at += 1 + digits;
        static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
        const unsigned tail = (unsigned)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        for (unsigned i = 0; i <= tail; i++) {
            const unsigned long bits = code >> 6 * (tail - i);
            ingot_bytes_number(&r->text, i == 0 ? leads[tail] | bits : 0x80 | (bits & 0x3F), 1);
        }
    }
}

static void read_quoted(reader *r) {
    const char quote = *r->at++;
    while (*r->at && (*r->at != quote || (quote == '\'' && r->at[1] == quote))) {
        const char *start = r->at;
        const size_t lines = skip_space(r);
        if (lines > 0) {
            fold(r, lines);
        } else if (r->at > start) {
            ingot_bytes_append(&r->text, start, (size_t)(r->at - start));
        } else if (*r->at++ == '\\' && quote == '"') {
            read_escape(r);
        } else {
            ingot_bytes_append(&r->text, start, 1);
            r->at += *start == quote;
        }
    }
    r->is_lost |= *r->at == '\0';
    r->at += *r->at != '\0';
}

/* Up to the line's end, a comment or one of `stops`, where ":" counts only before a space. */
static void read_plain_line(reader *r, const char *stops) {
    const char *start = r->at, *end = start;
    for (; *r->at && *r->at != '\n' && !(*r->at == '#' && r->at > end); r->at++) {
        if (is_one_of(*r->at, stops) && (*r->at != ':' || ends_word(r->at[1]))) break;
        if (!ends_word(*r->at)) end = r->at + 1;
    }
    ingot_bytes_append(&r->text, start, (size_t)(end - start));
}

/* The lines that go on with a plain scalar are further in than `indent`. */
static void read_plain_rest(reader *r, ptrdiff_t indent, const char *stops) {
    for (size_t lines; (lines = skip_space(r)) > 0 && *r->at && *r->at != '#' && column(r) > indent;) {
        if (is_one_of(*r->at, stops) && *r->at != ':') return;
        fold(r, lines);
        read_plain_line(r, stops);
    }
}

/* A quoted scalar, or the first line of a plain one. Returns whether it is plain. */
static bool read_scalar(reader *r, const char *stops) {
    const bool is_plain = !is_one_of(*r->at, "\"'");
    r->text.size = 0;
    if (is_plain) {
        read_plain_line(r, stops);
    } else {
        read_quoted(r);
        r->at += strspn(r->at, " \t");
    }
    return is_plain;
}

/* After "|" or ">". No key here has a use for the line ends at its end. */
static void read_block_scalar(reader *r, ptrdiff_t indent) {
    const bool is_folded = *r->at == '>';
    r->text.size = 0;
    r->at += strcspn(r->at, "\n");
    for (size_t lines; (lines = skip_space(r)) > 0 && *r->at && column(r) > indent;) {
        if (r->text.size > 0) fold(r, lines + !is_folded);
        const size_t length = strcspn(r->at, "\n");
        ingot_bytes_append(&r->text, r->at, length);
        r->at += length;
    }
    take_text(r, false);
}

/* [a, b] or {a: b}, to any depth. */
static void read_flow(reader *r, bool is_item) {
    size_t depth = 0;
    do {
        if (is_one_of(*r->at, "[]{},:")) {
            const char c = *r->at++;
            depth += (size_t)is_one_of(c, "[{") - (size_t)is_one_of(c, "]}");
            if (is_item || depth > 1 || c == '{' || c == ':') mark_other(r);
        } else {
            if (is_one_of(*r->at, "*&!")) mark_other(r);
            const bool is_plain = read_scalar(r, "[]{},:");
            if (is_plain) read_plain_rest(r, -1, "[]{},:");
            take_text(r, is_plain);
        }
        skip_comments(r);
    } while (depth > 0 && *r->at);
    r->is_lost |= depth > 0;
}

static void read_value(reader *r, ptrdiff_t indent, bool is_member, unsigned depth);

/* Its first key has been read. */
static void read_map(reader *r, ptrdiff_t indent, ingot_card_field *fields, size_t count, unsigned depth) {
    mark_other(r);
    for (;;) {
        if (!is_at_mark(r, ':')) {
            r->is_lost = true;
            return;
        }
        r->at++;
        r->field = NULL;
        for (size_t i = 0; i < count && r->text.size > 0; i++) {
            if (strcmp((const char *)r->text.data, fields[i].key) != 0) continue;
            /* Of a key that is repeated, the last counts. */
            r->field = &fields[i];
            ingot_name_list_free(&r->field->texts);
            r->field->is_other = false;
        }
        read_value(r, indent, true, depth + 1);
        r->field = NULL;
        skip_comments(r);
        if (r->is_lost || !*r->at || column(r) != indent || is_at_mark(r, '-')) return;
        read_scalar(r, ":");
    }
}

/* What follows a key's colon or a list's dash, which is at the column `indent`. */
static void read_value(reader *r, ptrdiff_t indent, bool is_member, unsigned depth) {
    const char *first_line = r->line;
    /* Anchors and tags. */
    for (skip_comments(r); is_one_of(*r->at, "&!") && column(r) > indent; skip_comments(r)) {
        if (*r->at == '!' && !ingot_starts_with(r->at, "!!str")) mark_other(r);
        r->at += strcspn(r->at, " \t\n");
    }
    const ptrdiff_t start = column(r);
    const bool is_beside_key = is_member && r->line == first_line, is_list = is_at_mark(r, '-') && !is_beside_key;
    r->is_lost |= depth > INGOT_FRONT_MATTER_MAX_DEPTH;
    if (r->is_lost || !*r->at || start < indent + !(is_list && is_member)) return;
    if (*r->at == '*' || (is_list && !is_member)) mark_other(r);
    if (is_list) {
        for (; !r->is_lost && is_at_mark(r, '-') && column(r) == start; skip_comments(r)) {
            r->at++;
            read_value(r, start, false, depth + 1);
        }
    } else if (is_one_of(*r->at, "[{")) {
        read_flow(r, !is_member);
    } else if (is_one_of(*r->at, "|>")) {
        read_block_scalar(r, indent);
    } else {
        const bool is_plain = read_scalar(r, ":");
        if (is_at_mark(r, ':') && !is_beside_key) {
            read_map(r, start, NULL, 0, depth);
            return;
        }
        if (is_at_mark(r, ':')) { /* No YAML, but it plainly ends with its line. */
            mark_other(r);
            read_plain_line(r, "");
        }
        if (is_plain) read_plain_rest(r, indent, "");
        take_text(r, is_plain);
    }
}

static bool is_fence(const char *line) {
    return ingot_starts_with(line, "---") && ends_word(line[3]) && strspn(line + 3, " \t") == strcspn(line + 3, "\n");
}

/* NULL if the card has none. */
static const char *cut_out_yaml(char *card) {
    char *start = card + strspn(card, " \t\n");
    if (!is_fence(start)) return NULL;
    for (char *end = strchr(start, '\n'); end; end = strchr(end + 1, '\n')) {
        if (!is_fence(end + 1)) continue;
        *end = '\0';
        return start + 3;
    }
    return NULL;
}

ingot_status ingot_read_front_matter(char *card, ingot_card_field *fields, size_t count, ingot_error *err) {
    reader r = {.at = cut_out_yaml(card), .line = card};
    if (!r.at) return INGOT_OK;
    skip_comments(&r);
    if (*r.at) {
        const ptrdiff_t indent = column(&r);
        read_scalar(&r, ":");
        read_map(&r, indent, fields, count, 0);
    }
    const bool lacks_memory = r.lacks_memory || r.text.failed;
    ingot_bytes_free(&r.text);
    if (lacks_memory) return ingot_fail_memory(err);
    if (!r.is_lost && !*r.at) return INGOT_OK;
    size_t line = 1;
    for (const char *c = card; c < r.at; c++) line += *c == '\n';
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "its YAML cannot be followed at line %zu", line);
}
