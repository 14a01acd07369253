/* What `ingot evaluate` found, and the ways to show it. */
#ifndef INGOT_COMPANION_RESULTS_H
#define INGOT_COMPANION_RESULTS_H

#include "divergence.h"

typedef struct {
    double value, error; /* One standard error. */
} estimate;

typedef struct {
    const char *name;
    uint64_t bytes;
    double bits; /* For each of the tensors' values. */
    estimate mean, tail, agreement, perplexity;
    double median, largest;
} result;

typedef struct {
    const char *text;
    size_t chunks, chunk_length, scored;
    size_t count;
    result *models; /* The base comes first. */
} results;

/* Sets the figures that come from `count` comparisons, and sorts those. */
void result_summarize(result *out, comparison *found, size_t count);

enum { RESULT_COLUMNS = 6 }; /* After the name. */
extern const char *const result_headings[RESULT_COLUMNS];

typedef struct {
    char text[160];
} result_words;

result_words result_cell(const results *all, size_t model, size_t column);
/* How the figures were measured, in a sentence that ends before the text's name. */
result_words results_method(const results *all);

/* Text that stays text in HTML and in Markdown. */
void results_print_escaped(FILE *to, const char *text);

void results_print_table(const results *all);
void results_print_markdown(const results *all);
void results_print_json(const results *all);
/* The page appears whole or not at all. */
ingot_status results_write_page(job *j, const results *all, const char *path);

#endif
