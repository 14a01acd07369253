/* What torch.save writes: a pickle of tensors that are views of storages, whose bytes lie elsewhere in the file. They
 * are members of a ZIP archive, or, in the form from before PyTorch 1.6, follow the pickle. These are only read. */
#ifndef INGOT_FORMAT_TORCH_TORCH_H
#define INGOT_FORMAT_TORCH_TORCH_H

#include "format/container.h"
#include "format/zip/zip.h"

/* It recognises only the older form. The npz reader passes on the archives that are PyTorch's. */
extern const ingot_container ingot_torch;

/* Whether a file is named as PyTorch's are by custom. */
bool ingot_torch_has_extension(const char *path);

bool ingot_torch_is_archive(const ingot_zip_directory *directory);
ingot_status ingot_torch_read_archive(const ingot_input *input, ingot_zip_directory *directory, ingot_model *model,
                                      ingot_error *err);

#endif
