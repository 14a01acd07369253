/* The page of a comparison. It has no scripts, and loads nothing. */
#ifndef INGOT_CONVERT_TOOLS_PAGE_PAGE_H
#define INGOT_CONVERT_TOOLS_PAGE_PAGE_H

#include "convert/tools/diff.h"
#include "convert/tools/page/html.h"

/* Tensors are coloured by their type in B. The last colour stands for any types past these. */
enum { INGOT_PAGE_COLOURS = 9 };

typedef struct {
    const char *name;
    size_t tensors;
    ingot_error_sums sums;
    double worst; /* Relative RMSE. */
} ingot_page_type;

typedef struct {
    const ingot_diff *diff;
    double tolerance;
    const ingot_diff_row **compared; /* In the order that the part being written needs. */
    size_t compared_count;
    ingot_page_type types[INGOT_PAGE_COLOURS];
    size_t type_count;
    ingot_bytes html;
} ingot_page;

static inline double ingot_page_error(const ingot_diff_row *row) { return row->pair.distance.relative_rmse; }

/* The row's place in `types`, which is also the number in its CSS class. */
size_t ingot_page_colour(const ingot_page *page, const ingot_diff_row *row);

/* The compared tensors, of which there must be some, come worst first and are left in another order. */
void ingot_page_write_chart(ingot_page *page);

#endif
