/* Conversions. Options come as a dict that is named like the library's struct. */
#include "core.h"

typedef enum { TEXT, TEXTS, FLAG, COUNT, CHOICE } field_kind;

typedef struct {
    const char *name;
    size_t offset;
    field_kind kind;
} field;

#define CONVERT(name, kind) \
    { #name, offsetof(ingot_convert_options, name), kind }
static const field convert_fields[] = {CONVERT(type, TEXT),          CONVERT(preset, TEXT),
                                       CONVERT(scheme, TEXT),        CONVERT(imatrix, TEXT),
                                       CONVERT(tensor_types, TEXTS), CONVERT(include, TEXTS),
                                       CONVERT(exclude, TEXTS),      CONVERT(rename, TEXTS),
                                       CONVERT(names, CHOICE),       CONVERT(pre_tokenizer, TEXT),
                                       CONVERT(effort, CHOICE),      CONVERT(raw, FLAG),
                                       CONVERT(strict, FLAG),        CONVERT(saturate, FLAG),
                                       CONVERT(force, FLAG),         CONVERT(split_max_size, COUNT),
                                       CONVERT(parts, COUNT),        CONVERT(part, COUNT),
                                       CONVERT(threads, COUNT),      CONVERT(mmproj, TEXT),
                                       CONVERT(lora, TEXTS),         CONVERT(base, TEXT),
                                       CONVERT(calibration, TEXT),   CONVERT(size, TEXT),
                                       CONVERT(bits, TEXT),          CONVERT(like, TEXT),
                                       CONVERT(auto_imatrix, FLAG),  {0}};

#define QUANTIZE(name, kind) \
    { #name, offsetof(ingot_quantize_options, name), kind }
static const field quantize_fields[] = {QUANTIZE(preset, TEXT),
                                        QUANTIZE(imatrix, TEXT),
                                        QUANTIZE(include_weights, TEXTS),
                                        QUANTIZE(exclude_weights, TEXTS),
                                        QUANTIZE(allow_missing_importance, FLAG),
                                        QUANTIZE(token_embedding_type, TEXT),
                                        QUANTIZE(output_tensor_type, TEXT),
                                        QUANTIZE(tensor_types, TEXTS),
                                        QUANTIZE(pure, FLAG),
                                        QUANTIZE(leave_output_tensor, FLAG),
                                        QUANTIZE(allow_requantize, FLAG),
                                        QUANTIZE(prune_layers, TEXTS),
                                        QUANTIZE(override_kv, TEXTS),
                                        QUANTIZE(keep_split, FLAG),
                                        QUANTIZE(effort, CHOICE),
                                        QUANTIZE(threads, COUNT),
                                        {0}};

/* From a tuple of bytes. The list of pointers lives in an object that `kept` holds. */
static bool read_texts(PyObject *tuple, PyObject *kept, const char ***out) {
    const Py_ssize_t count = PyTuple_Size(tuple);
    PyObject *room = count < 0 ? NULL : PyByteArray_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)sizeof **out);
    bool done = room && PyList_Append(kept, room) == 0;
    if (done) {
        *out = (void *)PyByteArray_AsString(room);
        (*out)[count] = NULL;
    }
    for (Py_ssize_t i = 0; done && i < count; i++) done = PyArg_Parse(PyTuple_GetItem(tuple, i), "y", &(*out)[i]);
    Py_XDECREF(room);
    return done;
}

static bool read_field(PyObject *value, field_kind kind, void *place, PyObject *kept) {
    switch (kind) {
    case TEXT: return PyArg_Parse(value, "y", place);
    case TEXTS: return read_texts(value, kept, place);
    case FLAG: *(bool *)place = PyObject_IsTrue(value) > 0; return !PyErr_Occurred();
    case COUNT: return core_as_count(value, place);
    case CHOICE: return PyArg_Parse(value, "i", place);
    }
    return false;
}

/* Returns what the struct borrows from, or NULL. A field that is absent or None stays zero. */
static PyObject *read_options(PyObject *given, const field *fields, void *options) {
    PyObject *kept = PyDict_Values(given);
    for (const field *f = fields; kept && f->name; f++) {
        PyObject *value = PyDict_GetItemString(given, f->name);
        if (!value || value == Py_None || read_field(value, f->kind, (char *)options + f->offset, kept)) continue;
        core_adopt_exception();
        Py_CLEAR(kept);
    }
    return kept;
}

static PyObject *tensor_at(const void *plan, size_t index) {
    return core_tensor_info(ingot_plan_tensor_info(plan, index));
}

static PyObject *file_at(const void *plan, size_t index) {
    uint64_t size;
    const char *path = ingot_plan_file(plan, index, &size);
    return Py_BuildValue("(NK)", PyUnicode_DecodeFSDefault(path), (unsigned long long)size);
}

static PyObject *count_at(const void *notes, size_t index) {
    return PyLong_FromSize_t(ingot_notes_at(notes, index)->stands_for);
}

/* (format, tensors, files, notes, how many notes each stands for). */
static PyObject *output_at(const void *first, size_t index) {
    const ingot_plan *plan = first;
    while (index-- > 0) plan = ingot_plan_next_output(plan);
    const ingot_notes *notes = ingot_plan_notes(plan);
    return Py_BuildValue("(sNNNN)", ingot_plan_format(plan),
                         core_list_of(plan, ingot_plan_tensor_count(plan), tensor_at),
                         core_list_of(plan, ingot_plan_file_count(plan), file_at), core_notes(notes),
                         core_list_of(notes, ingot_notes_count(notes), count_at));
}

/* Shows `review` the plan's outputs and, unless that raises, runs or checks it. Returns what `review` did. */
static PyObject *review_and_run(ingot_plan *plan, PyObject *review, bool dry_run, core_long_call *call) {
    size_t count = 0;
    for (const ingot_plan *output = plan; output; output = ingot_plan_next_output(output)) count++;
    PyObject *result = PyObject_CallFunction(review, "(N)", core_list_of(plan, count, output_at));
    ingot_error error;
    ingot_status status = INGOT_OK;
    if (result)
        CORE_WITHOUT_GIL(call, status, dry_run ? ingot_plan_dry_run(plan, &error) : ingot_plan_run(plan, &error));
    if (status == INGOT_OK) return result;
    Py_DECREF(result);
    return core_fail(&error);
}

CORE_FUNCTION(write_model) {
    ingot_model *model;
    const char *path;
    PyObject *given, *review;
    int as_llama_quantize, dry_run;
    core_long_call call = {0};
    CORE_PARSE("O&yO!ppOO", core_as_model, &model, &path, &PyDict_Type, &given, &as_llama_quantize, &dry_run,
               &call.callback, &review);
    ingot_convert_options convert = {sizeof convert, .progress = core_progress, .progress_context = &call};
    ingot_quantize_options quantize = {sizeof quantize, .progress = core_progress, .progress_context = &call};
    PyObject *kept = as_llama_quantize ? read_options(given, quantize_fields, &quantize)
                                       : read_options(given, convert_fields, &convert);
    if (!kept) return NULL;
    ingot_plan *plan = NULL;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status,
                     as_llama_quantize ? ingot_plan_create_quantize(model, path, &quantize, &plan, &error)
                                       : ingot_plan_create(model, path, &convert, &plan, &error));
    Py_DECREF(kept);
    PyObject *result = status == INGOT_OK ? review_and_run(plan, review, dry_run, &call) : core_fail(&error);
    ingot_plan_free(plan);
    return result;
}

CORE_FUNCTION(calibrate) {
    ingot_model *model;
    const char *path;
    PyObject *review;
    int force;
    core_long_call call = {0};
    ingot_calibrate_options options = {sizeof options, .progress = core_progress, .progress_context = &call};
    CORE_PARSE("O&ypO&OO", core_as_model, &model, &path, &force, core_as_count, &options.threads, &call.callback,
               &review);
    options.force = force;
    ingot_plan *plan = NULL;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status, ingot_plan_create_calibrate(model, path, &options, &plan, &error));
    PyObject *result = status == INGOT_OK ? review_and_run(plan, review, false, &call) : core_fail(&error);
    ingot_plan_free(plan);
    return result;
}

PyMethodDef core_plan_methods[] = {CORE_METHOD(write_model), CORE_METHOD(calibrate), {0}};
