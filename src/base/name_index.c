#include "base/name_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/endian.h"

typedef struct ingot_name_slot {
    const char *name; /* NULL in an empty slot. */
    uint32_t hash, length;
    size_t number;
} slot;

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
        if (!candidate->name) return candidate;
        if (candidate->hash == hash && candidate->length == length && memcmp(candidate->name, name, length) == 0) {
            return candidate;
        }
    }
}

bool ingot_name_index_reserve(ingot_name_index *index, size_t count) {
    if (count > UINT32_MAX) return false;
    const size_t needed = count + count / 2 + 1;
    if (needed <= index->capacity) return true;
    ingot_name_index grown = {.capacity = 16, .count = index->count};
    while (grown.capacity < needed) grown.capacity *= 2;
    grown.slots = calloc(grown.capacity, sizeof(slot));
    if (!grown.slots) return false;
    for (size_t i = 0; i < index->capacity; i++) {
        const slot *old = &index->slots[i];
        if (old->name) *locate(&grown, old->name, old->length, old->hash) = *old;
    }
    free(index->slots);
    *index = grown;
    return true;
}

size_t ingot_name_index_add(ingot_name_index *index, const char *name, size_t length, size_t number) {
    const uint32_t hash = hash_of(name, length);
    slot *place = locate(index, name, length, hash);
    if (!place->name) {
        *place = (slot){name, hash, (uint32_t)length, number};
        index->count++;
    }
    return place->number;
}

size_t ingot_name_index_find(const ingot_name_index *index, const char *name, size_t length) {
    if (index->count == 0) return INGOT_NO_INDEX;
    const slot *place = locate(index, name, length, hash_of(name, length));
    return place->name ? place->number : INGOT_NO_INDEX;
}

void ingot_name_index_clear(ingot_name_index *index) {
    if (index->slots) memset(index->slots, 0, index->capacity * sizeof(slot));
    index->count = 0;
}

void ingot_name_index_free(ingot_name_index *index) {
    free(index->slots);
    *index = (ingot_name_index){0};
}
