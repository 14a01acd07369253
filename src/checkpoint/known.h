/* Holding settings to the lists of those that we know. A setting that is in none might change the values. */
#ifndef INGOT_CHECKPOINT_KNOWN_H
#define INGOT_CHECKPOINT_KNOWN_H

#include "base/settings.h"
#include "base/words.h"

/* False for a value that turns nothing on: none at all, null, false, or an empty text, list or object. */
bool ingot_is_set(const ingot_json *value);

/* Refuses, by name, the first member that is set and is not in the list. Keys that any tool may write are known too. */
ingot_status ingot_check_known(const ingot_json *settings, const char *list, ingot_error *err);
/* The same for one member. */
ingot_status ingot_check_known_key(const ingot_json *key, const char *list, ingot_error *err);

#endif
