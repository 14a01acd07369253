/* The chart of error by tensor, in SVG. Coordinates are integers, which no locale prints otherwise. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "convert/tools/page/page.h"

enum { WIDTH = 11200, HEIGHT = 3500, LEFT = 700, RIGHT = 11100, TOP = 200, BOTTOM = 3100 };
enum { MOST_BARS = 1000, WIDEST_BAR = 500, SHORTEST_BAR = 20, MOST_TICKS = 6, MOST_DECADES = 4, CHARACTER_WIDTH = 75 };

/* With `is_logarithmic`, these are powers of ten. */
typedef struct {
    bool is_logarithmic;
    double low, step;
    int steps;
} axis;

/* The least of 1, 2, 5, 10, 20... or 0.5, 0.2... that is at least `number`. */
static double round_step(double number) {
    const double power = pow(10, floor(log10(number)));
    return power * (number <= power ? 1 : number <= 2 * power ? 2 : number <= 5 * power ? 5 : 10);
}

/* Linear, unless that would hide the smaller errors. Negligible ones fall below the axis, so as not to flatten the
 * rest. */
static axis choose_axis(const ingot_page *page) {
    const double widest_linear_ratio = 50, tiny = 1e-300;
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < page->compared_count; i++) {
        const double error = ingot_page_error(page->compared[i]);
        if (error == 0 || isinf(error)) continue;
        least = fmin(least, error);
        most = fmax(most, error);
    }
    if (most == 0) return (axis){.step = 0.2, .steps = 5};
    if (most / least <= widest_linear_ratio && most > tiny && most < 1 / tiny) {
        const double step = round_step(most / MOST_TICKS);
        return (axis){.step = step, .steps = (int)ceil(most / step)};
    }
    const double top = ceil(log10(most)), decades = fmin(top - ceil(log10(least)) + 1, MOST_DECADES);
    return (axis){true, top - decades, 1, (int)decades};
}

/* 0 at the bottom of the axis, and 1 at its top. */
static double fraction_of(const axis *y, double error) {
    return ((y->is_logarithmic ? log10(error) : error) - y->low) / (y->step * y->steps);
}

static int level_of(double fraction) { return BOTTOM - (int)lround(fmin(fmax(fraction, 0), 1) * (BOTTOM - TOP)); }

static void write_rule(ingot_bytes *out, const char *kind, int level) {
    ingot_bytes_printf(out, "<path class=\"%s\" d=\"M%d %dH%d\"/>", kind, LEFT, level, RIGHT);
}

static void write_axis(ingot_bytes *out, const axis *y) {
    for (int i = 0; i <= y->steps; i++) {
        const int level = level_of((double)i / y->steps);
        write_rule(out, "grid", level);
        ingot_bytes_printf(out, "<text x=\"%d\" y=\"%d\" dx=\"-.7em\" dy=\".35em\" text-anchor=\"end\">", LEFT, level);
        if (y->is_logarithmic) {
            ingot_bytes_printf(out, "1e%d", (int)(y->low + i * y->step));
        } else {
            ingot_html_number(out, i * y->step);
        }
        ingot_bytes_text(out, "</text>\n");
    }
}

static void write_tolerance(ingot_bytes *out, const axis *y, double tolerance) {
    const double fraction = tolerance > 0 ? fraction_of(y, tolerance) : -1;
    if (fraction < 0 || fraction > 1) return;
    write_rule(out, "limit", level_of(fraction));
    ingot_bytes_printf(out,
                       "<text class=\"limit\" x=\"%d\" y=\"%d\" dy=\"-.4em\" text-anchor=\"end\">tolerance</text>\n",
                       RIGHT, level_of(fraction));
}

static void write_bar(ingot_page *page, const axis *y, const ingot_diff_row *row, int x, int slot) {
    ingot_bytes *out = &page->html;
    const double error = ingot_page_error(row);
    const int gap = slot / 6, height = BOTTOM - level_of(error > 0 ? fraction_of(y, error) : 0);
    const int shown = height > SHORTEST_BAR ? height : SHORTEST_BAR;
    ingot_bytes_printf(out,
                       "<a href=\"#t%td\"><rect class=\"c%zu%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"><title>",
                       row - page->diff->rows, ingot_page_colour(page, row), isinf(error) ? " infinite" : "",
                       x + gap / 2, BOTTOM - shown, slot - gap, shown);
    ingot_html_string(out, row->pair.name);
    ingot_bytes_text(out, "\nrelative RMSE ");
    ingot_html_number(out, error);
    ingot_bytes_text(out, "</title></rect></a>\n");
}

/* How much of a name says where in the model it is: up to its first number, such as "blk.12", or else its first dot. */
static size_t group_length(const char *name) {
    enum { LONGEST = 24 };
    const size_t letters = strcspn(name, "0123456789");
    const size_t length = name[letters] ? letters + strspn(name + letters, "0123456789") : strcspn(name, ".");
    return length <= LONGEST ? length : 0;
}

/* Marks where a group starts, if there is room from `*free_from` on. */
static void write_label(ingot_bytes *out, const char *name, const char *previous, int x, int *free_from) {
    const size_t length = group_length(name);
    const int end = x + (int)(length + 2) * CHARACTER_WIDTH;
    if (length == 0 || x < *free_from || end > WIDTH) return;
    if (previous && group_length(previous) == length && memcmp(name, previous, length) == 0) return;
    ingot_bytes_printf(out, "<path class=\"tick\" d=\"M%d %dv240\"/><text x=\"%d\" y=\"%d\" dx=\".3em\" dy=\"1.6em\">",
                       x, BOTTOM, x, BOTTOM);
    ingot_html_text(out, name, length);
    ingot_bytes_text(out, "</text>\n");
    *free_from = end;
}

/* Each bar shows the worst of `run` tensors. */
static void write_bars(ingot_page *page, const axis *y, size_t count, size_t run) {
    const size_t bars = ingot_ceil_div(count, run), span = ingot_min(RIGHT - LEFT, bars * WIDEST_BAR);
    int free_from = 0;
    for (size_t bar = 0; bar < bars; bar++) {
        const ingot_diff_row **rows = page->compared + bar * run, *worst = rows[0];
        for (size_t i = 1; i < ingot_min(run, count - bar * run); i++) {
            if (ingot_page_error(rows[i]) > ingot_page_error(worst)) worst = rows[i];
        }
        const int x = LEFT + (int)(bar * span / bars), next = LEFT + (int)((bar + 1) * span / bars);
        write_bar(page, y, worst, x, next - x);
        write_label(&page->html, rows[0]->pair.name, bar > 0 ? (*(rows - run))->pair.name : NULL, x, &free_from);
    }
}

/* Of two runs of digits the longer is the greater, so layer 10 follows layer 9. */
static int compare_names(const void *left, const void *right) {
    const char *a = (*(const ingot_diff_row *const *)left)->pair.name,
               *b = (*(const ingot_diff_row *const *)right)->pair.name;
    while (*a && *a == *b) a++, b++;
    const size_t digits_a = strspn(a, "0123456789"), digits_b = strspn(b, "0123456789");
    return digits_a != digits_b ? (digits_a > digits_b) - (digits_a < digits_b) : strcmp(a, b);
}

void ingot_page_write_chart(ingot_page *page) {
    ingot_bytes *out = &page->html;
    size_t count = 0;
    while (count < page->compared_count && ingot_page_error(page->compared[count]) > 0) count++;
    if (count == 0) count = page->compared_count;
    qsort(page->compared, count, sizeof *page->compared, compare_names);
    const axis y = choose_axis(page);
    const size_t run = count > MOST_BARS ? ingot_ceil_div(count, MOST_BARS) : 1;
    ingot_bytes_printf(out, "<h2>Error by tensor</h2>\n<p>Relative RMSE%s, in order of name. ",
                       y.is_logarithmic ? " on a logarithmic scale" : "");
    if (count < page->compared_count) ingot_bytes_text(out, "Equal tensors are left out. ");
    if (run > 1) ingot_bytes_printf(out, "Each bar is the worst of %zu tensors. ", run);
    if (isinf(page->diff->total.relative_rmse)) ingot_bytes_text(out, "A red bar is an infinite error. ");
    ingot_bytes_printf(out,
                       "Point at a bar for its name, or click for its row.</p>\n"
                       "<svg viewBox=\"0 0 %d %d\" aria-label=\"Relative RMSE by tensor\">\n",
                       WIDTH, HEIGHT);
    write_axis(out, &y);
    write_bars(page, &y, count, run);
    write_tolerance(out, &y, page->tolerance);
    ingot_bytes_text(out, "</svg>\n");
}
