/* A page with a chart of size against divergence, and the table. It has no script, and loads nothing. */
#include <math.h>
#include <unistd.h>

#include "results.h"

enum { WIDTH = 860, HEIGHT = 440, LEFT = 76, RIGHT = 24, TOP = 16, BOTTOM = 52 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<title>Size against divergence</title>\n<style>\n"
    ":root { color-scheme: light dark; --rule: #8884; --mark: #2f7ed8 }\n"
    "body { font: 15px/1.5 system-ui, sans-serif; max-width: 900px; margin: 2em auto; padding: 0 1em }\n"
    "h1 { font-size: 1.4em; margin: 0 } h1, p, td:nth-child(2) { overflow-wrap: anywhere }\n"
    "svg { width: 100%; font-size: 13px } text { fill: currentColor } line { stroke: var(--rule) }\n"
    ".mark line { stroke: var(--mark); stroke-width: 2 } circle { fill: var(--mark) }\n"
    "table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .3em .5em; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap }\n"
    "th:nth-child(2), td:nth-child(2) { text-align: left; white-space: normal }\n"
    "</style>\n<h1>Size against divergence</h1>\n";

/* Size is linear, in `unit`s, and divergence is by its logarithm to base 10. */
typedef struct {
    double unit, least_size, most_size, size_step, lowest, highest;
} axes;

/* A model that matches the base is drawn at this. */
static const double least_divergence = 1e-8;

static double logarithm_of(double divergence) { return log10(fmax(divergence, least_divergence)); }

static axes choose_axes(const results *all) {
    double least = INFINITY, most = 0, lowest = INFINITY, highest = -INFINITY;
    for (const result *r = all->models + 1; r != all->models + all->count; r++) {
        least = fmin(least, (double)r->bytes);
        most = fmax(most, (double)r->bytes);
        lowest = fmin(lowest, logarithm_of(r->mean.value));
        highest = fmax(highest, logarithm_of(r->mean.value + r->mean.error));
    }
    const double unit = most >= 1 << 30 ? 1 << 30 : 1 << 20, span = fmax(most - least, most / 10) / unit;
    const double power = pow(10, floor(log10(span / 5))), times = span / 5 / power;
    const double step = power * (times > 5 ? 10 : times > 2 ? 5 : 2);
    return (axes){unit,
                  fmax(0, floor(least / unit / step - 0.3)) * step,
                  ceil(most / unit / step + 0.3) * step,
                  step,
                  lowest - 0.35,
                  highest + 0.35};
}

static double x_of(const axes *a, double size) {
    return LEFT + (size - a->least_size) / (a->most_size - a->least_size) * (WIDTH - LEFT - RIGHT);
}

static double y_of(const axes *a, double divergence) {
    const double share = fmax(0, (logarithm_of(divergence) - a->lowest) / (a->highest - a->lowest));
    return HEIGHT - BOTTOM - share * (HEIGHT - TOP - BOTTOM);
}

static void draw_line(FILE *to, double x1, double y1, double x2, double y2) {
    fprintf(to, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>", x1, y1, x2, y2);
}

static void draw_axes(FILE *to, const axes *a) {
    for (long i = 0; i <= lround((a->most_size - a->least_size) / a->size_step); i++) {
        const double size = a->least_size + (double)i * a->size_step, x = x_of(a, size);
        draw_line(to, x, TOP, x, HEIGHT - BOTTOM);
        fprintf(to, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g</text>\n", x, HEIGHT - BOTTOM + 18, size);
    }
    static const double multiples[] = {1, 2, 5};
    for (int power = (int)floor(a->lowest); power <= a->highest; power++) {
        for (size_t i = 0; i < (a->highest - a->lowest > 4 ? 1 : 3); i++) {
            const double divergence = multiples[i] * pow(10, power), y = y_of(a, divergence);
            if (log10(divergence) < fmax(a->lowest, log10(least_divergence)) || log10(divergence) > a->highest)
                continue;
            draw_line(to, LEFT, y, WIDTH - RIGHT, y);
            fprintf(to, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n", LEFT - 8, y + 4, divergence);
        }
    }
    fprintf(to, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">Size, in %s</text>\n", (LEFT + WIDTH - RIGHT) / 2,
            HEIGHT - 8, a->unit > 1 << 20 ? "GiB" : "MiB");
    fprintf(to, "<text transform=\"translate(14 %d) rotate(-90)\" text-anchor=\"middle\">Mean KL divergence</text>\n",
            (TOP + HEIGHT - BOTTOM) / 2);
}

/* A point carries its row's number, since names of files of one size would cover each other. */
static void draw_chart(FILE *to, const results *all) {
    const axes a = choose_axes(all);
    fprintf(to, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Size against divergence\">\n", WIDTH, HEIGHT);
    draw_axes(to, &a);
    for (size_t i = 1; i < all->count; i++) {
        const estimate mean = all->models[i].mean;
        const double x = x_of(&a, (double)all->models[i].bytes / a.unit), y = y_of(&a, mean.value);
        fputs("<g class=\"mark\"><title>", to);
        results_print_escaped(to, all->models[i].name);
        fputs("</title>", to);
        draw_line(to, x, y_of(&a, mean.value - mean.error), x, y_of(&a, mean.value + mean.error));
        fprintf(to, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\"/><text x=\"%.1f\" y=\"%.1f\">%zu</text></g>\n", x, y,
                x + 8, y + 4, i);
    }
    fputs("</svg>\n", to);
}

static void print_page(FILE *to, const results *all) {
    fprintf(to, "%s<p>%s", head, results_method(all).text);
    results_print_escaped(to, all->text);
    fputs(". Lower and further left is better.</p>\n", to);
    draw_chart(to, all);
    fputs("<table>\n<tr><th></th><th>Model</th>", to);
    for (size_t column = 0; column < RESULT_COLUMNS; column++) fprintf(to, "<th>%s</th>", result_headings[column]);
    for (size_t i = 0; i < all->count; i++) {
        fprintf(to, "</tr>\n<tr><td>%.0zu</td><td>", i);
        results_print_escaped(to, all->models[i].name);
        fputs("</td>", to);
        for (size_t column = 0; column < RESULT_COLUMNS; column++)
            fprintf(to, "<td>%s</td>", result_cell(all, i, column).text);
    }
    fputs("</tr>\n</table>\n</html>\n", to);
}

ingot_status results_write_page(job *j, const results *all, const char *path) {
    job_path staged;
    snprintf(staged.text, sizeof staged.text, "%s.%ld.partial", path, (long)getpid());
    FILE *file = fopen(staged.text, "wx");
    if (!file) return job_fail_file(j, path, "");
    print_page(file, all);
    const bool is_written = fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
    if (fclose(file) == 0 && is_written && rename(staged.text, path) == 0) return INGOT_OK;
    job_set_file_error(j, path, "");
    remove(staged.text);
    return INGOT_ERR_IO;
}
