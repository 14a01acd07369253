/* The pieces of remote files that this process has fetched or is about to. One budget of memory serves them all. */
#ifndef INGOT_SOURCE_HTTP_PIECES_H
#define INGOT_SOURCE_HTTP_PIECES_H

#include "os/file.h"
#include "source/http/ranges.h"

enum {
    /* One request. At 20 MB/s it lasts four times a usual round trip. */
    INGOT_LARGEST_PIECE = 4 << 20,
    /* The most that is fetched and not yet read: a piece for each connection, and half as many again in hand. */
    INGOT_READ_AHEAD_BYTES = 96 << 20,
    INGOT_PIECE_MEMORY = 144 << 20,
};

typedef enum {
    INGOT_PIECE_EMPTY,
    INGOT_PIECE_QUEUED,
    INGOT_PIECE_LOADING,
    INGOT_PIECE_UNREAD,  /* In memory, where it stays until it is read. */
    INGOT_PIECE_READ,    /* In memory, until room is needed. */
    INGOT_PIECE_SPILLED, /* In a temporary file, since it was still held when room was needed. */
    INGOT_PIECE_FAILED,
} ingot_piece_state;

typedef struct ingot_piece {
    struct ingot_piece_table *table;
    uint64_t offset;
    size_t size;
    ingot_piece_state state;
    size_t holds; /* Announced reads of it that are not over. */
    uint8_t *data;
    size_t spill_slot;
    ingot_error *failure;
    struct ingot_piece_list *list; /* NULL, or the one that its state and holds put it in. */
    struct ingot_piece *previous, *next;
} ingot_piece;

typedef struct ingot_piece_list {
    ingot_piece *first, *last;
} ingot_piece_list;

/* One file's pieces, by offset. They never overlap. */
typedef struct ingot_piece_table {
    ingot_piece **pieces;
    size_t count, capacity;
} ingot_piece_table;

/* Start from zero, with no spill file. The caller sees to it that one thread uses it and its tables at a time. */
typedef struct {
    ingot_piece_list queue;       /* In the order of announcement. */
    ingot_piece_list held, spare; /* Those in the state READ with and without holds, the longest unused first. */
    size_t memory_bytes, unread_bytes;
    ingot_os_file spill;
    size_t spill_slots, *free_slots, free_slot_count, free_slot_capacity;
} ingot_piece_store;

/* The index of the first piece that ends after `offset`, or the count. */
size_t ingot_piece_index(const ingot_piece_table *table, uint64_t offset);
/* Makes an empty piece, which belongs at `index`. NULL if memory runs out. */
ingot_piece *ingot_piece_insert(ingot_piece_table *table, size_t index, uint64_t offset, size_t size);
void ingot_piece_remove(ingot_piece_store *store, ingot_piece *piece);

/* Sets the state, and puts the piece last in the list that it belongs in. This follows any change of `holds` to or
 * from 0, too. */
void ingot_piece_become(ingot_piece_store *store, ingot_piece *piece, ingot_piece_state state);
/* Gives it memory, which others may have to yield, and makes it LOADING. */
ingot_status ingot_piece_allocate(ingot_piece_store *store, ingot_piece *piece, ingot_error *err);
/* From a piece that is in memory or spilled. `offset` is in the file. */
ingot_status ingot_piece_copy(ingot_piece_store *store, ingot_piece *piece, uint64_t offset, void *dst, size_t size,
                              ingot_error *err);

/* For when nothing is held: gives back the temporary file, and all but `kept_bytes` of memory. */
void ingot_piece_store_shrink(ingot_piece_store *store, size_t kept_bytes);

#endif
