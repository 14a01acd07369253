/* Telling the sources of a run's items what the workers will read, ahead of them. See ingot_read_advice. */
#ifndef INGOT_CONVERT_RUN_LOOKOUT_H
#define INGOT_CONVERT_RUN_LOOKOUT_H

#include "convert/run/item.h"
#include "os/thread.h"
#include "tensor/footprint.h"

/* Stored bytes that an item reads. */
typedef struct {
    ingot_stretch stretch;
    const ingot_item *item;
} ingot_claim;

typedef struct {
    const ingot_item *items, *end;
    uint64_t lead;                           /* In bytes. It is 0 if no source listens. */
    atomic_uint_fast64_t entered, announced; /* The panels before these numbers. */
    atomic_uint_fast64_t position;           /* Of the workers, in bytes. */
    bool has_thread;
    ingot_os_thread thread;

    ingot_os_mutex lock;    /* Guards what follows. */
    const ingot_item *next; /* The item of the first panel that is not announced. */
    ingot_claim *claims;    /* What a remote source is to keep for a later item, in the order of the items. */
    size_t claim_count, claim_capacity, ended_claims;
    bool is_out_of_memory, has_ended;
    ingot_os_condition ending;
} ingot_lookout;

/* For at least one item. It must be ended, whatever the result. */
ingot_status ingot_lookout_start(ingot_lookout *lookout, const ingot_item *items, size_t count, ingot_error *err);
/* Starting to read a file costs about as much as copying it. So if the workers leave a CPU idle, a thread does that. */
void ingot_lookout_use_idle_cpu(ingot_lookout *lookout, size_t workers);
void ingot_lookout_end(ingot_lookout *lookout);

/* Around the reading of a panel, on any thread. By the end, no panel before one that was entered has been left out. */
void ingot_lookout_enter(ingot_lookout *lookout, const ingot_item *item, uint64_t panel);
void ingot_lookout_leave(const ingot_lookout *lookout, const ingot_item *item, uint64_t panel);

#endif
