/* The CUDA backend over a mock driver that fails at each call in turn. */
#include "mock_cuda.h"
#include "shared.h"

static void each_failure_is_named_and_leaks_nothing(void **state) {
    (void)state;
    size_t out_of_memory = 0, other = 0;
    for (int calls = 0;; calls++) {
        ingot_error err;
        mock_cuda_fail_after(calls);
        const ingot_status status = round_trip((ingot_device){INGOT_BACKEND_CUDA, 1}, &err);
        assert_int_equal(mock_cuda_live_allocations(), 0);
        assert_int_equal(mock_cuda_pushed_contexts(), 0);
        if (status == INGOT_OK) break;
        assert_non_null(strstr(err.message, "cuda:1"));
        out_of_memory += status == INGOT_ERR_NO_DEVICE_MEMORY;
        other += status == INGOT_ERR_DEVICE;
        assert_int_equal(out_of_memory + other, calls + 1);
    }
    assert_true(out_of_memory >= 2 && other >= 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_failure_is_named_and_leaks_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
