/* Reading tensors, alone or in pairs, a panel at a time on several threads. What the panels yield is merged in their
 * order, so sums do not depend on the thread count. */
#ifndef INGOT_CONVERT_RUN_SCAN_H
#define INGOT_CONVERT_RUN_SCAN_H

#include <ingot/run.h>

#include "format/model.h"
#include "tensor/reader.h"

/* Only an entry's tensor is needed. Its name and file, if it has them, go into errors. */
typedef struct {
    const ingot_entry *a; /* NULL, or of unknown type, for an item that is passed over. */
    const ingot_entry *b; /* NULL, or of the same shape. */
} ingot_scan_item;

typedef struct {
    ingot_panel a, b; /* The same values of each. */
    uint64_t count;
} ingot_scan_panels;

typedef struct {
    void *context;
    size_t item_count;
    ingot_scan_item (*item)(const void *context, size_t index);

    /* On any thread, in the default floating-point mode. `result` is `result_size` zero bytes. */
    ingot_status (*visit)(const ingot_scan_panels *panels, void *result, ingot_error *err);
    size_t result_size;

    /* These two run on the calling thread. If `fail` is NULL, a failure ends the scan. Otherwise only its item ends. */
    void (*merge)(void *context, size_t index, const void *result);
    void (*fail)(void *context, size_t index, const ingot_error *failure);
} ingot_scan;

/* `options` are a caller's, and may be NULL. */
ingot_status ingot_scan_run(const ingot_scan *scan, const ingot_run_options *options, ingot_error *err);

#endif
