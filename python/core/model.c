/* Opening and listing models. */
#include "core.h"

/* (name, dtype, shape, bytes, unknown type, scheme) */
PyObject *core_tensor_info(const ingot_tensor_info *info) {
    if (!info) Py_RETURN_NONE;
    return Py_BuildValue("(NiNKNN)", core_text(info->name), (int)info->dtype, core_counts(info->shape, info->rank),
                         (unsigned long long)info->bytes, core_text(info->unknown_type), core_text(info->scheme));
}

/* (severity, tensor, message) */
static PyObject *note_at(const void *notes, size_t index) {
    const ingot_note *note = ingot_notes_at(notes, index);
    return Py_BuildValue("(iNN)", (int)note->severity, core_text(note->tensor), core_text(note->message));
}

PyObject *core_notes(const ingot_notes *notes) { return core_list_of(notes, ingot_notes_count(notes), note_at); }

/* From the buffer, unless that is None. */
CORE_FUNCTION(model_open) {
    const char *path, *npy_dtype;
    int raw;
    ingot_buffer *buffer;
    CORE_PARSE("ypzO&", &path, &raw, &npy_dtype, core_as_buffer_or_null, &buffer);
    const ingot_open_options options = {sizeof options, .raw = raw, .npy_dtype = npy_dtype};
    core_long_call call;
    ingot_model *made;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status,
                     buffer ? ingot_model_open_buffer(buffer, path, &options, &made, &error)
                            : ingot_model_open(path, &options, &made, &error));
    return core_model_result(status, &made, &error);
}

static void drop_view_and_origin(PyObject *capsule) {
    ingot_model_close(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
    Py_DECREF((PyObject *)PyCapsule_GetContext(capsule));
}

/* Under transformers' names or llama.cpp's: a view that keeps the model alive, or the model itself if it has no names
 * to change. */
CORE_FUNCTION(model_with_names) {
    ingot_model *model, *made;
    int is_hf;
    CORE_PARSE("O&p", core_as_model, &model, &is_hf);
    PyObject *origin = PyTuple_GetItem(arguments, 0);
    core_long_call call;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status,
                     (is_hf ? ingot_model_with_hf_names : ingot_model_with_llama_names)(model, &made, &error));
    if (status == INGOT_OK && !made) return Py_NewRef(origin);
    PyObject *view = core_model_result(status, &made, &error);
    if (!view) return NULL;
    PyCapsule_SetContext(view, Py_NewRef(origin));
    PyCapsule_SetDestructor(view, drop_view_and_origin);
    return view;
}

CORE_FUNCTION(model_create) {
    CORE_PARSE("");
    ingot_model *made;
    ingot_error error;
    return core_model_result(ingot_model_create(&made, &error), &made, &error);
}

CORE_FUNCTION(model_add) {
    ingot_model *model;
    const char *name;
    ingot_tensor *tensor;
    CORE_PARSE("O&yO&", core_as_model, &model, &name, core_as_tensor, &tensor);
    ingot_error error;
    return core_none_or_fail(ingot_model_add(model, name, tensor, &error), &error);
}

/* (format, tensor count, notes) */
CORE_FUNCTION(model_facts) {
    ingot_model *model;
    CORE_PARSE("O&", core_as_model, &model);
    return Py_BuildValue("(NnN)", core_text(ingot_model_format(model)), (Py_ssize_t)ingot_model_tensor_count(model),
                         core_notes(ingot_model_notes(model)));
}

static PyObject *name_at(const void *model, size_t index) {
    return core_text(ingot_model_tensor_info(model, index)->name);
}

CORE_FUNCTION(model_names) {
    ingot_model *model;
    CORE_PARSE("O&", core_as_model, &model);
    return core_list_of(model, ingot_model_tensor_count(model), name_at);
}

CORE_FUNCTION(model_info) {
    ingot_model *model;
    size_t index;
    CORE_PARSE("O&O&", core_as_model, &model, core_as_count, &index);
    return core_tensor_info(ingot_model_tensor_info(model, index));
}

/* (path, offset), or None. */
CORE_FUNCTION(model_tensor_location) {
    ingot_model *model;
    size_t index;
    CORE_PARSE("O&O&", core_as_model, &model, core_as_count, &index);
    uint64_t offset;
    const char *path = ingot_model_tensor_location(model, index, &offset);
    if (!path) Py_RETURN_NONE;
    return Py_BuildValue("(yK)", path, (unsigned long long)offset);
}

CORE_FUNCTION(model_tensor) {
    ingot_model *model;
    size_t index;
    CORE_PARSE("O&O&", core_as_model, &model, core_as_count, &index);
    ingot_tensor *made;
    ingot_error error;
    return core_tensor_result(ingot_model_tensor(model, index, &made, &error), &made, &error);
}

PyMethodDef core_model_methods[] = {CORE_METHOD(model_open),       CORE_METHOD(model_create),
                                    CORE_METHOD(model_add),        CORE_METHOD(model_facts),
                                    CORE_METHOD(model_names),      CORE_METHOD(model_info),
                                    CORE_METHOD(model_tensor),     CORE_METHOD(model_tensor_location),
                                    CORE_METHOD(model_with_names), {0}};
