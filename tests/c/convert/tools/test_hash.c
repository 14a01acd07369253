/* Hashes, and tensors that several threads ask a model for at once. */
#include "base/parallel.h"
#include "models.h"
#include "support/scratch_folder.h"

enum { TENSORS = 50, ASKERS = 4 };

/* Of the four bytes of 1.0F. */
#define HASH_OF_ONE "e00e5eb9444182f352323374ef4e08ebcb784725fdd4fd612d7730540b3e0c8c"

static ingot_model *saved_model(void) {
    ingot_model *model = with_tensor(NULL, "complex", matrix_of(INGOT_DTYPE_C64, (float[]){1, 2}, 1, 1));
    for (int i = 1; i < TENSORS; i++)
        model = with_tensor(model, (char[]){'t', (char)('A' + i), '\0'}, matrix_of(INGOT_DTYPE_I32, &i, 1, 1));
    assert_ok(ingot_model_save(model, "m.safetensors", NULL, &err));
    ingot_model_close(model);
    assert_ok(ingot_model_open("m.safetensors", NULL, &model, &err));
    return model;
}

static void each_tensor_has_the_hash_of_its_values(void **state) {
    (void)state;
    ingot_model *model = saved_model();
    ingot_hash hashes[TENSORS], alone;
    assert_ok(ingot_model_hashes(model, &(ingot_run_options){sizeof(ingot_run_options), .threads = 3}, hashes, &err));
    for (size_t i = 0; i < TENSORS; i++) {
        const char *name = ingot_model_tensor_info(model, i)->name;
        ingot_tensor *tensor;
        assert_ok(ingot_model_get(model, name, &tensor, &err));
        assert_ok(ingot_tensor_hash(tensor, NULL, &alone, &err));
        ingot_tensor_release(tensor);
        assert_string_equal(hashes[i].hex, alone.hex);
        assert_int_equal(strcmp(alone.hex, HASH_OF_ONE) == 0, strcmp(name, "tB") == 0);
        assert_int_equal(strlen(alone.hex), strcmp(name, "complex") == 0 ? 0 : 64);
    }
    ingot_model_close(model);
}

typedef struct {
    ingot_model *model;
    ingot_tensor *given[TENSORS * ASKERS];
} asking;

static ingot_status ask(void *context, size_t worker, uint64_t job, ingot_error *err) {
    (void)worker;
    asking *a = context;
    return ingot_model_tensor(a->model, job / ASKERS, &a->given[job], err);
}

static void threads_that_ask_at_once_get_one_tensor(void **state) {
    (void)state;
    asking a = {.model = saved_model()};
    assert_ok(ingot_parallel(ASKERS, TENSORS * ASKERS, ask, &a, &err));
    ingot_model_close(a.model);
    for (size_t i = 0; i < TENSORS * ASKERS; i++) {
        assert_ptr_equal(a.given[i], a.given[i - i % ASKERS]);
        assert_int_equal(ingot_tensor_elements(a.given[i]), 1);
    }
    for (size_t i = 0; i < TENSORS * ASKERS; i++) ingot_tensor_release(a.given[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_tensor_has_the_hash_of_its_values),
        scratch_test(threads_that_ask_at_once_get_one_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
