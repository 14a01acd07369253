/* What the device tests share. A program includes it once. */
#ifndef INGOT_TESTS_DEVICES_SHARED_H
#define INGOT_TESTS_DEVICES_SHARED_H

#include <ingot/ingot.h>

#include "support/test.h"

/* Lavapipe loses 48 bytes, once. LeakSanitizer asks for this name. NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) { return "leak:libvulkan_lvp"; }

/* Uploads, copies, decodes and downloads. It holds nothing afterwards, and checks the values if it succeeds. */
static inline ingot_status round_trip(ingot_device device, ingot_error *err) {
    static const uint16_t halves[] = {0x3C00, 0xC000, 0x0001};
    const ingot_dtype dtypes[] = {INGOT_DTYPE_F16, INGOT_DTYPE_F16, INGOT_DTYPE_F32};
    ingot_buffer *buffer;
    ingot_tensor *tensor;
    assert_int_equal(ingot_buffer_wrap(halves, sizeof halves, NULL, NULL, &buffer, NULL), INGOT_OK);
    assert_int_equal(ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F16, (uint64_t[]){3}, 1, &tensor, NULL), INGOT_OK);
    ingot_buffer_release(buffer);
    ingot_status status = INGOT_OK;
    for (size_t step = 0; step < 3 && status == INGOT_OK; step++) {
        ingot_tensor *next;
        status = ingot_tensor_copy(tensor, dtypes[step], device, &next, err);
        ingot_tensor_release(tensor);
        tensor = next;
    }
    float got[3];
    if (status == INGOT_OK) status = ingot_tensor_read(tensor, 0, 3, INGOT_DTYPE_F32, got, err);
    if (status == INGOT_OK) assert_memory_equal(got, ((float[]){1, -2, 0x1p-24F}), sizeof got);
    ingot_tensor_release(tensor);
    return status;
}

#endif
