/* One suite for every device. An absent backend shows as skipped, unless it is named: test_conformance [BACKEND...] */
#if !defined(_WIN32)
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "base/checked.h"
#include "os/thread.h"
#include "shared.h"
#include "storage/buffer.h"

#define SHAPE(...) ((const uint64_t[]){__VA_ARGS__})

static const ingot_device cpu = {0};
static ingot_device device; /* The one under test. */

static void need_device(void **state) {
    (void)state;
    if (!ingot_device_description(device)) skip();
}

static void need_gpu(void **state) {
    need_device(state);
    if (device.backend == INGOT_BACKEND_CPU) skip();
}

static uint8_t *random_bytes(size_t size, uint64_t seed) {
    uint64_t *words = malloc(size + sizeof *words);
    for (size_t i = 0; i <= size / sizeof *words; i++) words[i] = test_random(&seed);
    return (uint8_t *)words;
}

static void assert_holds(const ingot_buffer *buffer, const void *bytes, size_t size) {
    assert_true(ingot_same_device(ingot_buffer_device(buffer), device));
    assert_int_equal(ingot_buffer_size(buffer), size);
    uint8_t *got = malloc(size + 1);
    assert_ok(ingot_buffer_read(buffer, 0, got, size, &err));
    assert_true(memcmp(got, bytes, size) == 0);
    free(got);
}

static ingot_buffer *buffer_of(const ingot_tensor *tensor) {
    return ingot_storage_buffer(ingot_tensor_storage(tensor));
}

/* A matrix on the device, `offset` bytes into its buffer and ending with it. */
static ingot_tensor *upload(ingot_dtype dtype, const void *bytes, uint64_t rows, uint64_t columns, uint64_t offset) {
    uint64_t size;
    ingot_buffer *buffer;
    ingot_tensor *tensor;
    assert_ok(ingot_dtype_storage_bytes(dtype, rows * columns, &size, &err));
    assert_ok(ingot_buffer_allocate(device, offset + size, &buffer, &err));
    assert_ok(ingot_buffer_write(&buffer, offset, bytes, size, &err));
    assert_ok(ingot_tensor_from_buffer(buffer, offset, dtype, SHAPE(rows, columns), 2, &tensor, &err));
    ingot_buffer_release(buffer);
    return tensor;
}

static void assert_decodes_as_the_cpu(ingot_dtype dtype, const uint8_t *blocks, size_t count, uint64_t offset) {
    enum { PIECE = 1 << 20 };
    static uint32_t want[PIECE], got[PIECE];
    ingot_tensor *stored = upload(dtype, blocks, 1, count, offset), *decoded;
    assert_ok(ingot_tensor_copy(stored, INGOT_DTYPE_F32, device, &decoded, &err));
    assert_true(ingot_same_device(ingot_tensor_device(decoded), device));
    for (size_t done = 0; done < count; done += PIECE) {
        const size_t length = ingot_min(count - done, PIECE);
        const uint8_t *from = blocks + done / ingot_dtype_block_elements(dtype) * ingot_dtype_block_bytes(dtype);
        assert_ok(ingot_decode(dtype, from, (float *)want, length, &err));
        assert_ok(ingot_tensor_read(decoded, done, length, INGOT_DTYPE_F32, got, &err));
        if (memcmp(got, want, length * sizeof *got) == 0) continue;
        size_t i = 0;
        while (got[i] == want[i]) i++;
        fail_msg("%s value %zu is %08x, not %08x", ingot_dtype_name(dtype), done + i, got[i], want[i]);
    }
    ingot_tensor_release(decoded);
    ingot_tensor_release(stored);
}

static void allocation_is_zeroed(void **state) {
    need_device(state);
    static const uint8_t zeros[70001];
    uint8_t *dirt = random_bytes(sizeof zeros, 1);
    const size_t sizes[] = {0, 1, 3, 17, 17, sizeof zeros, sizeof zeros}; /* A repeat is likely to get used memory. */
    for (size_t i = 0; i < INGOT_COUNT_OF(sizes); i++) {
        ingot_buffer *buffer;
        assert_ok(ingot_buffer_allocate(device, sizes[i], &buffer, &err));
        assert_holds(buffer, zeros, sizes[i]);
        assert_ok(ingot_buffer_write(&buffer, 0, dirt, sizes[i], &err));
        ingot_buffer_release(buffer);
    }
    free(dirt);
}

static void bytes_move_at_any_offset_and_length(void **state) {
    need_device(state);
    enum { SIZE = (17 << 20) + 5 }; /* More than two of any staging buffer. */
    uint8_t *bytes = random_bytes(SIZE, 2);
    ingot_buffer *host, *buffer, *slice, *part;
    assert_ok(ingot_buffer_wrap(bytes, SIZE, NULL, NULL, &host, &err));
    assert_ok(ingot_buffer_copy_to(host, device, &buffer, &err));
    assert_ok(ingot_buffer_write(&buffer, 7, "odd", 3, &err));
    memcpy(bytes + 7, (char[]){'o', 'd', 'd'}, 3);
    assert_holds(buffer, bytes, SIZE);
    assert_ok(ingot_buffer_slice(buffer, 1, SIZE - 1, &slice, &err));
    const uint64_t ranges[][2] = {{0, 0}, {0, 1}, {2, 9}, {SIZE - 4, 3}, {4, SIZE - 6}};
    for (size_t i = 0; i < INGOT_COUNT_OF(ranges); i++) {
        assert_ok(ingot_buffer_copy_range(slice, ranges[i][0], ranges[i][1], &part, &err));
        assert_holds(part, bytes + 1 + ranges[i][0], ranges[i][1]);
        ingot_buffer_release(part);
    }
    assert_fails(ingot_buffer_copy_range(buffer, SIZE, 1, &part, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS, "past the end");
    ingot_buffer_release(slice);
    ingot_buffer_release(buffer);
    ingot_buffer_release(host);
    free(bytes);
}

static void tensors_move_between_any_two_devices(void **state) {
    need_device(state);
    ingot_tensor *here = upload(INGOT_DTYPE_U8, "abcdef", 2, 3, 1), *there, *back;
    for (ingot_backend backend = INGOT_BACKEND_CPU; ingot_backend_name(backend); backend++) {
        for (ingot_device other = {backend, 0}; ingot_device_description(other); other.index++) {
            assert_ok(ingot_tensor_copy(here, INGOT_DTYPE_U8, other, &there, &err));
            assert_true(ingot_same_device(ingot_tensor_device(there), other));
            assert_ok(ingot_tensor_copy(there, INGOT_DTYPE_U8, device, &back, &err));
            assert_holds(buffer_of(back), "abcdef", 6);
            ingot_tensor_release(back);
            ingot_tensor_release(there);
        }
    }
    ingot_tensor_release(here);
}

static void a_write_is_not_seen_by_a_clone(void **state) {
    need_device(state);
    ingot_buffer *a, *b;
    assert_ok(ingot_buffer_allocate(device, 4, &a, &err));
    const ingot_buffer *original = a;
    assert_ok(ingot_buffer_write(&a, 0, "abcd", 4, &err));
    assert_ptr_equal(a, original);
    assert_ok(ingot_buffer_clone(a, &b, &err));
    assert_false(ingot_buffer_is_unique(a));
    assert_ok(ingot_buffer_write(&b, 1, "x", 1, &err));
    assert_true(ingot_buffer_is_unique(a) && ingot_buffer_is_unique(b));
    assert_holds(a, "abcd", 4);
    assert_holds(b, "axcd", 4);
    ingot_buffer_release(a);
    ingot_buffer_release(b);
}

static void bundles_have_views_and_owned_views(void **state) {
    need_device(state);
    const ingot_slot slots[] = {
        {.dtype = INGOT_DTYPE_U8, .rank = 1, .shape = SHAPE(3)},
        {.dtype = INGOT_DTYPE_F16, .rank = 2, .shape = SHAPE(2, 2), .strides = (int64_t[]){1, 2}},
        {.dtype = INGOT_DTYPE_F16, .rank = 1, .shape = SHAPE(0)}};
    ingot_storage *bundled;
    ingot_tensor *view, *owned, *decoded;
    assert_ok(ingot_storage_allocate_bundle(device, slots, 3, &bundled, &err));
    assert_ok(ingot_tensor_from_slot(bundled, 1, &view, &err));
    assert_ok(ingot_storage_write(bundled, 4, ((uint16_t[]){0x3C00, 0x4000, 0x4200, 0x4400}), 8, &err));
    assert_ok(ingot_tensor_copy_of_slot(bundled, 1, &owned, &err));
    assert_ok(ingot_storage_write(bundled, 4, &(uint16_t){0x4500}, 2, &err));
    assert_holds(buffer_of(owned), (uint16_t[]){0x3C00, 0x4200, 0x4000, 0x4400}, 8);
    ingot_tensor_release(owned);
    assert_ok(ingot_tensor_copy_of_slot(bundled, 2, &owned, &err));
    assert_holds(buffer_of(owned), "", 0);
    ingot_storage_release(bundled);
    assert_ok(ingot_tensor_copy(view, INGOT_DTYPE_F32, device, &decoded, &err));
    assert_holds(buffer_of(decoded), (float[]){5, 3, 2, 4}, 16);
    ingot_tensor_release(decoded);
    ingot_tensor_release(owned);
    ingot_tensor_release(view);
}

static void every_half_decodes_exactly(void **state) {
    need_device(state);
    static uint16_t halves[1 << 16];
    for (size_t i = 0; i < INGOT_COUNT_OF(halves); i++) halves[i] = (uint16_t)(i + 1);
    const size_t counts[] = {0, 1, 2, 7, 1025, INGOT_COUNT_OF(halves)};
    for (size_t i = 0; i < INGOT_COUNT_OF(counts); i++) {
        assert_decodes_as_the_cpu(INGOT_DTYPE_F16, (uint8_t *)halves, counts[i], i);
        assert_decodes_as_the_cpu(INGOT_DTYPE_BF16, (uint8_t *)halves, counts[i], 250 + i);
    }
}

static bool has_decoder(ingot_dtype dtype) {
    if (device.backend != INGOT_BACKEND_VULKAN) return true;
    return dtype == INGOT_DTYPE_Q8_0 || dtype == INGOT_DTYPE_Q4_0 || dtype == INGOT_DTYPE_Q4_K ||
           dtype == INGOT_DTYPE_Q6_K;
}

/* Makes a quarter of the 16-bit fields of each block, and so of its scales, the edge cases of F16. */
static void plant_edges(uint8_t *blocks, size_t count, size_t block_bytes, uint64_t seed) {
    static const uint16_t edges[] = {0, 1, 0x03FF, 0x0400, 0x3C00, 0x7BFF, 0x7C00, 0x7C01};
    for (uint8_t *block = blocks; block < blocks + count * block_bytes; block += block_bytes) {
        for (size_t at = 0; at + 2 <= block_bytes; at += 2) {
            const uint64_t dice = test_random(&seed);
            const uint16_t edge = (uint16_t)(edges[dice / 4 % INGOT_COUNT_OF(edges)] | (dice & 0x8000));
            if (dice % 4 == 0) memcpy(block + at, &edge, sizeof edge);
        }
    }
}

static void blocks_decode_exactly_or_are_refused(void **state) {
    need_device(state);
    enum { BLOCKS = 4099 };
    for (ingot_dtype dtype = 0; dtype < ingot_dtype_count(); dtype++) {
        if (!ingot_dtype_is_quantized(dtype)) continue;
        const size_t bytes = ingot_dtype_block_bytes(dtype), values = ingot_dtype_block_elements(dtype);
        uint8_t *blocks = random_bytes(BLOCKS * bytes, dtype);
        plant_edges(blocks, BLOCKS, bytes, dtype);
        if (has_decoder(dtype)) {
            assert_decodes_as_the_cpu(dtype, blocks, BLOCKS * values, 0);
            for (size_t n = 0; n < 4; n++) assert_decodes_as_the_cpu(dtype, blocks, n * values, 255 + n);
        } else {
            ingot_tensor *stored = upload(dtype, blocks, 1, values, 0), *decoded;
            assert_fails(ingot_tensor_copy(stored, INGOT_DTYPE_F32, device, &decoded, &err),
                         INGOT_ERR_UNSUPPORTED_DTYPE, ingot_dtype_name(dtype));
            ingot_tensor_release(stored);
        }
        free(blocks);
    }
}

static void views_of_blocks_decode(void **state) {
    need_device(state);
    enum { ROWS = 5, COLUMNS = 96 };
    uint8_t *blocks = random_bytes(ROWS * COLUMNS, 3);
    ingot_tensor *stored = upload(INGOT_DTYPE_Q4_0, blocks, ROWS, COLUMNS, 0), *view, *decoded, *on_cpu;
    /* Axis, start, count and step: rows, rows apart, whole blocks of each row, and a cut through blocks. */
    const uint8_t cuts[][4] = {{0, 1, 3, 1}, {0, 0, 3, 2}, {1, 32, 64, 1}, {1, 5, 40, 1}};
    for (size_t i = 0; i < INGOT_COUNT_OF(cuts); i++) {
        assert_ok(ingot_tensor_slice(stored, cuts[i][0], cuts[i][1], cuts[i][2], cuts[i][3], &view, &err));
        assert_ok(ingot_tensor_copy(view, INGOT_DTYPE_F32, device, &decoded, &err));
        assert_ok(ingot_tensor_copy(view, INGOT_DTYPE_F32, cpu, &on_cpu, &err));
        assert_holds(buffer_of(decoded), buffer_of(on_cpu)->data, ingot_tensor_bytes(on_cpu));
        ingot_tensor_release(on_cpu);
        ingot_tensor_release(decoded);
        ingot_tensor_release(view);
    }
    ingot_tensor_release(stored);
    free(blocks);
}

/* Vulkan promises a binding of only 128 MiB, and lavapipe gives no more. Both buffers here are larger. */
static void buffers_may_exceed_a_binding(void **state) {
    need_gpu(state);
    enum { LIMIT = 128 << 20, BLOCKS = LIMIT / 1024 + 3 };
    uint8_t *blocks = random_bytes(BLOCKS * ingot_dtype_block_bytes(INGOT_DTYPE_Q6_K), 4);
    assert_decodes_as_the_cpu(INGOT_DTYPE_Q6_K, blocks, BLOCKS * 256, LIMIT - 1001);
    free(blocks);
}

static void *make_round_trips(void *failed) {
    for (int i = 0; i < 10; i++) *(bool *)failed |= round_trip(device, NULL) != INGOT_OK;
    return NULL;
}

static void threads_share_a_device(void **state) {
    need_device(state);
    ingot_os_thread threads[4];
    bool failed[4] = {0};
    for (size_t i = 0; i < 4; i++) assert_true(ingot_os_thread_start(&threads[i], make_round_trips, &failed[i]));
    for (size_t i = 0; i < 4; i++) ingot_os_thread_join(threads[i]);
    assert_false(failed[0] || failed[1] || failed[2] || failed[3]);
}

static void a_forked_child_gets_an_error(void **state) {
    need_gpu(state);
#if defined(_WIN32)
    skip(); /* It cannot fork. */
#else
    ingot_buffer *inherited, *fresh;
    assert_ok(ingot_buffer_allocate(device, 1, &inherited, &err));
    const pid_t child = fork();
    if (child == 0) {
        const bool refused = ingot_buffer_read(inherited, 0, &(char){0}, 1, NULL) == INGOT_ERR_DEVICE &&
                             ingot_buffer_allocate(device, 1, &fresh, NULL) == INGOT_ERR_DEVICE;
        ingot_buffer_release(inherited);
        _exit(!refused);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    ingot_buffer_release(inherited);
#endif
}

static void each_bad_request_has_its_own_error(void **state) {
    need_gpu(state);
    ingot_buffer *buffer;
    const ingot_device absent = {device.backend, ingot_backend_device_count(device.backend)};
    assert_fails(ingot_buffer_allocate(absent, 1, &buffer, &err), INGOT_ERR_BACKEND_UNAVAILABLE, "no device");
    assert_fails(ingot_buffer_allocate(device, UINT64_MAX, &buffer, &err), INGOT_ERR_NO_DEVICE_MEMORY, "no room");
    assert_fails(ingot_buffer_allocate(device, 1ULL << 50, &buffer, &err), INGOT_ERR_NO_DEVICE_MEMORY, "no room");
    assert_null(buffer);
    ingot_tensor *halves = upload(INGOT_DTYPE_F16, "abcd", 1, 2, 0), *bytes = upload(INGOT_DTYPE_I8, "ab", 1, 2, 0),
                 *made;
    const void *data;
    assert_fails(ingot_tensor_data(halves, &data, &err), INGOT_ERR_WRONG_BACKEND, "no host address");
    assert_fails(ingot_tensor_map(halves, &made, &err), INGOT_ERR_WRONG_BACKEND, "no host address");
    assert_false(ingot_tensor_maps_in_place(halves));
    assert_fails(ingot_tensor_copy(bytes, INGOT_DTYPE_F32, device, &made, &err), INGOT_ERR_UNSUPPORTED_DTYPE,
                 "I8 to F32");
    assert_fails(ingot_tensor_copy(halves, INGOT_DTYPE_BF16, device, &made, &err), INGOT_ERR_UNSUPPORTED_DTYPE,
                 "to BF16");
    assert_null(made);
    ingot_tensor_release(bytes);
    ingot_tensor_release(halves);
}

static void assert_lent_on_cuda(ingot_tensor *tensor, const ingot_dl_managed_tensor *loan) {
    const ingot_buffer_source *source = &buffer_of(tensor)->source;
    assert_true(loan->tensor.device_type == INGOT_DL_DEVICE_CUDA && loan->tensor.device_index == (int32_t)device.index);
    assert_int_equal(loan->flags, INGOT_DL_READ_ONLY);
    assert_int_equal((uintptr_t)loan->tensor.data, source->backend->device_address(source->context) + 4);
    assert_memory_equal(loan->tensor.strides, ((int64_t[]){1, 2}), 2 * sizeof(int64_t));
    assert_ok(ingot_storage_write(ingot_tensor_storage(tensor), 0, "later bytes.", 4, &err));
    assert_ptr_not_equal(buffer_of(tensor)->source.context, buffer_of(loan->context)->source.context);
}

static void only_cuda_lends_device_memory(void **state) {
    need_gpu(state);
    ingot_tensor *stored = upload(INGOT_DTYPE_F16, "abcdefgh", 2, 2, 4), *unaligned, *view;
    ingot_dl_managed_tensor *loan;
    assert_ok(ingot_tensor_transpose(stored, 0, 1, &view, &err));
    if (device.backend == INGOT_BACKEND_CUDA) {
        assert_ok(ingot_tensor_to_dlpack(view, &loan, &err));
        assert_lent_on_cuda(view, loan);
        loan->deleter(loan);
        unaligned = upload(INGOT_DTYPE_F16, "abcd", 1, 2, 1);
        assert_ok(ingot_tensor_to_dlpack(unaligned, &loan, &err));
        assert_true(loan->flags & INGOT_DL_COPIED);
        assert_holds(buffer_of(loan->context), "abcd", 4);
        loan->deleter(loan);
        ingot_tensor_release(unaligned);
    } else {
        assert_fails(ingot_tensor_to_dlpack(view, &loan, &err), INGOT_ERR_WRONG_BACKEND, "vulkan");
    }
    ingot_tensor_release(view);
    ingot_tensor_release(stored);
}

static int test_backend(ingot_backend backend) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocation_is_zeroed),
        cmocka_unit_test(bytes_move_at_any_offset_and_length),
        cmocka_unit_test(tensors_move_between_any_two_devices),
        cmocka_unit_test(a_write_is_not_seen_by_a_clone),
        cmocka_unit_test(bundles_have_views_and_owned_views),
        cmocka_unit_test(every_half_decodes_exactly),
        cmocka_unit_test(blocks_decode_exactly_or_are_refused),
        cmocka_unit_test(views_of_blocks_decode),
        cmocka_unit_test(buffers_may_exceed_a_binding),
        cmocka_unit_test(threads_share_a_device),
        cmocka_unit_test(a_forked_child_gets_an_error),
        cmocka_unit_test(each_bad_request_has_its_own_error),
        cmocka_unit_test(only_cuda_lends_device_memory),
    };
    int failures = 0;
    const uint32_t count = ingot_backend_device_count(backend);
    for (device = (ingot_device){backend, 0}; device.index < ingot_max(count, 1); device.index++) {
        print_message("%s:%u: %s\n", ingot_backend_name(backend), device.index,
                      count > 0 ? ingot_device_description(device) : "absent");
        failures += cmocka_run_group_tests_name(ingot_backend_name(backend), tests, NULL, NULL);
    }
    return failures;
}

int main(int count, char **words) {
    int failures = 0;
    for (ingot_backend backend = INGOT_BACKEND_CPU; count == 1 && ingot_backend_name(backend); backend++)
        failures += test_backend(backend);
    for (int i = 1; i < count; i++) {
        ingot_error err;
        const ingot_backend_ops *ops;
        if (ingot_device_parse(words[i], &device, &err) != INGOT_OK ||
            ingot_backend_find(device, &ops, &err) != INGOT_OK) {
            print_error("%s\n", err.message);
            return 1;
        }
        failures += test_backend(device.backend);
    }
    return failures > 0;
}
