#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layout/reference.h"
#include "storage/buffer.h"
#include "tensor/reader.h"

static void count_release(void *context) { ++*(int *)context; }

static void wrapped_memory_is_released_once_and_never_shared_writable(void **state) {
    (void)state;
    uint8_t bytes[4] = {1, 2, 3, 4};
    int releases = 0;
    ingot_buffer *buffer, *clone;
    const void *data;
    assert_ok(ingot_buffer_wrap_mutable(bytes, 4, count_release, &releases, &buffer, &err));
    assert_ok(ingot_buffer_clone(buffer, &clone, &err));
    assert_ok(ingot_buffer_write(&buffer, 0, "\x09", 1, &err));
    assert_ok(ingot_buffer_data(clone, &data, &err));
    assert_true(bytes[0] == 9 && *(const uint8_t *)data == 1);
    ingot_buffer_release(clone);
    ingot_buffer_release(buffer);
    assert_int_equal(releases, 1);

    assert_ok(ingot_buffer_wrap(bytes, 4, count_release, &releases, &buffer, &err));
    assert_fails(ingot_buffer_write(&buffer, 4, "x", 1, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS, "offset 4");
    assert_ok(ingot_buffer_write(&buffer, 0, "x", 1, &err));
    assert_true(bytes[0] == 9 && releases == 2);
    ingot_buffer_release(buffer);
}

static void files_are_read_mapped_and_may_shrink(void **state) {
    (void)state;
    char path[] = "buffer-XXXXXX";
    const int descriptor = mkstemp(path);
    const float values[] = {1, 2, 3, 4, 5};
    assert_int_equal(write(descriptor, values, sizeof values), sizeof values);
    ingot_buffer *file, *mapped;
    ingot_tensor *tensor, *in_place;
    assert_ok(ingot_buffer_open_file(path, &file, &err));
    assert_ok(ingot_buffer_map_file(path, &mapped, &err));
    assert_fails(ingot_tensor_from_buffer(file, 5, INGOT_DTYPE_F32, SHAPE(2, 2), 2, &tensor, &err),
                 INGOT_ERR_STORAGE_TOO_SMALL, "offset 5");
    assert_ok(ingot_tensor_from_buffer(file, 4, INGOT_DTYPE_F32, SHAPE(2, 2), 2, &tensor, &err));
    assert_true(ingot_tensor_maps_in_place(tensor));
    const void *data;
    assert_fails(ingot_tensor_data(tensor, &data, &err), INGOT_ERR_WRONG_BACKEND, "map");
    assert_ok(ingot_tensor_map(tensor, &in_place, &err));
    assert_ok(ingot_tensor_data(in_place, &data, &err));
    assert_memory_equal(data, values + 1, 16);
    *(float *)data = -1; /* As a borrower might, though it should not. That reaches no other reader of the file. */
    float first;
    assert_ok(ingot_buffer_read(mapped, 4, &first, sizeof first, &err));
    assert_true(first == values[1]);
    ingot_tensor_release(in_place);
    ingot_buffer_release(mapped);

    float got[4];
    assert_int_equal(ftruncate(descriptor, 10), 0);
    assert_fails(ingot_tensor_read(tensor, 0, 4, INGOT_DTYPE_F32, got, &err), INGOT_ERR_TRUNCATED, "truncated");
    assert_fails(ingot_tensor_map(tensor, &in_place, &err), INGOT_ERR_TRUNCATED, "truncated");
    ingot_tensor_release(tensor);
    ingot_buffer_release(file);
    close(descriptor);
    unlink(path);
    assert_fails(ingot_buffer_open_file(path, &file, &err), INGOT_ERR_NOT_FOUND, "cannot open");
#if defined(_WIN32)
    assert_fails(ingot_buffer_open_file("NUL", &file, &err), INGOT_ERR_IO, "regular file");
#else
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_fails(ingot_buffer_open_file(path, &file, &err), INGOT_ERR_IO, "regular file");
    unlink(path);
#endif
}

static void absent_devices_are_named(void **state) {
    (void)state;
    ingot_device device;
    ingot_buffer *buffer;
    assert_ok(ingot_device_parse("Metal:1", &device, &err));
    assert_true(device.backend == INGOT_BACKEND_METAL && device.index == 1 && !ingot_device_description(device));
    assert_fails(ingot_buffer_allocate(device, 8, &buffer, &err), INGOT_ERR_BACKEND_UNAVAILABLE, "metal");
    assert_fails(ingot_buffer_allocate((ingot_device){.index = 1}, 8, &buffer, &err), INGOT_ERR_BACKEND_UNAVAILABLE,
                 "cpu:1");
    assert_fails(ingot_device_parse("cuda:", &device, &err), INGOT_ERR_INVALID_ARGUMENT, "cuda:");
    assert_fails(ingot_buffer_allocate(CPU, UINT64_MAX, &buffer, &err), INGOT_ERR_NO_MEMORY, "18446744073709551615");
}

/* The CPU backend with its addresses hidden stands in for a device. */
static void device_buffers_follow_the_same_rules(void **state) {
    (void)state;
    ingot_backend_ops hidden = ingot_backend_cpu;
    hidden.host_address = NULL;
    ingot_buffer *buffer;
    ingot_bundle *table;
    ingot_storage *storage, *clone;
    ingot_tensor *owned;
    const ingot_slot slot = {INGOT_DTYPE_I8, 2, SHAPE(2, 2), .strides = (int64_t[]){1, 2}};
    assert_ok(ingot_buffer_allocate_with(&hidden, (ingot_device){INGOT_BACKEND_METAL, 0}, 4, &buffer, &err));
    assert_ok(ingot_buffer_write(&buffer, 0, "abcd", 4, &err));
    assert_ok(ingot_bundle_compose(&slot, 1, &table, &err));
    assert_ok(ingot_storage_from_bundle(buffer, INGOT_DTYPE_I8, table, &storage, &err));
    assert_ok(ingot_storage_clone(storage, &clone, &err));
    assert_ok(ingot_storage_set(clone, INGOT_DTYPE_I8, 1, "x", &err));
    void *data;
    assert_fails(ingot_storage_mutable_data(clone, INGOT_DTYPE_I8, &data, &err), INGOT_ERR_WRONG_BACKEND, "metal:0");
    assert_ok(ingot_tensor_copy_of_slot(clone, 0, &owned, &err));
    assert_int_equal(ingot_tensor_device(owned).backend, INGOT_BACKEND_METAL);
    char got[9] = {0};
    assert_ok(ingot_buffer_read(buffer, 0, got, 4, &err));
    assert_ok(ingot_buffer_read(ingot_storage_buffer(ingot_tensor_storage(owned)), 0, got + 4, 4, &err));
    assert_string_equal(got, "abcdacxd");
    ingot_tensor_release(owned);
    ingot_storage_release(clone);
    ingot_storage_release(storage);
    ingot_bundle_release(table);
    ingot_buffer_release(buffer);
}

/* Reads its own clone, then writes it; so the last thread to let go of the shared bytes writes them in place. */
static void *use_clone(void *storage) {
    int32_t first = 0, again = 0;
    const bool right = ingot_storage_get(storage, INGOT_DTYPE_I32, 0, &first, NULL) == INGOT_OK &&
                       ingot_storage_set(storage, INGOT_DTYPE_I32, 0, &(int32_t){first + 1}, NULL) == INGOT_OK &&
                       ingot_storage_get(storage, INGOT_DTYPE_I32, 0, &again, NULL) == INGOT_OK && first == 7 &&
                       again == 8;
    ingot_storage_release(storage);
    return right ? NULL : "wrong";
}

static void threads_never_see_each_others_writes(void **state) {
    (void)state;
    enum { THREADS = 4 };
    for (int round = 0; round < 50; round++) {
        ingot_storage *clones[THREADS];
        pthread_t threads[THREADS];
        assert_ok(ingot_storage_copy_of(INGOT_DTYPE_I32, (int32_t[]){7, 7}, 2, &clones[0], &err));
        for (int i = 1; i < THREADS; i++) assert_ok(ingot_storage_clone(clones[0], &clones[i], &err));
        for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, use_clone, clones[i]), 0);
        for (int i = 0; i < THREADS; i++) {
            void *complaint;
            assert_int_equal(pthread_join(threads[i], &complaint), 0);
            assert_null(complaint);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrapped_memory_is_released_once_and_never_shared_writable),
        cmocka_unit_test(files_are_read_mapped_and_may_shrink),
        cmocka_unit_test(absent_devices_are_named),
        cmocka_unit_test(device_buffers_follow_the_same_rules),
        cmocka_unit_test(threads_never_see_each_others_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
