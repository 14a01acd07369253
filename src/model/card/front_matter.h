/* The YAML between the "---" lines that open a model card. Only texts and lists of texts at its top level are read;
 * the rest is followed just far enough to know where it ends. */
#ifndef INGOT_MODEL_CARD_FRONT_MATTER_H
#define INGOT_MODEL_CARD_FRONT_MATTER_H

#include "base/error.h"
#include "base/name_list.h"

enum { INGOT_FRONT_MATTER_MAX_DEPTH = 64 };

typedef struct {
    const char *key;
    ingot_name_list texts; /* Empty if the key is absent or null. */
    bool is_other;         /* It holds something else, such as a map or an alias, and `texts` means nothing. */
} ingot_card_field;

/* Fills the fields, whose lists the caller frees whatever the result. `card` is cut short where the YAML ends. Fails
 * with INGOT_ERR_BAD_FILE, giving the cause alone, if it is not a map that can be followed. */
ingot_status ingot_read_front_matter(char *card, ingot_card_field *fields, size_t count, ingot_error *err);

#endif
