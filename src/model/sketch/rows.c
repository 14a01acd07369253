/* What every step of a sketch needs: memory, tensors, threads and a way to fail. */
#include <stdio.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/text.h"
#include "codec/transcode.h"
#include "dtype/dtype.h"
#include "model/sketch/state.h"
#include "tensor/footprint.h"

bool ingot_keep_status(ingot_sketch *s, ingot_status status) {
    if (s->status == INGOT_OK) s->status = status;
    if (s->status != INGOT_OK) s->copies = 0;
    return s->status == INGOT_OK;
}

void ingot_refuse_tensor(ingot_sketch *s, const ingot_entry *entry) {
    if (s->status != INGOT_OK) return;
    const ingot_status unsupported = INGOT_ERR_UNSUPPORTED;
    ingot_keep_status(
        s, entry ? ingot_fail(&s->error, unsupported, "'%.200s' has an unexpected shape or type", entry->info.name)
                 : ingot_fail(&s->error, unsupported, "layer %zu lacks a weight", s->stage));
}

ingot_rows ingot_rows_in(ingot_sketch *s, ingot_room slot, size_t width) {
    if (s->copies > 0 && !ingot_scratch_take(&s->slots[slot], s->copies * width * sizeof(ingot_lanes)))
        ingot_keep_status(s, ingot_fail_memory(&s->error));
    return (ingot_rows){slot, 0, width, width};
}

/* ---- Threads */

typedef struct {
    const ingot_sketch_pass *pass;
    ingot_job run;
    void *context;
} shared_work;

static ingot_status run_job(void *context, size_t worker, uint64_t job, ingot_error *err) {
    const shared_work *work = context;
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = work->run(work->context, worker, job, err);
    ingot_float_mode_leave(mode);
    return status;
}

static ingot_status watch(void *context, ingot_error *err) {
    const ingot_sketch_pass *pass = ((const shared_work *)context)->pass;
    return pass->watch(pass->context, err);
}

void ingot_share_out(ingot_sketch *s, uint64_t jobs, ingot_job run, void *context) {
    if (s->copies == 0) return;
    shared_work work = {&s->pass, run, context};
    const size_t threads = ingot_thread_count(s->pass.threads, jobs);
    ingot_keep_status(s, ingot_parallel_watched(threads, jobs, run_job, watch, &work, &s->error));
}

/* ---- Tensors */

const ingot_entry *ingot_find_part(const ingot_sketch *s, const char *name, const char *suffix) {
    ingot_name whole;
    if (s->stage < s->traits.layers) {
        snprintf(whole.text, sizeof whole.text, "blk.%zu.%s.%s", s->stage, name, suffix);
    } else {
        snprintf(whole.text, sizeof whole.text, "%s.%s", name, suffix);
    }
    return ingot_model_entry(s->model, whole.text);
}

const ingot_entry *ingot_find_weight(const ingot_sketch *s, const char *name) {
    return ingot_find_part(s, name, "weight");
}

const ingot_entry *ingot_find_bias(const ingot_sketch *s, const ingot_entry *weight) {
    const char *name = weight->info.name;
    ingot_name bias;
    snprintf(bias.text, sizeof bias.text, "%.*sbias", (int)(strlen(name) - strlen("weight")), name);
    return ingot_model_entry(s->model, bias.text);
}

static void tell_remote(void *sketch, ingot_stretch stretch) {
    const ingot_buffer_source *source = stretch.source;
    if (source->advice->is_remote)
        source->advice->advise(source->context, stretch.offset, stretch.length, ((ingot_sketch *)sketch)->notice);
}

void ingot_declare_read(ingot_sketch *s, const ingot_entry *entry, uint64_t first, uint64_t count) {
    const ingot_tensor_info *info = &entry->info;
    const bool is_real = !info->unknown_type && ingot_dtype_is_real(info->dtype);
    ingot_tensor *tensor;
    if (ingot_expect_shape(s, entry, is_real && count > 0 && first + count <= ingot_info_elements(info)) &&
        ingot_keep_status(s, ingot_entry_tensor(entry, &tensor, &s->error)) && s->purpose == ANNOUNCING)
        ingot_footprint_of_range(tensor, first, count, tell_remote, s);
}

ingot_status ingot_read_floats(ingot_reader *reader, const ingot_entry *entry, uint64_t first, uint64_t count,
                               float *out, ingot_error *err) {
    ingot_panel panel;
    ingot_transcoder decoder;
    ingot_status status = ingot_reader_range(reader, entry->tensor, first, count, &panel, err);
    if (status == INGOT_OK) status = ingot_transcoder_init(&decoder, panel.dtype, INGOT_DTYPE_F32, err);
    if (status == INGOT_OK) status = ingot_transcode(&decoder, panel.data, out, count, &(size_t){0}, err);
    return ingot_in_entry(entry, status, err);
}

const float *ingot_read_vector(ingot_sketch *s, const ingot_entry *entry, uint64_t first, uint64_t count,
                               size_t which) {
    if (entry) ingot_declare_read(s, entry, first, count);
    if (!entry || s->copies == 0) return NULL;
    float *values = (float *)ingot_scratch_take(&s->vectors[which], count * sizeof *values);
    const ingot_status status = values ? ingot_read_floats(&s->workers->reader, entry, first, count, values, &s->error)
                                       : ingot_fail_memory(&s->error);
    return ingot_keep_status(s, status) ? values : NULL;
}
