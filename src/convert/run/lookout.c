#include "convert/run/lookout.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "os/cpus.h"

static void tell(void *notice, ingot_stretch stretch) {
    const ingot_buffer_source *source = stretch.source;
    source->advice->advise(source->context, stretch.offset, stretch.length, *(const ingot_read_notice *)notice);
}

static void tell_of_panel(const ingot_item *item, uint64_t panel, ingot_read_notice notice) {
    const ingot_panel_place place = ingot_panel_place_of(&item->grid, panel - item->first_panel);
    for (size_t k = 0; k < 2 && item->tensors[k]; k++) {
        if (place.box.rows > 0) {
            ingot_footprint_of_box(item->tensors[k], place.box, tell, &notice);
        } else {
            ingot_footprint_of_range(item->tensors[k], place.first, place.length, tell, &notice);
        }
    }
}

/* ---- Bytes that several items read, such as the two halves of each row of a fused tensor */

static void add_claim(void *context, ingot_stretch stretch) {
    ingot_lookout *l = context;
    l->lead = ingot_max(l->lead, stretch.source->advice->lead);
    if (!stretch.source->advice->is_remote) return;
    ingot_claim *claims = ingot_grow(l->claims, &l->claim_capacity, l->claim_count + 1, sizeof *claims);
    l->is_out_of_memory |= !claims;
    if (!claims) return;
    l->claims = claims;
    claims[l->claim_count++] = (ingot_claim){stretch, l->next};
}

static int compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

static int by_item(const void *a, const void *b) {
    return compare((uintptr_t)((const ingot_claim *)a)->item, (uintptr_t)((const ingot_claim *)b)->item);
}

static int by_place(const void *a, const void *b) {
    const ingot_stretch *x = &((const ingot_claim *)a)->stretch, *y = &((const ingot_claim *)b)->stretch;
    const int order = compare((uintptr_t)x->source->context, (uintptr_t)y->source->context);
    return order ? order : compare(x->offset, y->offset);
}

/* Leaves only where two claims overlap, each under the later of their items. */
static void keep_shared_claims(ingot_lookout *l) {
    qsort(l->claims, l->claim_count, sizeof *l->claims, by_place);
    ingot_claim farthest = l->claims[0];
    size_t kept = 0;
    for (size_t i = 1; i < l->claim_count; i++) {
        const ingot_claim own = l->claims[i];
        const bool is_same_source = own.stretch.source->context == farthest.stretch.source->context;
        const uint64_t reached = is_same_source ? farthest.stretch.offset + farthest.stretch.length : 0;
        if (own.stretch.offset < reached && own.item != farthest.item) {
            l->claims[kept] = own;
            l->claims[kept].stretch.length = ingot_min(own.stretch.length, reached - own.stretch.offset);
            l->claims[kept++].item = own.item > farthest.item ? own.item : farthest.item;
        }
        if (own.stretch.offset + own.stretch.length > reached) farthest = own;
    }
    l->claim_count = kept;
    qsort(l->claims, l->claim_count, sizeof *l->claims, by_item);
}

static void end_claims_before(ingot_lookout *l, const ingot_item *item) {
    for (; l->ended_claims < l->claim_count && l->claims[l->ended_claims].item < item; l->ended_claims++)
        tell(&(ingot_read_notice){INGOT_HAS_READ}, l->claims[l->ended_claims].stretch);
}

ingot_status ingot_lookout_start(ingot_lookout *l, const ingot_item *items, size_t count, ingot_error *err) {
    *l = (ingot_lookout){items, items + count, .entered = items->first_panel, .announced = items->first_panel};
    ingot_os_mutex_init(&l->lock);
    ingot_os_condition_init(&l->ending);
    for (l->next = items; l->next < l->end; l->next++) {
        for (size_t k = 0; k < 2 && l->next->tensors[k]; k++)
            ingot_footprint_of_range(l->next->tensors[k], 0, ingot_tensor_elements(l->next->tensors[k]), add_claim, l);
    }
    l->next = items;
    if (l->claim_count > 0) keep_shared_claims(l);
    for (size_t i = 0; i < l->claim_count; i++) tell(&(ingot_read_notice){INGOT_WILL_READ_AGAIN}, l->claims[i].stretch);
    return l->is_out_of_memory ? ingot_fail_memory(err) : INGOT_OK;
}

/* ---- Panels */

static bool is_past(const ingot_item *item, uint64_t panel) { return panel >= item->first_panel + item->grid.count; }

/* About how many of the run's bytes come before it. */
static uint64_t position_of(const ingot_item *item, uint64_t panel) {
    return item->first_byte + item->bytes / item->grid.count * (panel - item->first_panel);
}

/* Needs the lock. */
static void announce_from(ingot_lookout *l, uint64_t position) {
    for (;; l->announced++) {
        while (l->next < l->end && is_past(l->next, l->announced)) l->next++;
        if (l->next == l->end || position_of(l->next, l->announced) > position + l->lead) break;
        tell_of_panel(l->next, l->announced, INGOT_WILL_READ);
    }
    end_claims_before(l, l->next);
}

static void *keep_ahead(void *lookout) {
    const double pause_seconds = 0.002;
    ingot_lookout *l = lookout;
    ingot_os_lock(&l->lock);
    while (!l->has_ended && l->next < l->end) {
        announce_from(l, l->position);
        ingot_os_wait_at_most(&l->ending, &l->lock, pause_seconds);
    }
    ingot_os_unlock(&l->lock);
    return NULL;
}

void ingot_lookout_use_idle_cpu(ingot_lookout *l, size_t workers) {
    const bool is_worthwhile = l->lead > 0 && l->end[-1].first_byte + l->end[-1].bytes > l->lead;
    l->has_thread = is_worthwhile && workers < ingot_os_cpu_count() && ingot_os_thread_start(&l->thread, keep_ahead, l);
}

void ingot_lookout_enter(ingot_lookout *l, const ingot_item *item, uint64_t panel) {
    if (l->lead == 0) return;
    atomic_fetch_add(&l->entered, 1);
    l->position = position_of(item, panel);
    if (panel >= atomic_load(&l->announced)) {
        ingot_os_lock(&l->lock);
    } else if (l->has_thread || !ingot_os_try_lock(&l->lock)) {
        return;
    }
    announce_from(l, position_of(item, panel));
    ingot_os_unlock(&l->lock);
}

void ingot_lookout_leave(const ingot_lookout *l, const ingot_item *item, uint64_t panel) {
    if (l->lead > 0) tell_of_panel(item, panel, INGOT_HAS_READ);
}

void ingot_lookout_end(ingot_lookout *l) {
    if (l->has_thread) {
        ingot_os_lock(&l->lock);
        l->has_ended = true;
        ingot_os_wake_all(&l->ending);
        ingot_os_unlock(&l->lock);
        ingot_os_thread_join(l->thread);
    }
    const ingot_item *item = l->items;
    for (uint64_t panel = l->entered; panel < l->announced; panel++) {
        while (is_past(item, panel)) item++;
        tell_of_panel(item, panel, INGOT_HAS_READ);
    }
    end_claims_before(l, l->end);
    free(l->claims);
    ingot_os_condition_destroy(&l->ending);
    ingot_os_mutex_destroy(&l->lock);
}
