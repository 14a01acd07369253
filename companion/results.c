#include "results.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/json.h"

/* ---- Figures */

static int by_divergence(const void *a, const void *b) {
    const double x = ((const comparison *)a)->divergence, y = ((const comparison *)b)->divergence;
    return (x > y) - (x < y);
}

static double quantile(const comparison *sorted, size_t count, double share) {
    const double place = fmin(share, 1) * (double)(count - 1);
    const size_t below = (size_t)place, above = smaller(below + 1, count - 1);
    return sorted[below].divergence + (place - (double)below) * (sorted[above].divergence - sorted[below].divergence);
}

typedef struct {
    double sum, squares;
} moments;

static void add(moments *m, double value) {
    m->sum += value;
    m->squares += value * value;
}

static estimate mean_of(moments m, size_t count) {
    const double n = (double)count, mean = m.sum / n;
    return (estimate){mean, sqrt(fmax(0, m.squares / n - mean * mean) / (n - 1))};
}

void result_summarize(result *out, comparison *found, size_t count) {
    moments divergence = {0}, agreement = {0}, surprise = {0};
    for (size_t i = 0; i < count; i++) {
        add(&divergence, found[i].divergence);
        add(&agreement, found[i].agrees);
        add(&surprise, found[i].surprise);
    }
    out->mean = mean_of(divergence, count);
    out->agreement = mean_of(agreement, count);
    const estimate logarithm = mean_of(surprise, count);
    out->perplexity = (estimate){exp(logarithm.value), exp(logarithm.value) * logarithm.error};
    qsort(found, count, sizeof *found, by_divergence);
    /* The share of tokens below the true percentile is binomial, which gives the error with no assumed distribution. */
    const double tail = 0.99, spread = sqrt(tail * (1 - tail) / (double)count);
    out->tail = (estimate){quantile(found, count, tail),
                           (quantile(found, count, tail + spread) - quantile(found, count, tail - spread)) / 2};
    out->median = quantile(found, count, 0.5);
    out->largest = quantile(found, count, 1);
}

/* ---- For people */

const char *const result_headings[RESULT_COLUMNS] = {"Size",   "Bits",           "Mean KL",
                                                     "99% KL", "Same top token", "Perplexity"};

/* With three digits of the value, and no fewer than two decimals. */
static result_words with_error(estimate e, const char *unit) {
    const int decimals = e.value > 0 ? (int)fmin(8, fmax(2, 2 - floor(log10(e.value)))) : 0;
    result_words cell;
    snprintf(cell.text, sizeof cell.text, "%.*f ± %.*f%s", decimals, e.value, decimals, e.error, unit);
    return cell;
}

result_words result_cell(const results *all, size_t model, size_t column) {
    const result *r = &all->models[model];
    result_words cell = {""};
    if (column == 0) snprintf(cell.text, sizeof cell.text, "%s", cli_bytes_text(r->bytes).text);
    if (column == 1) snprintf(cell.text, sizeof cell.text, "%.2f", r->bits);
    if (column == 5) return with_error(r->perplexity, "");
    if (column < 2 || model == 0) return cell;
    if (column == 4) return with_error((estimate){100 * r->agreement.value, 100 * r->agreement.error}, "%");
    return with_error(column == 2 ? r->mean : r->tail, "");
}

result_words results_method(const results *all) {
    result_words words;
    snprintf(words.text, sizeof words.text,
             "KL divergence from the first model, in nats, ± one standard error, on %zu tokens scored in %zu × %zu of ",
             all->scored, all->chunks, all->chunk_length);
    return words;
}

static size_t characters_in(const char *text) {
    size_t count = 0;
    for (; *text; text++) count += (*text & 0xC0) != 0x80;
    return count;
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static void print_right(const char *text, size_t width) {
    printf("  %*s%s", (int)(width - characters_in(text)), "", text);
}

void results_print_table(const results *all) {
    size_t name_width = strlen("Model"), widths[RESULT_COLUMNS];
    for (size_t i = 0; i < all->count; i++) name_width = larger(name_width, characters_in(all->models[i].name));
    cli_print_padded("Model", name_width);
    for (size_t column = 0; column < RESULT_COLUMNS; column++) {
        widths[column] = strlen(result_headings[column]);
        for (size_t i = 0; i < all->count; i++)
            widths[column] = larger(widths[column], characters_in(result_cell(all, i, column).text));
        print_right(result_headings[column], widths[column]);
    }
    for (size_t i = 0; i < all->count; i++) {
        putchar('\n');
        cli_print_padded(all->models[i].name, name_width);
        for (size_t column = 0; column < RESULT_COLUMNS; column++)
            print_right(result_cell(all, i, column).text, widths[column]);
    }
    printf("\n\n%s", results_method(all).text);
    cli_print_string(stdout, all->text);
    putchar('\n');
}

void results_print_escaped(FILE *to, const char *text) {
    for (const char *start = text; *text;) {
        const size_t plain = strcspn(text, "&<>\"'\\`*_[]|~$:@");
        cli_print_text(to, text, plain);
        text += plain;
        if (!*text) return;
        /* Inside a word, as in Q4_K_M, an underscore marks nothing. */
        const bool is_harmless =
            *text == '_' && text > start && isalnum((unsigned char)text[-1]) && isalnum((unsigned char)text[1]);
        fprintf(to, is_harmless ? "%c" : "&#%d;", *text++);
    }
}

void results_print_markdown(const results *all) {
    fputs("| Model |", stdout);
    for (size_t column = 0; column < RESULT_COLUMNS; column++) printf(" %s |", result_headings[column]);
    fputs("\n|---|", stdout);
    for (size_t column = 0; column < RESULT_COLUMNS; column++) fputs("--:|", stdout);
    for (size_t i = 0; i < all->count; i++) {
        fputs("\n| ", stdout);
        results_print_escaped(stdout, all->models[i].name);
        fputs(" |", stdout);
        for (size_t column = 0; column < RESULT_COLUMNS; column++) printf(" %s |", result_cell(all, i, column).text);
    }
    printf("\n\n%s", results_method(all).text);
    results_print_escaped(stdout, all->text);
    puts(".");
}

/* ---- JSON */

static void print_estimate(const char *name, estimate e) {
    cli_json_number_field(name, e.value);
    printf(", \"%s_error\": ", name);
    cli_json_number(e.error);
}

static void open_model(const result *r) {
    fputs("{\"name\": ", stdout);
    cli_json_string(r->name);
    printf(", \"bytes\": %" PRIu64, r->bytes);
    cli_json_number_field("bits", r->bits);
    print_estimate("perplexity", r->perplexity);
}

void results_print_json(const results *all) {
    fputs("{\n  \"text\": ", stdout);
    cli_json_string(all->text);
    printf(", \"chunks\": %zu, \"context\": %zu, \"scored_tokens\": %zu,\n  \"base\": ", all->chunks, all->chunk_length,
           all->scored);
    open_model(all->models);
    fputs("},\n  \"models\": [", stdout);
    for (size_t i = 1; i < all->count; i++) {
        const result *r = &all->models[i];
        cli_json_next_line(i - 1);
        open_model(r);
        print_estimate("kl_mean", r->mean);
        print_estimate("kl_p99", r->tail);
        cli_json_number_field("kl_median", r->median);
        cli_json_number_field("kl_max", r->largest);
        print_estimate("top_token_agreement", r->agreement);
        putchar('}');
    }
    cli_json_end_lines(all->count - 1, "]\n}\n");
}
