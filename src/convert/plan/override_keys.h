/* --override-kv KEY=TYPE:VALUE */
#ifndef INGOT_CONVERT_PLAN_OVERRIDE_KEYS_H
#define INGOT_CONVERT_PLAN_OVERRIDE_KEYS_H

#include "format/metadata.h"

/* `overrides` is NULL or ends with NULL. */
ingot_status ingot_override_keys(ingot_metadata *metadata, const char *const *overrides, ingot_error *err);

#endif
