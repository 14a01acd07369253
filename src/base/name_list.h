/* A growing list of names, which it owns. Start from zero. */
#ifndef INGOT_BASE_NAME_LIST_H
#define INGOT_BASE_NAME_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char **names;
    size_t count, capacity;
} ingot_name_list;

/* Adds a copy. False if memory runs out. */
bool ingot_name_list_add(ingot_name_list *list, const char *name);
void ingot_name_list_sort(ingot_name_list *list); /* In byte order. */
void ingot_name_list_free(ingot_name_list *list); /* Leaves it empty. */

#endif
