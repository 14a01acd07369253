/* A model is metadata and named tensors: opened from files, or put together in memory.
 *
 * Several threads may read one model at once. Changing it needs sole use. */
#ifndef INGOT_MODEL_H
#define INGOT_MODEL_H

#include <ingot/metadata.h>
#include <ingot/notes.h>
#include <ingot/tensor.h>

INGOT_BEGIN_DECLS

typedef struct ingot_model ingot_model;

/* A tensor as a model or a plan lists it. Made only by the library, which may add fields at the end. */
typedef struct ingot_tensor_info {
    const char *name;
    ingot_dtype dtype;
    size_t rank;
    const uint64_t *shape; /* Outermost first. */
    uint64_t bytes;        /* As stored. */
    /* NULL, or how the file names a type that ingot does not know. Then `dtype` and `bytes` mean nothing. */
    const char *unknown_type;
    /* NULL, or the quantized checkpoint scheme that it is stored in. Then `dtype` is that of its decoded values. */
    const char *scheme;
} ingot_tensor_info;

typedef struct ingot_open_options {
    size_t struct_size; /* sizeof(ingot_open_options) */
    /* List what is stored: a quantized checkpoint's components, not the tensors that they encode; all of a PyTorch
     * training checkpoint, not just its weights; and one of Meta's slices alone. */
    bool raw;
    /* NumPy saves BF16 and FP8 as raw bytes of no type, which are read only if this names one, such as "BF16". For an
     * npz that has both widths, name two: "BF16,F8_E4M3". A lone npy of integers of that width is read so too. */
    const char *npy_dtype;
} ingot_open_options;

/* Opens a file, which is recognised by its content, or a shard, a shard index, a model folder or an address (see
 * hub.h). Any part of a set opens the whole set. Headers are read and checked; weights are read only when asked for.
 * `options` may be NULL. */
INGOT_API ingot_status ingot_model_open(const char *path, const ingot_open_options *options, ingot_model **out,
                                        ingot_error *err);

/* Opens the content of one file from a buffer, which it retains: memory, a range of an archive, or a callback. Tensors
 * are views of the buffer. `name` stands for the file's path in messages, and names the tensor of an npy file; it and
 * `options` may be NULL. No other file is read, so a shard, or ONNX with external data, gives INGOT_ERR_NOT_FOUND. */
INGOT_API ingot_status ingot_model_open_buffer(ingot_buffer *buffer, const char *name,
                                               const ingot_open_options *options, ingot_model **out, ingot_error *err);

/* Makes an empty model, to add to and save. The caller closes `*out`. */
INGOT_API ingot_status ingot_model_create(ingot_model **out, ingot_error *err);

/* Frees a model. Tensors that the caller holds stay valid. Takes NULL. */
INGOT_API void ingot_model_close(ingot_model *model);

/* The container, such as "gguf" or "safetensors". NULL for a model made in memory, or seen under other names. */
INGOT_API const char *ingot_model_format(const ingot_model *model);

/* The model's keys and values, which it owns. Changing them changes no file. */
INGOT_API ingot_metadata *ingot_model_metadata(ingot_model *model);

/* What opening the model had to say, such as of things that it left out. The model owns the list. */
INGOT_API const ingot_notes *ingot_model_notes(const ingot_model *model);

/* How many tensors the model lists, those of unknown type included. */
INGOT_API size_t ingot_model_tensor_count(const ingot_model *model);

/* A tensor's name, type and shape, in the file's order. It lasts until the model is changed or closed. NULL past the
 * end. */
INGOT_API const ingot_tensor_info *ingot_model_tensor_info(const ingot_model *model, size_t index);

/* Where a tensor is stored, for a runtime that maps or reads weights itself. Returns the path of the file that has the
 * tensor's `bytes`, row-major and little-endian, and unless `offset` is NULL sets it to where they start. The path
 * lasts as long as the model, and is an address if the file is not on this machine. NULL past the end, and for a tensor
 * that is not stored so: one that is compressed, big-endian, transposed, of unknown type, decoded from a quantized
 * checkpoint's components, or added in memory. */
INGOT_API const char *ingot_model_tensor_location(const ingot_model *model, size_t index, uint64_t *offset);

/* Returns whether the model has a tensor of this name, and unless `index` is NULL gives its place in the list. */
INGOT_API bool ingot_model_find(const ingot_model *model, const char *name, size_t *index);

/* The tensor at `index`, of which the caller owns one reference. No weights are read. Fails with
 * INGOT_ERR_INDEX_OUT_OF_BOUNDS, or INGOT_ERR_UNSUPPORTED_DTYPE if its type is unknown. */
INGOT_API ingot_status ingot_model_tensor(const ingot_model *model, size_t index, ingot_tensor **out, ingot_error *err);

/* The tensor of this name, of which the caller owns one reference. No weights are read. Fails with INGOT_ERR_NOT_FOUND,
 * or INGOT_ERR_UNSUPPORTED_DTYPE if its type is unknown. */
INGOT_API ingot_status ingot_model_get(const ingot_model *model, const char *name, ingot_tensor **out,
                                       ingot_error *err);

/* Adds a tensor at the end, and retains it. A name that is taken gives INGOT_ERR_EXISTS. */
INGOT_API ingot_status ingot_model_add(ingot_model *model, const char *name, ingot_tensor *tensor, ingot_error *err);

INGOT_END_DECLS

#endif
