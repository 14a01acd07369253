/* The one way in which tensors are read in bulk. Threads take panels in order, read each once, and give it to every
 * consumer of its item. No result depends on the thread count. */
#ifndef INGOT_CONVERT_RUN_DRIVER_H
#define INGOT_CONVERT_RUN_DRIVER_H

#include "convert/run/item.h"
#include "convert/run/meter.h"

/* A panel, as a consumer gets it. */
typedef struct {
    ingot_panel values[2]; /* Of each of the item's tensors. */
    uint64_t count;
    ingot_panel_place place;
    size_t worker; /* Below the thread count. */
    void *result;  /* `result_size` zero bytes, for `merge`. */
} ingot_delivery;

/* Both functions run on any thread, in the default floating-point mode. */
typedef struct {
    ingot_status (*take)(void *state, const ingot_delivery *panel, ingot_error *err);
    /* May be NULL. It runs for one panel at a time, and in their order. */
    void (*merge)(void *state, const void *result);
    size_t result_size;
} ingot_consumer_kind;

typedef struct {
    const ingot_consumer_kind *kind;
    void *state;
} ingot_consumer;

/* Start from zero. */
typedef struct {
    /* Each item's panels are then taken in order, by one thread. Its consumers have no `merge`. */
    bool keeps_order;
    /* If this is set, a failure ends only its item. It runs as `merge` does. */
    void (*note_failure)(void *context, const ingot_entry *origin, const ingot_error *failure);
    void *context;

    ingot_item *items;
    size_t item_count, item_capacity;
    ingot_consumer *consumers;
    size_t consumer_count, consumer_capacity;
    uint64_t panels, bytes, needed_panels;
} ingot_driver;

/* Adds an item with its first consumer. */
ingot_status ingot_driver_add(ingot_driver *driver, const ingot_item *item, ingot_consumer consumer, ingot_error *err);
/* The same for the tensor of an entry, or of two, in the panels that suit them and the driver. `b` may be NULL. */
ingot_status ingot_driver_add_entries(ingot_driver *driver, const ingot_entry *a, const ingot_entry *b,
                                      ingot_consumer consumer, ingot_error *err);
/* Gives the last item one more. */
ingot_status ingot_driver_add_consumer(ingot_driver *driver, ingot_consumer consumer, ingot_error *err);
/* Items that are added from here on start only once those before are done. */
static inline void ingot_driver_add_barrier(ingot_driver *driver) { driver->needed_panels = driver->panels; }

/* Runs the driver if `status`, that of filling it, is INGOT_OK, and frees it. It sets the meter's total, and leaves the
 * meter unfinished. */
ingot_status ingot_driver_run(ingot_driver *driver, ingot_status status, ingot_meter *meter, ingot_error *err);
/* The same for a call that does nothing after it. `options` are its caller's, and may be NULL. */
ingot_status ingot_driver_finish(ingot_driver *driver, ingot_status status, const ingot_run_options *options,
                                 ingot_error *err);

#endif
