/* The changes that an edit makes to metadata. */
#ifndef INGOT_CONVERT_TOOLS_CHANGES_H
#define INGOT_CONVERT_TOOLS_CHANGES_H

#include <ingot/edit.h>

#include "format/container.h"

/* Makes them in the model's own metadata, refusing any that its container cannot take, and lists their keys.
 * `settings` are the `set` of ingot_edit_options. */
ingot_status ingot_changes_apply(const ingot_change *changes, size_t count, const char *const *settings,
                                 ingot_model *model, ingot_name_list *keys, ingot_notes *notes, ingot_error *err);

/* Then gives the changed keys of one file's metadata the values that they have in `edited`. Keys that the file lacks
 * are added only if it `is_first`. `*differs` is set if that made any difference. */
ingot_status ingot_changes_copy(const ingot_name_list *keys, const ingot_metadata *edited, bool is_first,
                                ingot_metadata *own, bool *differs, ingot_error *err);

#endif
