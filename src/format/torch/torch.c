#include "base/endian.h"
#include "base/path.h"
#include "format/torch/reader.h"

bool ingot_torch_has_extension(const char *path) {
    return ingot_path_has_extension(path, ".pt") || ingot_path_has_extension(path, ".pth") ||
           ingot_path_has_extension(path, ".bin") || ingot_path_has_extension(path, ".ckpt");
}

/* The older form has no checksums. */
static ingot_status verify(const ingot_input *input, ingot_error *err) {
    uint8_t signature[sizeof(uint32_t)];
    INGOT_TRY(ingot_buffer_read(input->bytes, 0, signature, sizeof signature, err));
    return ingot_load_u32(signature) == INGOT_ZIP_LOCAL_HEADER ? ingot_torch_verify_archive(input, err) : INGOT_OK;
}

const ingot_container ingot_torch = {
    .name = "pytorch",
    .extension = ".pt",
    .recognises = ingot_torch_is_legacy,
    .read = ingot_torch_read_legacy,
    .verify = verify,
};
