#include "base/name_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

bool ingot_name_list_add(ingot_name_list *list, const char *name) {
    char **names = ingot_grow(list->names, &list->capacity, list->count + 1, sizeof *names);
    if (names) list->names = names;
    if (!names || !(names[list->count] = strdup(name))) return false;
    list->count++;
    return true;
}

static int compare_names(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

void ingot_name_list_sort(ingot_name_list *list) {
    if (list->count > 0) qsort(list->names, list->count, sizeof *list->names, compare_names);
}

void ingot_name_list_free(ingot_name_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->names[i]);
    free(list->names);
    *list = (ingot_name_list){0};
}
