#include "format/container.h"

#include "base/checked.h"
#include "base/path.h"
#include "base/text.h"
#include "format/gguf/gguf.h"
#include "format/npy/npy.h"
#include "format/npz/npz.h"
#include "format/onnx/onnx.h"
#include "format/safetensors/safetensors.h"
#include "format/torch/torch.h"

/* Those with a magic number come first: the others are recognised by what their first bytes look like. */
static const ingot_container *const containers[] = {
    &ingot_torch, &ingot_gguf, &ingot_npy, &ingot_npz, &ingot_safetensors, &ingot_onnx,
};

const ingot_container *ingot_container_for_content(const uint8_t *head, uint64_t size) {
    for (size_t i = 0; i < INGOT_COUNT_OF(containers); i++) {
        if (containers[i]->recognises(head, size)) return containers[i];
    }
    return NULL;
}

const ingot_container *ingot_container_for_extension(const char *path) {
    for (size_t i = 0; i < INGOT_COUNT_OF(containers); i++) {
        if (containers[i]->lay_out && ingot_path_has_extension(path, containers[i]->extension)) return containers[i];
    }
    return NULL;
}

void ingot_container_list_extensions(char *text, size_t size) {
    text[0] = '\0';
    for (size_t i = 0; i < INGOT_COUNT_OF(containers); i++) {
        if (!containers[i]->lay_out) continue;
        const char *separator = !*text ? "" : i + 1 < INGOT_COUNT_OF(containers) ? ", " : " or ";
        ingot_append_text(text, size, "%s%s", separator, containers[i]->extension);
    }
}
