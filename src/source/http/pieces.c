#include "source/http/pieces.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/file.h"
#include "base/memory.h"
#include "os/memory.h"
#include "os/pages.h"

size_t ingot_piece_index(const ingot_piece_table *table, uint64_t offset) {
    size_t low = 0, high = table->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (table->pieces[middle]->offset + table->pieces[middle]->size > offset) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

ingot_piece *ingot_piece_insert(ingot_piece_table *table, size_t index, uint64_t offset, size_t size) {
    ingot_piece **pieces = ingot_grow(table->pieces, &table->capacity, table->count + 1, sizeof(ingot_piece *));
    if (!pieces) return NULL;
    table->pieces = pieces;
    ingot_piece *piece = malloc(sizeof *piece);
    if (!piece) return NULL;
    *piece = (ingot_piece){.table = table, .offset = offset, .size = size};
    memmove(pieces + index + 1, pieces + index, (table->count++ - index) * sizeof(ingot_piece *));
    return pieces[index] = piece;
}

void ingot_piece_remove(ingot_piece_store *store, ingot_piece *piece) {
    ingot_piece_table *table = piece->table;
    const size_t index = ingot_piece_index(table, piece->offset);
    memmove(table->pieces + index, table->pieces + index + 1, (--table->count - index) * sizeof(ingot_piece *));
    ingot_piece_become(store, piece, INGOT_PIECE_EMPTY);
    free(piece->failure);
    free(piece);
}

static void move_to(ingot_piece_list *list, ingot_piece *piece) {
    if (piece->list) {
        *(piece->previous ? &piece->previous->next : &piece->list->first) = piece->next;
        *(piece->next ? &piece->next->previous : &piece->list->last) = piece->previous;
    }
    piece->list = list;
    if (!list) return;
    piece->previous = list->last;
    piece->next = NULL;
    *(list->last ? &list->last->next : &list->first) = piece;
    list->last = piece;
}

static size_t memory_of(const ingot_piece *piece) { return ingot_round_up(piece->size, ingot_os_mapping_alignment()); }
static bool is_unread(ingot_piece_state state) { return state == INGOT_PIECE_LOADING || state == INGOT_PIECE_UNREAD; }

void ingot_piece_become(ingot_piece_store *store, ingot_piece *piece, ingot_piece_state state) {
    if (is_unread(piece->state)) store->unread_bytes -= memory_of(piece);
    if (is_unread(state)) store->unread_bytes += memory_of(piece);
    if (piece->data && !is_unread(state) && state != INGOT_PIECE_READ) {
        ingot_os_free_pages(piece->data, piece->size);
        piece->data = NULL;
        store->memory_bytes -= memory_of(piece);
    }
    if (piece->state == INGOT_PIECE_SPILLED && state != piece->state)
        store->free_slots[store->free_slot_count++] = piece->spill_slot;
    piece->state = state;
    ingot_piece_list *if_read = piece->holds > 0 ? &store->held : &store->spare;
    move_to(state == INGOT_PIECE_QUEUED ? &store->queue : state == INGOT_PIECE_READ ? if_read : NULL, piece);
}

static ingot_status in_spill(ingot_status status, ingot_error *err) {
    return ingot_in("a temporary file in", ingot_os_temporary_folder(), status, err);
}

static ingot_status spill(ingot_piece_store *store, ingot_piece *piece, ingot_error *err) {
    if (store->spill == INGOT_OS_NO_FILE)
        INGOT_TRY(ingot_check_os(ingot_os_create_temporary(ingot_os_temporary_folder(), &store->spill), "cannot create",
                                 err));
    if (store->free_slot_count == 0) {
        size_t *slots =
            ingot_grow(store->free_slots, &store->free_slot_capacity, store->spill_slots + 1, sizeof *slots);
        if (!slots) return ingot_fail_memory(err);
        store->free_slots = slots;
        slots[store->free_slot_count++] = store->spill_slots++;
    }
    piece->spill_slot = store->free_slots[store->free_slot_count - 1];
    INGOT_TRY(
        ingot_file_write_at(store->spill, piece->spill_slot * INGOT_LARGEST_PIECE, piece->data, piece->size, err));
    store->free_slot_count--;
    ingot_piece_become(store, piece, INGOT_PIECE_SPILLED);
    return INGOT_OK;
}

static void drop_spares(ingot_piece_store *store, size_t most_bytes) {
    for (ingot_piece *piece = store->spare.first, *next; piece && store->memory_bytes > most_bytes; piece = next) {
        next = piece->next;
        ingot_piece_remove(store, piece);
    }
}

ingot_status ingot_piece_allocate(ingot_piece_store *store, ingot_piece *piece, ingot_error *err) {
    const size_t left_to_others = INGOT_PIECE_MEMORY - piece->size;
    drop_spares(store, left_to_others);
    while (store->memory_bytes > left_to_others && store->held.first)
        INGOT_TRY(in_spill(spill(store, store->held.first, err), err));
    if (!(piece->data = ingot_os_allocate_pages(piece->size))) return ingot_fail_memory(err);
    store->memory_bytes += memory_of(piece);
    ingot_piece_become(store, piece, INGOT_PIECE_LOADING);
    return INGOT_OK;
}

ingot_status ingot_piece_copy(ingot_piece_store *store, ingot_piece *piece, uint64_t offset, void *dst, size_t size,
                              ingot_error *err) {
    offset -= piece->offset;
    if (piece->state == INGOT_PIECE_SPILLED) {
        offset += piece->spill_slot * INGOT_LARGEST_PIECE;
        return in_spill(ingot_file_read_at(store->spill, offset, dst, size, err), err);
    }
    memcpy(dst, piece->data + offset, size);
    ingot_piece_become(store, piece, INGOT_PIECE_READ);
    return INGOT_OK;
}

void ingot_piece_store_shrink(ingot_piece_store *store, size_t kept_bytes) {
    drop_spares(store, kept_bytes);
    ingot_os_close(store->spill);
    store->spill = INGOT_OS_NO_FILE;
    store->spill_slots = store->free_slot_count = 0;
}
