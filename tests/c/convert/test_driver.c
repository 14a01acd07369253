/* What a run reads and announces, and how it stops, as a source that takes advice sees it. */
#include "base/parallel.h"
#include "convert/tools/models.h"
#include "os/thread.h"
#include "storage/buffer.h"
#include "support/scratch_folder.h"
#include "tensor/kinds.h"

enum { SIDE = 1024, BYTES = SIDE * SIDE * 2 * 4, PAGE = 2048, PAGES = BYTES / PAGE };

/* F16 zeros: four matrices, with a row on each page. */
static struct source {
    atomic_int holds[PAGES];
    atomic_bool is_in_memory[PAGES]; /* It was read, and has been held ever since. */
    atomic_size_t read, fetched, unannounced;
    bool stalls; /* Reads past the first page wait until the run is stopped. */
} source;

static ingot_status read_source(void *context, uint64_t offset, void *dst, size_t length, ingot_error *failure) {
    (void)context;
    while (source.stalls && offset > 0) {
        if (ingot_work_should_stop()) return ingot_fail(failure, INGOT_ERR_CANCELLED, "stalled");
        ingot_os_sleep(0.001);
    }
    source.read += length;
    for (uint64_t page = offset / PAGE; page * PAGE < offset + length; page++) {
        source.unannounced += source.holds[page] == 0;
        source.fetched += !atomic_exchange(&source.is_in_memory[page], true);
    }
    memset(dst, 0, length);
    return INGOT_OK;
}

static void advise(void *context, uint64_t offset, uint64_t length, ingot_read_notice notice) {
    (void)context;
    for (uint64_t page = offset / PAGE; page * PAGE < offset + length; page++) {
        if (notice != INGOT_HAS_READ) {
            source.holds[page]++;
        } else if (--source.holds[page] == 0) {
            source.is_in_memory[page] = false;
        }
    }
}

static ingot_tensor *new_source(bool stalls) {
    static const ingot_read_advice advice = {advise, .lead = 1 << 20, .is_remote = true};
    source = (struct source){.stalls = stalls};
    ingot_buffer *buffer;
    assert_ok(
        ingot_buffer_new((ingot_buffer_source){.read = read_source, .advice = &advice}, NULL, BYTES, &buffer, &err));
    return matrix_over(buffer, INGOT_DTYPE_F16, 4 * SIDE, SIDE);
}

static void assert_nothing_is_held(void) {
    for (size_t page = 0; page < PAGES; page++) assert_int_equal(source.holds[page], 0);
}

static ingot_tensor *slice_of(ingot_tensor *tensor, size_t axis, uint64_t start, uint64_t count, int64_t step) {
    ingot_tensor *slice;
    assert_ok(ingot_tensor_slice(tensor, axis, start, count, step, &slice, &err));
    return slice;
}

static void save_and_close(ingot_model *model, const char *path, ingot_convert_options options) {
    options.struct_size = sizeof options;
    options.threads = 3;
    assert_ok(ingot_model_save(model, path, &options, &err));
    ingot_model_close(model);
    assert_int_equal(source.unannounced, 0);
    assert_int_equal(source.fetched, PAGES);
    assert_nothing_is_held();
}

static void several_outputs_take_one_read(void **state) {
    (void)state;
    save_and_close(with_tensor(NULL, "w", new_source(false)), "{type}.gguf",
                   (ingot_convert_options){.type = "Q8_0,Q4_0,F32"});
    assert_int_equal(source.read, BYTES);
}

static void views_announce_what_they_read_and_keep_what_they_share(void **state) {
    (void)state;
    ingot_tensor *all = new_source(false), *matrices[4], *transposed, *stack;
    for (size_t i = 0; i < 4; i++) matrices[i] = slice_of(all, 0, (3 - i) * SIDE, SIDE, 1);
    assert_ok(ingot_tensor_transpose(matrices[0], 0, 1, &transposed, &err));
    ingot_tensor *const parts[] = {transposed, matrices[1]};
    assert_ok(
        ingot_composite_new((uint64_t[]){2 * SIDE, SIDE}, 2, parts, (uint64_t[]){0, 0, SIDE, 0}, 2, &stack, &err));
    ingot_model *model = with_tensor(NULL, "even", slice_of(matrices[2], 1, 0, SIDE / 2, 2));
    with_tensor(model, "stack", stack);
    with_tensor(model, "backwards", slice_of(matrices[3], 0, SIDE - 1, SIDE, -1));
    with_tensor(model, "odd", slice_of(matrices[2], 1, 1, SIDE / 2, 2));
    for (size_t i = 0; i < 4; i++) ingot_tensor_release(matrices[i]);
    ingot_tensor_release(transposed);
    ingot_tensor_release(all);
    save_and_close(model, "m.gguf", (ingot_convert_options){.type = "Q8_0"});
}

static void a_scheme_and_its_global_scale_fetch_a_matrix_once(void **state) {
    (void)state;
    ingot_model *model = with_tensor(NULL, "mlp.down_proj.weight", new_source(false));
    save_and_close(model, "m/", (ingot_convert_options){.scheme = "nvfp4"});
}

static bool stop_at_the_third_report(void *reports, uint64_t done, uint64_t total) {
    (void)done, (void)total;
    return ++*(int *)reports < 3;
}

static void a_cancelled_search_for_a_global_scale_ends_at_once(void **state) {
    (void)state;
    int reports = 0;
    const ingot_convert_options options = {sizeof options, .scheme = "nvfp4", .threads = 1,
                                           .progress = stop_at_the_third_report, .progress_context = &reports};
    ingot_model *model = with_tensor(NULL, "mlp.down_proj.weight", new_source(false));
    assert_fails(ingot_model_save(model, "m/", &options, &err), INGOT_ERR_CANCELLED, "cancelled");
    ingot_model_close(model);
    assert_true(source.read > 0 && source.read < BYTES / 4);
    assert_nothing_is_held();
}

/* Whichever thread gets the tensor that can end, the caller must go on reporting, and the other must hear of it. */
static void every_thread_stops_though_its_read_is_stalled(void **state) {
    (void)state;
    ingot_tensor *all = new_source(true);
    ingot_model *model = with_tensor(NULL, "short", slice_of(all, 0, 0, 1, 1));
    with_tensor(model, "long", all);
    int reports = 0;
    const ingot_run_options options = {sizeof options, 2, stop_at_the_third_report, &reports};
    ingot_hash hashes[2];
    assert_fails(ingot_model_hashes(model, &options, hashes, &err), INGOT_ERR_CANCELLED, "cancelled");
    reports = 0;
    ingot_statistics statistics[2];
    assert_fails(ingot_model_statistics(model, &options, statistics, &err), INGOT_ERR_CANCELLED, "cancelled");
    ingot_model_close(model);
    assert_nothing_is_held();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(several_outputs_take_one_read),
        scratch_test(views_announce_what_they_read_and_keep_what_they_share),
        scratch_test(a_scheme_and_its_global_scale_fetch_a_matrix_once),
        scratch_test(a_cancelled_search_for_a_global_scale_ends_at_once),
        cmocka_unit_test(every_thread_stops_though_its_read_is_stalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
