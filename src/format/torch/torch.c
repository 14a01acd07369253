#include "base/path.h"
#include "format/torch/reader.h"

bool ingot_torch_has_extension(const char *path) {
    return ingot_path_has_extension(path, ".pt") || ingot_path_has_extension(path, ".pth") ||
           ingot_path_has_extension(path, ".bin") || ingot_path_has_extension(path, ".ckpt");
}

const ingot_container ingot_torch = {
    .name = "pytorch",
    .extension = ".pt",
    .recognises = ingot_torch_is_legacy,
    .read = ingot_torch_read_legacy,
    .list_checksummed = ingot_torch_list_checksummed,
};
