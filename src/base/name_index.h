/* A hash table from names to numbers. It borrows the names, which may hold NUL. Start from zero. */
#ifndef INGOT_BASE_NAME_INDEX_H
#define INGOT_BASE_NAME_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INGOT_NO_INDEX SIZE_MAX

typedef struct {
    struct ingot_name_slot *slots;
    struct ingot_name_item *items;
    size_t capacity, count;
} ingot_name_index;

/* Makes room for `count` names in all. False if memory runs out. */
bool ingot_name_index_reserve(ingot_name_index *index, size_t count);

/* Needs room. Returns the number that the name now has, which is its old one if it was there already. */
size_t ingot_name_index_add(ingot_name_index *index, const char *name, size_t length, size_t number);

/* Needs room. Starts to fetch the memory that adding the name will touch. */
void ingot_name_index_prefetch(const ingot_name_index *index, const char *name, size_t length);

/* INGOT_NO_INDEX if the name is absent. */
size_t ingot_name_index_find(const ingot_name_index *index, const char *name, size_t length);

/* Forgets the names and keeps the room. */
void ingot_name_index_clear(ingot_name_index *index);
void ingot_name_index_free(ingot_name_index *index);

#endif
