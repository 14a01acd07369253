/* Control groups, as folders made here. */
#include <sys/stat.h>

#include "os/cpus.h"
#include "support/scratch_folder.h"

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    fputs(text, file);
    fclose(file);
}

static size_t quota_in(const char *groups) {
    write_file("groups", groups);
    return ingot_os_cpu_quota("groups", ".");
}

static void the_lowest_quota_of_a_group_and_its_ancestors_holds(void **state) {
    (void)state;
    assert_int_equal(mkdir("pod", 0777) || mkdir("pod/job", 0777), 0);
    write_file("pod/job/cpu.max", "max 100000\n");
    assert_int_equal(quota_in("0::/pod/job\n"), SIZE_MAX);
    write_file("pod/cpu.max", "250000 100000\n");
    write_file("cpu.max", "800000 100000\n");
    assert_int_equal(quota_in("0::/pod/job\n"), 3);
    assert_int_equal(quota_in("0::/\n"), 8);
    write_file("pod/job/cpu.max", "1000 100000\n");
    assert_int_equal(quota_in("0::/pod/job"), 1);
    assert_int_equal(ingot_os_cpu_quota("absent", "."), SIZE_MAX);
}

static void version_1_is_read_under_the_path_of_the_host(void **state) {
    (void)state;
    const char *const groups = "5:cpuset:/\n4:cpuacct,cpu:/docker/a:b\nodd\n0::/\n";
    assert_int_equal(mkdir("cpu", 0777), 0);
    write_file("cpu/cpu.cfs_period_us", "50000\n");
    write_file("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(quota_in(groups), SIZE_MAX);
    write_file("cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(quota_in(groups), 4);
    assert_int_equal(quota_in("5:cpuset:/\n"), SIZE_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(the_lowest_quota_of_a_group_and_its_ancestors_holds),
                                       scratch_test(version_1_is_read_under_the_path_of_the_host)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
