/* From one file to the set that it belongs to. */
#include "open/sets.h"

#include "storage/buffer.h"

/* A set that is being replaced is never mixed on disk, but a reader may have opened its files at different times. */
static ingot_status check_unreplaced(const ingot_model *set, ingot_error *err) {
    for (const ingot_input *input = set->inputs; input; input = input->next)
        INGOT_TRY(ingot_in_file(input->path, ingot_buffer_check_unreplaced(input->bytes, err), err));
    return INGOT_OK;
}

ingot_status ingot_open_weights(const ingot_model *like, const char *path, ingot_model **out, ingot_error *err) {
    bool is_index = false;
    INGOT_TRY(ingot_start_model(like, out, err));
    ingot_model *file = *out, *set;
    INGOT_TRY(ingot_open_file(path, file, &is_index, err));
    const bool is_shard = ingot_is_numbered_shard(path, file), is_gguf_part = ingot_is_gguf_part(file);
    if (!is_index && !is_shard && !is_gguf_part && !ingot_is_slice(path, file)) return INGOT_OK;
    INGOT_TRY(ingot_start_model(like, &set, err));
    *out = set;
    const ingot_status status = is_index       ? ingot_open_index(path, set, err)
                                : is_shard     ? ingot_open_numbered_shards(path, file, set, err)
                                : is_gguf_part ? ingot_open_gguf_set(path, file, set, err)
                                               : ingot_open_slices(path, set, err);
    ingot_model_close(file);
    INGOT_TRY(status);
    if (is_index || is_shard) INGOT_TRY(ingot_folder_of(like->source, path, &set->folder, err));
    return check_unreplaced(set, err);
}
