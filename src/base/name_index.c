#include "base/name_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/endian.h"

/* Slots are visited at random, so they are kept small enough to stay in the cache. The names lie in order. */
typedef struct ingot_name_slot {
    uint32_t hash;
    uint32_t item; /* Counted from 1. 0 in an empty slot. */
} slot;

typedef struct ingot_name_item {
    const char *name;
    size_t length, number;
} item;

static uint64_t mix(uint64_t a, uint64_t b) {
    __extension__ const unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Seeded by an address, which differs between runs, so that a file cannot choose names that all collide. */
static uint32_t hash_of(const char *name, size_t length) {
    static const uint64_t golden_ratio = 0x9E3779B97F4A7C15U;
    uint64_t hash = mix((uintptr_t)&golden_ratio + length, golden_ratio);
    for (; length >= 8; name += 8, length -= 8) hash = mix(hash ^ ingot_load_u64(name), golden_ratio);
    uint64_t tail = 0;
    for (size_t i = 0; i < length; i++) tail = tail << 8 | (uint8_t)name[i];
    return (uint32_t)mix(hash ^ tail, golden_ratio);
}

/* The slot that holds the name, or the empty one where it belongs. */
static slot *locate(const ingot_name_index *index, const char *name, size_t length, uint32_t hash) {
    for (size_t at = hash;; at++) {
        slot *candidate = &index->slots[at & (index->capacity - 1)];
        if (candidate->item == 0) return candidate;
        if (candidate->hash != hash) continue;
        const item *held = &index->items[candidate->item - 1];
        if (held->length == length && memcmp(held->name, name, length) == 0) return candidate;
    }
}

static size_t room_of(size_t capacity) { return capacity / 2; }

bool ingot_name_index_reserve(ingot_name_index *index, size_t count) {
    if (index->slots && count <= room_of(index->capacity)) return true;
    if (count > INT32_MAX) return false;
    size_t capacity = 16;
    while (room_of(capacity) < count) capacity *= 2;
    item *items = realloc(index->items, room_of(capacity) * sizeof *items);
    if (items) index->items = items;
    slot *slots = items ? calloc(capacity, sizeof *slots) : NULL;
    if (!slots) return false;
    for (size_t i = 0; index->slots && i < index->capacity; i++) {
        if (index->slots[i].item == 0) continue;
        size_t at = index->slots[i].hash;
        while (slots[at & (capacity - 1)].item != 0) at++;
        slots[at & (capacity - 1)] = index->slots[i];
    }
    free(index->slots);
    index->slots = slots;
    index->capacity = capacity;
    return true;
}

size_t ingot_name_index_add(ingot_name_index *index, const char *name, size_t length, size_t number) {
    const uint32_t hash = hash_of(name, length);
    slot *place = locate(index, name, length, hash);
    if (place->item == 0) {
        index->items[index->count++] = (item){name, length, number};
        *place = (slot){hash, (uint32_t)index->count};
    }
    return index->items[place->item - 1].number;
}

void ingot_name_index_prefetch(const ingot_name_index *index, const char *name, size_t length) {
    __builtin_prefetch(&index->slots[hash_of(name, length) & (index->capacity - 1)]);
}

size_t ingot_name_index_find(const ingot_name_index *index, const char *name, size_t length) {
    if (index->count == 0) return INGOT_NO_INDEX;
    const slot *place = locate(index, name, length, hash_of(name, length));
    return place->item > 0 ? index->items[place->item - 1].number : INGOT_NO_INDEX;
}

void ingot_name_index_clear(ingot_name_index *index) {
    if (index->slots) memset(index->slots, 0, index->capacity * sizeof(slot));
    index->count = 0;
}

void ingot_name_index_free(ingot_name_index *index) {
    free(index->slots);
    free(index->items);
    *index = (ingot_name_index){0};
}
