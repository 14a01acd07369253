#include "tensor/expectation.h"

#include <stdlib.h>

#include "tensor/footprint.h"

/* What memory cannot hold of it goes to a temporary file. */
#define MOST_EXPECTED_BYTES (UINT64_C(2) << 30)

static void count_remote(void *bytes, ingot_stretch stretch) {
    if (stretch.source->advice->is_remote) *(uint64_t *)bytes += stretch.length;
}

static void tell_remote(void *notice, ingot_stretch stretch) {
    const ingot_buffer_source *source = stretch.source;
    if (source->advice->is_remote)
        source->advice->advise(source->context, stretch.offset, stretch.length, *(const ingot_read_notice *)notice);
}

static void tell(const ingot_tensor *tensor, ingot_read_notice notice) {
    ingot_footprint_of_range(tensor, 0, ingot_tensor_elements(tensor), tell_remote, &notice);
}

void ingot_expect(ingot_expectation *e, const ingot_tensor *tensor) {
    uint64_t bytes = 0;
    if (tensor) ingot_footprint_of_range(tensor, 0, ingot_tensor_elements(tensor), count_remote, &bytes);
    if (bytes == 0 || bytes > MOST_EXPECTED_BYTES - e->bytes) return;
    ingot_tensor **tensors = ingot_grow(e->tensors, &e->capacity, e->count + 1, sizeof(ingot_tensor *));
    if (!tensors) return;
    e->tensors = tensors;
    e->bytes += bytes;
    tensors[e->count++] = ingot_tensor_retain((ingot_tensor *)tensor);
    tell(tensor, INGOT_WILL_READ);
}

void ingot_expectation_end(ingot_expectation *e) {
    for (size_t i = 0; i < e->count; i++) {
        tell(e->tensors[i], INGOT_HAS_READ);
        ingot_tensor_release(e->tensors[i]);
    }
    free(e->tensors);
    *e = (ingot_expectation){0};
}
