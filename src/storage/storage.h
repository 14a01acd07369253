/* Inside a storage. */
#ifndef INGOT_STORAGE_STORAGE_H
#define INGOT_STORAGE_STORAGE_H

#include <ingot/storage.h>

#include "storage/buffer.h"

struct ingot_storage {
    ingot_refcount references;
    ingot_buffer *buffer; /* A write may trade it for a copy, so tensors look it up at each read. */
    ingot_dtype dtype;
    ingot_encoding encoding;
    ingot_bundle *bundle; /* Or NULL. */
};

/* ingot_storage_from_buffer(), but it takes over the caller's reference to `buffer`, even when it fails. */
ingot_status ingot_storage_adopt(ingot_buffer *buffer, ingot_dtype dtype, ingot_storage **out, ingot_error *err);

#endif
