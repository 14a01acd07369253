/* A source is where files come from: a folder, or the whole of some protocol. Its files go by names that are relative
 * to it, with "/" between folders. Errors name the file as its user would. Threads may share a source. */
#ifndef INGOT_SOURCE_SOURCE_H
#define INGOT_SOURCE_SOURCE_H

#include <ingot/buffer.h>

#include "base/error.h"
#include "base/name_list.h"

typedef struct ingot_source ingot_source;

typedef enum { INGOT_SOURCE_ABSENT, INGOT_SOURCE_FILE, INGOT_SOURCE_FOLDER } ingot_source_kind;

/* The source that serves `path` and the paths beside it, under names that are those whole paths. */
ingot_status ingot_source_for(const char *path, ingot_source **out, ingot_error *err);
/* For a source that ingot_source_for() made: the name that it knows `path` by, which is the one to open and to show.
 * That of a URL has no password or query. */
const char *ingot_source_entry(const ingot_source *source, const char *path);
/* For such a source: NULL, or why its files may not be those that the user means. */
const char *ingot_source_caveat(const ingot_source *source);
/* That of this machine's files, under their paths. It is never freed. */
ingot_source *ingot_local_files(void);
/* One of a source's folders, as a source. */
ingot_status ingot_source_below(const ingot_source *source, const char *folder, ingot_source **out, ingot_error *err);

/* A source whose one file is `buffer`, which it retains, under the whole path `name`. */
ingot_status ingot_source_of_buffer(ingot_buffer *buffer, const char *name, ingot_source **out, ingot_error *err);
/* From now on, the file or folder `name`, which is static, is the one in `from`, or is absent if that is NULL. This is
 * for a folder's source that has just been made, and is not shared yet. */
ingot_status ingot_source_redirect(ingot_source *source, const char *name, const ingot_source *from, ingot_error *err);

ingot_source *ingot_source_retain(const ingot_source *source); /* Returns `source`. Both take NULL. */
void ingot_source_release(ingot_source *source);

/* What cannot be examined, such as a broken link, counts as a file, so that opening it gives the cause. */
ingot_source_kind ingot_source_find(const ingot_source *source, const char *name);
static inline bool ingot_source_has(const ingot_source *source, const char *name) {
    return ingot_source_find(source, name) != INGOT_SOURCE_ABSENT;
}

/* A missing file is INGOT_ERR_NOT_FOUND. */
ingot_status ingot_source_open(const ingot_source *source, const char *name, ingot_buffer **out, ingot_error *err);
/* The names in a folder, which is "" for the source itself: in byte order, and without hidden ones. */
ingot_status ingot_source_list(const ingot_source *source, const char *folder, ingot_name_list *out, ingot_error *err);

/* The path of a folder's source as it was given. */
const char *ingot_source_place(const ingot_source *source);
/* The same made absolute, so that its last steps name it. The caller frees `*out`. */
ingot_status ingot_source_resolve(const ingot_source *source, char **out, ingot_error *err);
/* Passes `status` through, and adds the path of a source's file to a failure. */
ingot_status ingot_in_source(const ingot_source *source, const char *name, ingot_status status, ingot_error *err);

#endif
