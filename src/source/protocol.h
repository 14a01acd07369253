/* What a kind of source implements. Each has a file here or below, and a case in ingot_source_for(). */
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

/* For an hf:// address. `*caveat` is left alone, or set to text that the caller frees even on failure. */
ingot_status ingot_hub_source(const char *address, ingot_source **out, char **caveat, ingot_error *err);
ingot_status ingot_hub_pin(const char *address, char **out, ingot_error *err);
/* `entry` is the path that the source gives to `url`. */
ingot_status ingot_web_source(const char *url, const char *entry, ingot_source **out, ingot_error *err);

#endif
