#include "base/checked.h"
#include "base/parallel.h"
#include "os/shared_map.h"
#include "support/scratch_folder.h"

enum { PIECE = 300007, PIECES = 100, SIZE = PIECE * PIECES };

typedef struct {
    ingot_write_windows windows;
    ingot_staged_file files[2];
    uint64_t step; /* From one piece that is written to the next. It shares no factor with PIECES. */
} outputs;

static void fill_piece(uint8_t *piece, uint64_t seed) {
    for (size_t i = 0; i < PIECE; i++) piece[i] = (uint8_t)(i * 7 + i / 251 + seed);
}

static ingot_status write_piece(void *context, size_t worker, uint64_t job, ingot_error *error) {
    (void)worker;
    outputs *o = context;
    uint8_t piece[PIECE];
    const uint64_t index = job / 2 * o->step % PIECES;
    fill_piece(piece, 2 * index + job % 2);
    return ingot_staged_write_through(&o->windows, &o->files[job % 2], index * PIECE, piece, PIECE, error);
}

/* Skips the test where nothing would be mapped. */
static void open_outputs(outputs *o) {
    for (size_t k = 0; k < 2; k++) {
        o->files[k].path = "out";
        assert_ok(ingot_staged_open(&o->files[k], SIZE, &err));
    }
    void *mapping = ingot_os_map_shared(o->files->handle, 0, 1);
    const bool works = mapping && ingot_os_copy_to_mapping(mapping, "", 1);
    if (mapping) ingot_os_unmap_shared(mapping, 1);
    for (size_t k = 0; !works && k < 2; k++) ingot_staged_close(&o->files[k]);
    if (!works) skip();
    ingot_windows_start(&o->windows);
}

static void close_outputs(outputs *o) {
    ingot_windows_end(&o->windows);
    for (size_t k = 0; k < 2; k++) ingot_staged_close(&o->files[k]);
}

static void every_byte_arrives_in_any_order(void **state) {
    (void)state;
    static const uint64_t steps[] = {1, 37, PIECES - 1};
    static uint8_t got[PIECE], want[PIECE];
    for (size_t s = 0; s < INGOT_COUNT_OF(steps); s++) {
        outputs o = {.step = steps[s]};
        open_outputs(&o);
        assert_ok(ingot_parallel(6, 2 * PIECES, write_piece, &o, &err));
        assert_false(o.windows.has_failed);
        assert_in_range(o.windows.moves, INGOT_WINDOW_COUNT + 1, INGOT_WINDOW_COUNT + 4 * SIZE / INGOT_WINDOW_BYTES);
        for (uint64_t job = 0; job < 2 * PIECES; job++) {
            size_t size;
            assert_int_equal(ingot_os_read_at(o.files[job % 2].handle, job / 2 * PIECE, got, PIECE, &size), 0);
            fill_piece(want, job);
            assert_int_equal(memcmp(got, want, PIECE), 0);
        }
        close_outputs(&o);
    }
}

/* A page past the file's end faults as one on a full disk does. */
static void a_fault_is_no_signal(void **state) {
    (void)state;
    outputs o = {0};
    open_outputs(&o);
    const ingot_os_file file = o.files->handle;
    assert_int_equal(ingot_windows_write(&o.windows, file, INGOT_WINDOW_BYTES - 2, "abcd", 4), 4);
    assert_int_equal(ftruncate((int)file, INGOT_WINDOW_BYTES), 0);
    assert_int_equal(ingot_windows_write(&o.windows, file, INGOT_WINDOW_BYTES - 2, "efgh", 4), 2);

    assert_ok(ingot_staged_write_through(&o.windows, o.files, INGOT_WINDOW_BYTES, "ij", 2, &err));
    char got[4];
    size_t size;
    assert_int_equal(ingot_os_read_at(file, INGOT_WINDOW_BYTES - 2, got, sizeof got, &size), 0);
    assert_memory_equal(got, "efij", sizeof got);
    close_outputs(&o);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(every_byte_arrives_in_any_order),
                                       scratch_test(a_fault_is_no_signal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
