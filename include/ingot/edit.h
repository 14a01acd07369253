/* Changing the metadata of a GGUF or safetensors model, and nothing else in it.
 *
 * A file is written afresh, synced and renamed, so a failure or a crash at any moment leaves the old one or the new.
 * Of two edits that overlap, the later fails and changes nothing. */
#ifndef INGOT_EDIT_H
#define INGOT_EDIT_H

#include <ingot/metadata.h>
#include <ingot/report.h>
#include <ingot/run.h>

INGOT_BEGIN_DECLS

/* With neither a value nor a file, the key is deleted, and must exist (INGOT_ERR_NOT_FOUND). */
typedef struct ingot_change {
    const char *key;
    const ingot_value *value; /* A string must be UTF-8. safetensors holds nothing else. */
    /* The value is this file's UTF-8 text, without a byte-order mark, and with LF for CRLF. A key that is not a string
     * keeps its type: the file then holds a number, or a JSON array. */
    const char *file;
} ingot_change;

typedef struct ingot_edit_options {
    size_t struct_size; /* sizeof(ingot_edit_options) */
    const char *output; /* NULL to edit in place, which is the only way for a set of shards. */
    bool force;         /* Replace `output` if it exists. */
    size_t threads;     /* 0 for one per CPU. */
    ingot_progress_fn progress;
    void *progress_context;
    /* NULL, or more changes, made after the others: texts as `ingot edit --set` takes them, and then NULL. "KEY=VALUE"
     * keeps the key's type, and "KEY=TYPE:VALUE" names one. An array is JSON: "KEY=[1,2]", or "KEY=i32[]:[1,2]". */
    const char *const *set;
} ingot_edit_options;

/* Makes all the changes, in order, or none. `path` is what ingot_model_open() takes. In a set of shards they go to the
 * first, and to any other that has the key. Keys that describe the files, such as general.alignment and split.count,
 * give INGOT_ERR_UNSUPPORTED.
 *
 * A symbolic link is followed, unless it leads into a store of files named by their hash, such as a Hugging Face cache:
 * then the edited file takes the link's place.
 *
 * `options` and `report` may be NULL. The report says what was written; the caller frees it. */
INGOT_API ingot_status ingot_edit(const char *path, const ingot_change *changes, size_t count,
                                  const ingot_edit_options *options, ingot_report **report, ingot_error *err);

/* Reads "TYPE:VALUE", such as "u32:4096", "bool:true" or "str:any text". A string points into `text`. Text that is no
 * value of its type gives INGOT_ERR_INVALID_ARGUMENT, and a number that does not fit INGOT_ERR_OUT_OF_RANGE. */
INGOT_API ingot_status ingot_value_parse(const char *text, ingot_value *out, ingot_error *err);

INGOT_END_DECLS

#endif
