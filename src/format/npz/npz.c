#include "format/npz/npz.h"

#include "base/endian.h"
#include "format/npy/npy.h"
#include "format/zip/zip.h"

/* An archive with no members starts with its end. */
static bool recognises(const uint8_t *head, uint64_t size) {
    (void)size;
    return ingot_load_u32(head) == INGOT_ZIP_LOCAL_HEADER || ingot_load_u32(head) == INGOT_ZIP_END;
}

const ingot_container ingot_npz = {
    .name = "npz",
    .extension = ".npz",
    .recognises = recognises,
    .read = ingot_npz_read,
    .holds = ingot_npy_holds,
    .lay_out = ingot_npz_lay_out,
    .finish = ingot_npz_finish,
};
