/* What the driver reads: a tensor, or two side by side, cut into panels. A run numbers the panels of all its items. */
#ifndef INGOT_CONVERT_RUN_ITEM_H
#define INGOT_CONVERT_RUN_ITEM_H

#include "convert/run/panels.h"
#include "format/model.h"

typedef struct {
    const ingot_tensor *tensors[2]; /* The second is NULL, or of the same shape. */
    const ingot_entry *origins[2];  /* Named in errors. Each may be NULL. */
    ingot_panel_grid grid;

    /* The driver fills these. */
    uint64_t first_panel;
    uint64_t first_byte, bytes;
    uint64_t needed_panels; /* This many of the run's panels must be done before it starts. */
    size_t first_consumer, consumer_count;
    atomic_bool has_failed;
} ingot_item;

#endif
