/* What the two forms of PyTorch file share. */
#ifndef INGOT_FORMAT_TORCH_READER_H
#define INGOT_FORMAT_TORCH_READER_H

#include "format/torch/pickle.h"
#include "format/torch/torch.h"

typedef struct {
    uint64_t offset, size;  /* In the file, in bytes. */
    ingot_buffer *unpacked; /* NULL, or its bytes, if the file has them compressed. Owned. */
    size_t width;           /* Of an element. Only the older form needs it. */
    bool is_used;           /* By a tensor that is listed. */
} ingot_torch_storage;

/* Start from zero, but for the first two. */
typedef struct {
    const ingot_input *input;
    ingot_model *model;
    ingot_pickle pickle;
    ingot_name_index keys; /* Of the storages. */
    ingot_torch_storage *storages;
    size_t capacity;
    bool is_big_endian;
} ingot_torch_reader;

/* How a pickle refers to a storage. */
typedef struct {
    const ingot_pickled *key; /* Text. */
    const char *type;         /* As torch names the dtype. */
    size_t width;             /* Of an element, in bytes. */
    uint64_t size;            /* Of all that the file holds, in bytes. */
    uint64_t start, length;   /* The bytes that are meant, which are fewer only in the oldest files. */
} ingot_torch_reference;

/* ---- storage.c */

/* The bytes of one of torch's elements, and ingot's dtype for it. False if there is none. */
bool ingot_torch_type(const char *type, size_t *width, ingot_dtype *dtype);
ingot_status ingot_torch_read_reference(const ingot_pickled *persistent, ingot_torch_reference *out, ingot_error *err);
/* The storage with this key, which must outlive the reader. It is added, as zeros, if there is none. NULL if memory
 * runs out. It lasts until the next call. */
ingot_torch_storage *ingot_torch_add_storage(ingot_torch_reader *reader, const char *key, size_t length);
ingot_torch_storage *ingot_torch_find_storage(const ingot_torch_reader *reader,
                                              const ingot_pickled *key); /* Or NULL. */
void ingot_torch_reader_free(ingot_torch_reader *reader);

/* ---- tensor.c */

/* The arguments of a call that rebuilds a plain tensor, from inside any parameter or subclass. Otherwise NULL. */
const ingot_pickled *ingot_torch_tensor_arguments(const ingot_pickled *value);
/* Adds the tensor that such arguments describe to the model. Errors name it. */
ingot_status ingot_torch_add_tensor(ingot_torch_reader *reader, const char *name, size_t length,
                                    const ingot_pickled *arguments, ingot_error *err);

/* ---- names.c */

/* Fills the model, once the pickle is parsed and the storages are placed. */
ingot_status ingot_torch_list_tensors(ingot_torch_reader *reader, ingot_error *err);

/* ---- legacy.c and archive.c */

bool ingot_torch_is_legacy(const uint8_t *head, uint64_t size);
ingot_status ingot_torch_read_legacy(const ingot_input *input, ingot_model *model, ingot_error *err);
ingot_status ingot_torch_list_checksummed(const ingot_input *input, ingot_model *model, ingot_error *err);

#endif
