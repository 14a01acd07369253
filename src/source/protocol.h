/* What a kind of source implements. Each has a file here, and a case in ingot_source_for(). */
#ifndef INGOT_SOURCE_PROTOCOL_H
#define INGOT_SOURCE_PROTOCOL_H

#include "source/source.h"

/* These take whole paths, and their messages leave the path out. source.h has their contracts, but `list` gives every
 * name, in any order. */
typedef struct {
    ingot_source_kind (*find)(void *context, const char *path);
    ingot_status (*open)(void *context, const char *path, ingot_buffer **out, ingot_error *err);
    ingot_status (*list)(void *context, const char *path, ingot_name_list *out, ingot_error *err);
    ingot_status (*resolve)(void *context, const char *path, char **out, ingot_error *err);
    void (*release)(void *context); /* May be NULL. */
} ingot_protocol;

/* A source whose names are whole paths. It owns `context`, which is released even if this fails. */
ingot_status ingot_source_create(const ingot_protocol *protocol, void *context, ingot_source **out, ingot_error *err);

extern const ingot_protocol ingot_local_protocol;

#endif
