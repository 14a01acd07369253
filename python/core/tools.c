/* Statistics, hashes, check, diff and edit. */
#include "core.h"

/* (count, zeros, NaNs, infinities, minimum, maximum, mean, RMS, deviation) */
CORE_FUNCTION(statistics) {
    ingot_tensor *tensor;
    size_t threads;
    core_long_call call = {0};
    CORE_PARSE("O&O&O", core_as_tensor, &tensor, core_as_count, &threads, &call.callback);
    const ingot_run_options options = core_run_options(&call, threads);
    ingot_statistics s;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status, ingot_tensor_statistics(tensor, &options, &s, &error));
    if (status != INGOT_OK) return core_fail(&error);
    return Py_BuildValue("(KKKKNNddd)", (unsigned long long)s.count, (unsigned long long)s.zeros,
                         (unsigned long long)s.nans, (unsigned long long)s.infinities, core_value(&s.min),
                         core_value(&s.max), s.mean, s.rms, s.std);
}

/* Empty for a complex tensor. */
CORE_FUNCTION(tensor_hash) {
    ingot_tensor *tensor;
    core_long_call call = {0};
    CORE_PARSE("O&O", core_as_tensor, &tensor, &call.callback);
    const ingot_run_options options = core_run_options(&call, 1);
    ingot_hash hash;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status, ingot_tensor_hash(tensor, &options, &hash, &error));
    return status == INGOT_OK ? core_text(hash.hex) : core_fail(&error);
}

static PyObject *notes_result(ingot_status status, ingot_report *report, const ingot_error *error) {
    PyObject *result = status == INGOT_OK ? core_notes(ingot_report_notes(report)) : core_fail(error);
    ingot_report_free(report);
    return result;
}

/* Of a path, or of an open model. */
CORE_FUNCTION(check) {
    PyObject *given;
    const char *path = NULL;
    ingot_model *model = NULL;
    size_t threads;
    core_long_call call = {0};
    CORE_PARSE("OO&O", &given, core_as_count, &threads, &call.callback);
    if (!(PyBytes_Check(given) ? PyArg_Parse(given, "y", &path) : core_as_model(given, &model))) {
        core_adopt_exception();
        return NULL;
    }
    const ingot_run_options options = core_run_options(&call, threads);
    ingot_report *report = NULL;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status,
                     model ? ingot_model_check(model, &options, &report, &error)
                           : ingot_check(path, &options, &report, &error));
    return notes_result(status, report, &error);
}

/* (name, pairing, RMSE, relative RMSE, largest error) */
static PyObject *pair_at(const void *diff, size_t index) {
    const ingot_tensor_pair *pair = ingot_diff_tensor(diff, index);
    return Py_BuildValue("(Niddd)", core_text(pair->name), (int)pair->pairing, pair->distance.rmse,
                         pair->distance.relative_rmse, pair->distance.max_abs_error);
}

static PyObject *key_at(const void *diff, size_t index) {
    const ingot_key_difference *key = ingot_diff_key(diff, index);
    return Py_BuildValue("(NNN)", core_text(key->key), core_value(key->a), core_value(key->b));
}

/* (pairs, keys, whether it is within the tolerance, notes). `page` is a path, or empty. */
CORE_FUNCTION(diff) {
    ingot_model *a, *b;
    double tolerance;
    const char *page;
    size_t threads;
    core_long_call call = {0};
    CORE_PARSE("O&O&dyO&O", core_as_model, &a, core_as_model, &b, &tolerance, &page, core_as_count, &threads,
               &call.callback);
    const ingot_run_options options = core_run_options(&call, threads);
    ingot_diff *made = NULL;
    ingot_error error;
    ingot_status status;
    CORE_WITHOUT_GIL(&call, status, ingot_diff_create(a, b, &options, &made, &error));
    if (status == INGOT_OK && *page)
        CORE_WITHOUT_GIL(&call, status, ingot_diff_write_html(made, tolerance, page, &error));
    PyObject *result =
        status != INGOT_OK
            ? core_fail(&error)
            : Py_BuildValue("(NNNN)", core_list_of(made, ingot_diff_tensor_count(made), pair_at),
                            core_list_of(made, ingot_diff_key_count(made), key_at),
                            PyBool_FromLong(ingot_diff_within(made, tolerance)), core_notes(ingot_diff_notes(made)));
    ingot_diff_free(made);
    return result;
}

/* `keys` is a tuple of (key, whether to set it from `values`, a file or empty). With neither, the key is deleted. */
static bool read_changes(PyObject *keys, const ingot_metadata *values, ingot_change *changes, ingot_value *room) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(keys); i++) {
        int has_value;
        if (!core_parse(PyTuple_GetItem(keys, i), "ypy", &changes[i].key, &has_value, &changes[i].file)) return false;
        if (has_value && ingot_metadata_get(values, changes[i].key, &room[i])) changes[i].value = &room[i];
        if (!*changes[i].file) changes[i].file = NULL;
    }
    return true;
}

static bool read_settings(PyObject *texts, const char **settings) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(texts); i++) {
        if (!PyArg_Parse(PyTuple_GetItem(texts, i), "y", &settings[i])) return core_adopt_exception();
    }
    return true;
}

CORE_FUNCTION(edit) {
    const char *path, *output;
    PyObject *keys, *texts, *result = NULL;
    ingot_model *values;
    int force;
    size_t threads;
    core_long_call call = {0};
    CORE_PARSE("yO!O!O&ypO&O", &path, &PyTuple_Type, &keys, &PyTuple_Type, &texts, core_as_model, &values, &output,
               &force, core_as_count, &threads, &call.callback);
    const size_t count = (size_t)PyTuple_Size(keys);
    ingot_change *changes = PyMem_Calloc(count + 1, sizeof *changes);
    ingot_value *room = PyMem_Calloc(count + 1, sizeof *room);
    const char **settings = PyMem_Calloc((size_t)PyTuple_Size(texts) + 1, sizeof *settings);
    if (!changes || !room || !settings) {
        PyErr_NoMemory();
    } else if (read_changes(keys, ingot_model_metadata(values), changes, room) && read_settings(texts, settings)) {
        const ingot_edit_options options = {
            sizeof options, *output ? output : NULL, force, threads, core_progress, &call, settings};
        ingot_report *report = NULL;
        ingot_error error;
        ingot_status status;
        CORE_WITHOUT_GIL(&call, status, ingot_edit(path, changes, count, &options, &report, &error));
        result = notes_result(status, report, &error);
    }
    PyMem_Free(changes);
    PyMem_Free(room);
    PyMem_Free(settings);
    return result;
}

PyMethodDef core_tool_methods[] = {CORE_METHOD(statistics), CORE_METHOD(tensor_hash), CORE_METHOD(check),
                                   CORE_METHOD(diff),       CORE_METHOD(edit),        {0}};
