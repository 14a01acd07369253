#include "convert/tools/page/page.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/publish.h"
#include "convert/tools/page/style.h"

/* A browser is slow with longer tables. */
enum { MOST_ROWS = 10000 };

/* With no tolerance, rounding is to be expected. But no sound quantization is as far off as zeros would be. */
static bool is_alarming(const ingot_page *page, const ingot_diff_row *row) {
    return page->tolerance > 0 ? ingot_page_error(row) > page->tolerance : ingot_page_error(row) >= 1;
}

/* ---- Types */

static const char *type_name(const ingot_tensor_info *info) {
    return info->unknown_type ? info->unknown_type : info->scheme ? info->scheme : ingot_dtype_name(info->dtype);
}

size_t ingot_page_colour(const ingot_page *page, const ingot_diff_row *row) {
    const size_t named = ingot_min(page->type_count, INGOT_PAGE_COLOURS - 1);
    size_t colour = 0;
    while (colour < named && strcmp(page->types[colour].name, type_name(row->pair.b)) != 0) colour++;
    return colour;
}

static int compare_by_error(const void *left, const void *right) {
    const ingot_diff_row *a = *(const ingot_diff_row *const *)left, *b = *(const ingot_diff_row *const *)right;
    if (ingot_page_error(a) != ingot_page_error(b)) return ingot_page_error(a) < ingot_page_error(b) ? 1 : -1;
    return (a > b) - (a < b);
}

static void sort_worst_first(ingot_page *page) {
    qsort(page->compared, page->compared_count, sizeof *page->compared, compare_by_error);
}

static void list_compared(ingot_page *page) {
    for (size_t i = 0; i < page->diff->row_count; i++) {
        const ingot_diff_row *row = &page->diff->rows[i];
        if (row->pair.pairing == INGOT_PAIR_COMPARED) page->compared[page->compared_count++] = row;
    }
    sort_worst_first(page);
    for (size_t i = 0; i < page->compared_count; i++) {
        const ingot_diff_row *row = page->compared[i];
        const size_t colour = ingot_page_colour(page, row);
        if (colour == page->type_count) {
            const char *name = colour + 1 < INGOT_PAGE_COLOURS ? type_name(row->pair.b) : "others";
            page->types[page->type_count++] = (ingot_page_type){.name = name, .worst = ingot_page_error(row)};
        }
        page->types[colour].tensors++;
        ingot_error_sums_merge(&page->types[colour].sums, &row->sums);
    }
}

/* ---- Cells */

static void write_between(ingot_bytes *out, const char *before, const char *text, const char *after) {
    ingot_bytes_text(out, before);
    ingot_html_string(out, text);
    ingot_bytes_text(out, after);
}

static void write_number_cell(ingot_bytes *out, double number, bool is_bad) {
    ingot_bytes_printf(out, "<td class=\"n%s\">", is_bad ? " bad" : "");
    ingot_html_number(out, number);
}

static void write_type_cell(ingot_bytes *out, size_t colour, const char *name) {
    ingot_bytes_printf(out, "<td><i class=\"c%zu\"></i>", colour);
    ingot_html_string(out, name);
}

static void write_shape(ingot_bytes *out, const ingot_tensor_info *info) {
    ingot_bytes_text(out, "[");
    for (size_t k = 0; k < info->rank; k++) ingot_bytes_printf(out, "%s%" PRIu64, k > 0 ? ", " : "", info->shape[k]);
    ingot_bytes_text(out, "]");
}

static void write_tensor_cell(ingot_bytes *out, const ingot_tensor_info *info) {
    write_between(out, "<td>", info ? type_name(info) : "absent", " ");
    if (info) write_shape(out, info);
}

static void write_value_cell(ingot_bytes *out, const ingot_value *value) {
    enum { LONGEST = 200 };
    ingot_bytes_printf(out, "<td>%s", value ? ingot_value_type_name(value->type) : "absent");
    if (!value) return;
    if (value->type == INGOT_VALUE_ARRAY) ingot_bytes_printf(out, " of %" PRIu64, value->as.array.count);
    ingot_bytes json = {0};
    ingot_value_write_json(&json, value);
    size_t shown = ingot_min(json.size, LONGEST);
    while (shown < json.size && (json.data[shown] & 0xC0) == 0x80) shown--; /* Cut between characters. */
    ingot_bytes_text(out, " <code>");
    ingot_html_text(out, (const char *)json.data, shown);
    ingot_bytes_text(out, shown < json.size ? "&hellip;</code>" : "</code>");
    out->failed |= json.failed;
    ingot_bytes_free(&json);
}

static void end_table(ingot_bytes *out, size_t rows) {
    ingot_bytes_text(out, "</table>\n");
    if (rows > MOST_ROWS) ingot_bytes_printf(out, "<p>%zu more are not shown.</p>\n", rows - MOST_ROWS);
}

/* ---- Sections */

static const char *path_of(const ingot_model *model) { return model->path ? model->path : "a model in memory"; }

static void write_model(ingot_bytes *out, const char *letter, const ingot_model *model) {
    double bytes = 0, values = 0;
    for (size_t i = 0; i < model->count; i++) {
        if (model->entries[i].info.unknown_type) continue;
        bytes += (double)model->entries[i].info.bytes;
        values += (double)ingot_info_elements(&model->entries[i].info);
    }
    ingot_bytes_printf(out, "<p class=\"model\"><b>%s</b>", letter);
    write_between(out, "<code>", path_of(model), "</code>");
    ingot_bytes_printf(out, " &middot; %zu tensor%s &middot; %.1f MiB", model->count, model->count == 1 ? "" : "s",
                       bytes / (1 << 20));
    if (values > 0) ingot_bytes_printf(out, " &middot; %.2f bits per weight", 8 * bytes / values);
    ingot_bytes_text(out, "</p>\n");
}

static void write_heading(ingot_page *page) {
    ingot_bytes *out = &page->html;
    const ingot_diff *diff = page->diff;
    ingot_bytes_text(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                          "<meta name=\"viewport\" content=\"width=device-width\">\n"
                          "<meta http-equiv=\"Content-Security-Policy\" "
                          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n");
    write_between(out, "<title>ingot diff: ", ingot_path_name(path_of(diff->a)), " and ");
    write_between(out, "", ingot_path_name(path_of(diff->b)), "</title>\n<style>\n" INGOT_PAGE_STYLE "</style>\n");
    ingot_bytes_printf(out, "<h1>%s</h1>\n",
                       ingot_diff_within(diff, 0)                 ? "The tensors are equal"
                       : ingot_diff_within(diff, page->tolerance) ? "The tensors are within the tolerance"
                                                                  : "The tensors differ");
    write_model(out, "A", diff->a);
    write_model(out, "B", diff->b);
    for (size_t i = 0; i < diff->notes.count; i++)
        write_between(out, "<p>Note: ", diff->notes.items[i].message, ".</p>\n");
}

static void write_card(ingot_bytes *out, const char *title, double number) {
    ingot_bytes_printf(out, "<div>%s<b>", title);
    ingot_html_number(out, number);
    ingot_bytes_text(out, "</b>");
}

/* The tensors are sorted worst first. */
static void write_cards(ingot_page *page) {
    ingot_bytes *out = &page->html;
    size_t above = 0;
    while (above < page->compared_count && ingot_page_error(page->compared[above]) > page->tolerance) above++;
    ingot_bytes_text(out, "<div class=\"cards\">\n");
    write_card(out, "Relative RMSE", page->diff->total.relative_rmse);
    ingot_bytes_text(out, "RMSE over A's RMS</div>\n");
    write_card(out, "Worst tensor", ingot_page_error(page->compared[0]));
    const bool any_differ = page->diff->total.differing > 0;
    write_between(out, "<code>", any_differ ? page->compared[0]->pair.name : "", "</code></div>\n");
    write_card(out, "Largest error", page->diff->total.max_abs_error);
    ingot_bytes_printf(out, "of any one value</div>\n<div>%s",
                       page->tolerance > 0 ? "Above the tolerance of " : "Tensors that differ");
    if (page->tolerance > 0) ingot_html_number(out, page->tolerance);
    ingot_bytes_printf(out, "<b>%zu</b>of %zu compared</div>\n</div>\n", above, page->compared_count);
}

static void write_types(ingot_page *page) {
    ingot_bytes *out = &page->html;
    ingot_bytes_text(out, "<table id=\"types\">\n<tr><th>Type in B<th class=\"n\">Tensors<th class=\"n\">Values"
                          "<th class=\"n\">Relative RMSE<th class=\"n\">Worst tensor\n");
    for (size_t i = 0; i < page->type_count; i++) {
        const ingot_page_type *type = &page->types[i];
        ingot_bytes_text(out, "<tr>");
        write_type_cell(out, i, type->name);
        ingot_bytes_printf(out, "<td class=\"n\">%zu<td class=\"n\">%" PRIu64, type->tensors, type->sums.count);
        write_number_cell(out, ingot_error_sums_result(&type->sums).relative_rmse, false);
        write_number_cell(out, type->worst, false);
        ingot_bytes_text(out, "\n");
    }
    end_table(out, page->type_count);
}

static void write_unpaired(ingot_page *page) {
    static const char *const reasons[] = {[INGOT_PAIR_ONLY_IN_A] = "only in A",
                                          [INGOT_PAIR_ONLY_IN_B] = "only in B",
                                          [INGOT_PAIR_SHAPES_DIFFER] = "shapes differ",
                                          [INGOT_PAIR_UNKNOWN_TYPE] = "unknown type"};
    ingot_bytes *out = &page->html;
    ingot_bytes_text(out, "<h2>Not compared</h2>\n<table id=\"unpaired\">\n<tr><th>Tensor<th>Reason<th>A<th>B\n");
    size_t rows = 0;
    for (size_t i = 0; i < page->diff->row_count; i++) {
        const ingot_tensor_pair *pair = &page->diff->rows[i].pair;
        if (pair->pairing == INGOT_PAIR_COMPARED || ++rows > MOST_ROWS) continue;
        write_between(out, "<tr><td><code>", pair->name, "</code><td class=\"bad\">");
        ingot_bytes_text(out, reasons[pair->pairing]);
        write_tensor_cell(out, pair->a);
        write_tensor_cell(out, pair->b);
        ingot_bytes_text(out, "\n");
    }
    end_table(out, rows);
}

static void write_metadata(ingot_page *page) {
    ingot_bytes *out = &page->html;
    ingot_bytes_text(out, "<h2>Metadata that differs</h2>\n<table id=\"metadata\">\n<tr><th>Key<th>A<th>B\n");
    for (size_t i = 0; i < ingot_min(page->diff->key_count, MOST_ROWS); i++) {
        const ingot_key_difference *difference = &page->diff->keys[i].difference;
        write_between(out, "<tr><td><code>", difference->key, "</code>");
        write_value_cell(out, difference->a);
        write_value_cell(out, difference->b);
        ingot_bytes_text(out, "\n");
    }
    end_table(out, page->diff->key_count);
}

static void write_tensors(ingot_page *page) {
    ingot_bytes *out = &page->html;
    sort_worst_first(page);
    ingot_bytes_text(out, "<h2>Tensors, worst first</h2>\n<table id=\"tensors\">\n<tr><th>Tensor<th>Shape<th>A<th>B"
                          "<th class=\"n\">Relative RMSE<th class=\"n\">RMSE<th class=\"n\">Largest error\n");
    for (size_t i = 0; i < ingot_min(page->compared_count, MOST_ROWS); i++) {
        const ingot_diff_row *row = page->compared[i];
        ingot_bytes_printf(out, "<tr id=\"t%td\">", row - page->diff->rows);
        write_between(out, "<td><code>", row->pair.name, "</code><td>");
        write_shape(out, row->pair.a);
        write_between(out, "<td>", type_name(row->pair.a), "");
        write_type_cell(out, ingot_page_colour(page, row), type_name(row->pair.b));
        write_number_cell(out, ingot_page_error(row), is_alarming(page, row));
        write_number_cell(out, row->pair.distance.rmse, false);
        write_number_cell(out, row->pair.distance.max_abs_error, false);
        ingot_bytes_text(out, "\n");
    }
    end_table(out, page->compared_count);
}

static void write_page(ingot_page *page) {
    list_compared(page);
    write_heading(page);
    if (page->compared_count > 0) {
        write_cards(page);
        ingot_page_write_chart(page);
        write_types(page);
    }
    if (page->compared_count < page->diff->row_count) write_unpaired(page);
    if (page->compared_count > 0) write_tensors(page);
    if (page->diff->key_count > 0) write_metadata(page);
    ingot_bytes_text(&page->html, "</html>\n");
}

/* ---- The file */

static ingot_status publish(const ingot_bytes *html, const char *path, ingot_error *err) {
    INGOT_TRY(ingot_bytes_check(html, err));
    ingot_staged_file file = {.path = path, .may_replace = true};
    ingot_status status = ingot_staged_open(&file, html->size, err);
    if (status == INGOT_OK) status = ingot_staged_write(&file, 0, html->data, html->size, err);
    if (status == INGOT_OK) status = ingot_publish(&file, 1, NULL, NULL, err);
    ingot_staged_close(&file);
    return status;
}

ingot_status ingot_diff_write_html(const ingot_diff *diff, double tolerance, const char *path, ingot_error *err) {
    INGOT_REQUIRE(diff && path, err);
    if (!(tolerance >= 0)) return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "the tolerance must be 0 or more");
    if (ingot_model_reads(diff->a, path) || ingot_model_reads(diff->b, path)) {
        return ingot_in_file(path, ingot_fail(err, INGOT_ERR_EXISTS, "the page would replace a file that is compared"),
                             err);
    }
    ingot_page page = {diff, tolerance, .compared = calloc(diff->row_count + 1, sizeof *page.compared)};
    if (!page.compared) return ingot_fail_memory(err);
    write_page(&page);
    const ingot_status status = publish(&page.html, path, err);
    ingot_bytes_free(&page.html);
    free(page.compared);
    return status;
}
