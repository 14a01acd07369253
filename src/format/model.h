/* A model, as the readers fill it. */
#ifndef INGOT_FORMAT_MODEL_H
#define INGOT_FORMAT_MODEL_H

#include <stdatomic.h>

#include <ingot/model.h>

#include "base/arena.h"
#include "base/notes.h"
#include "format/metadata.h"
#include "layout/shape.h"
#include "os/file.h"
#include "source/source.h"

/* Far above any real model, and low enough that a table of them is no burden. */
enum { INGOT_MAX_TENSORS = 1 << 22 };

/* The note of a model that `has_adapter`. A conversion that merges the adapter withdraws it. */
#define INGOT_UNMERGED_ADAPTER_WARNING                                                                                 \
    "these are the base model's weights, without the adapter beside them, which transformers applies; 'ingot convert " \
    "--lora' with this folder merges it"

#define INGOT_CONFIG_FILE "config.json"

/* A file that the model reads. */
typedef struct ingot_input {
    char *path;
    ingot_buffer *bytes;
    ingot_os_identity identity; /* Zero unless it is a file of this machine. */
    struct ingot_input *next;
} ingot_input;

typedef struct {
    ingot_tensor_info info;
    const char *file;               /* For messages: the path of the input that holds it, or NULL. */
    _Atomic(ingot_tensor *) tensor; /* NULL until ingot_entry_tensor() has made it, and if the type is unknown. */
    ingot_buffer *source;           /* What it is made from: row-major values at `offset`. Borrowed from an input. */
    uint64_t offset;
} ingot_entry;

/* How the quantization settings that came with a model stand to the tensors that it lists. */
typedef enum {
    INGOT_QUANTIZATION_AS_STORED,      /* There are none, or they are still true. */
    INGOT_QUANTIZATION_IS_GONE,        /* The weights were decoded, or were plain floats all along. */
    INGOT_QUANTIZATION_CHANGES_FLOATS, /* The weights are plain floats, but mean something else without them. */
    INGOT_QUANTIZATION_IS_UNKNOWN,     /* It lists codes and scales, and nothing says what they mean. */
} ingot_quantization_state;

struct ingot_model {
    const struct ingot_container *container; /* NULL if it was made in memory. */
    char *path;                              /* As the caller gave it. */
    ingot_source *source;                    /* What its files are opened through, by their whole paths. */
    ingot_source *folder;                    /* Set if it was opened as a model folder, or by an index. */
    const char *weights_name; /* With `folder`: the safetensors file that the folder's own loader looks for. Static. */
    bool has_adapter;         /* With `folder`: a PEFT adapter lies beside these weights, and is not part of them. */
    bool is_raw;              /* Readers list all that the files hold, as it is stored. */
    ingot_quantization_state quantization;
    /* If `folder` is part of a larger one: that one, and the path from there. `companions` is NULL, or its other
     * subfolders that go with this model into an output, and then NULL. */
    ingot_source *outer;
    const char *place, *const *companions;
    /* A diffusers pipeline owns a list of models, and has their tensors under their places' names. */
    ingot_model *components, *next_component;
    const ingot_model *stands_for; /* NULL, or if its values are only markers, the model with the real ones. */

    ingot_input *inputs;
    const char *npy_dtype; /* The option of that name, while its file is being read. */
    ingot_metadata metadata;
    ingot_entry *entries;
    size_t count, capacity;
    ingot_name_index index;
    ingot_arena descriptions; /* The entries' names, and whatever else their infos point to that no tensor owns. */
    ingot_notes notes;
    ingot_notes objections; /* What other readers of the files would refuse. Only a check reports these. */
    /* What else its container needs in order to write it again, such as a graph. */
    void *remainder;
    void (*free_remainder)(void *remainder);
};

/* An empty model, whose files will come from `source`. */
ingot_status ingot_model_create_from(const ingot_source *source, ingot_model **out, ingot_error *err);
/* Opens a file for the model, which then owns it. Errors name the file. */
ingot_status ingot_model_open_input(ingot_model *model, const char *path, const ingot_input **out, ingot_error *err);
/* Whether `path` leads to one of the model's files, under any name. */
bool ingot_model_reads(const ingot_model *model, const char *path);

/* Makes room for `count` tensors in all. */
ingot_status ingot_model_reserve(ingot_model *model, uint64_t count, ingot_error *err);

/* Adds a tensor and takes over the caller's reference to it, even on failure. `name` need not be terminated. A repeated
 * name, or one that holds NUL, gives INGOT_ERR_BAD_FILE; the message names the tensor. */
ingot_status ingot_model_adopt(ingot_model *model, const char *name, size_t length, ingot_tensor *tensor,
                               const char *file, ingot_error *err);
/* Lists the row-major values at `offset` of an input. They become a tensor only on first use, so that opening a file
 * of very many costs little more than parsing its header. The shape and size are those that ingot_stored_size() passed.
 */
ingot_status ingot_model_add_stored(ingot_model *model, const ingot_tensor_info *info, size_t name_length,
                                    const ingot_input *input, uint64_t offset, ingot_error *err);
/* Must follow a run of those, to make their names known and to refuse a repeated one. Together they index faster. */
ingot_status ingot_model_index_names(ingot_model *model, ingot_error *err);
/* Lists a tensor whose type is unknown. `type` is how the file names it. */
ingot_status ingot_model_add_unknown(ingot_model *model, const char *name, size_t length, const char *type,
                                     const uint64_t *shape, size_t rank, const char *file, ingot_error *err);
/* Moves the tensors, files and notes of `part` to the end of `model`. The caller still closes `part`. */
ingot_status ingot_model_absorb(ingot_model *model, ingot_model *part, ingot_error *err);

const ingot_entry *ingot_model_entry(const ingot_model *model, const char *name); /* NULL if it is absent. */

/* Whether any tensor's name is among the words (base/words.h). */
bool ingot_model_has_any(const ingot_model *model, const char *words);

/* Passes `status` through, and adds the entry's file and name, if it has them, to a failure. */
ingot_status ingot_in_entry(const ingot_entry *entry, ingot_status status, ingot_error *err);
/* Fails, with the place, if the entry's type is unknown. */
ingot_status ingot_entry_check_known(const ingot_entry *entry, ingot_error *err);
/* Checks that, and lends the tensor for as long as the model lasts. Threads may call it at once. */
ingot_status ingot_entry_tensor(const ingot_entry *entry, ingot_tensor **out, ingot_error *err);

/* The stored size of a shape that a file gives. Fails if it overflows, or if rows are not whole quantized blocks. */
ingot_status ingot_stored_size(ingot_dtype dtype, const uint64_t *shape, size_t rank, uint64_t *bytes,
                               ingot_error *err);

static inline uint64_t ingot_info_elements(const ingot_tensor_info *info) {
    return ingot_shape_product(info->shape, info->rank);
}

static inline uint64_t ingot_info_columns(const ingot_tensor_info *info) {
    return info->rank > 0 ? info->shape[info->rank - 1] : 1;
}

#endif
