#include "job.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ingot/hub.h>

void job_set_error(job *j, ingot_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    j->error.status = status;
    vsnprintf(j->error.message, sizeof j->error.message, format, arguments);
    va_end(arguments);
}

void job_set_file_error(job *j, const char *path, const char *remedy) {
    j->error.os_error = errno;
    job_set_error(j, errno == ENOENT ? INGOT_ERR_NOT_FOUND : INGOT_ERR_IO, "%s: %s%s", path, strerror(errno), remedy);
}

bool job_reports_to_python(void) { return getenv("INGOT_COMPANION_REPORTS") != NULL; }

int job_give_up(const job *j) {
    if (job_reports_to_python()) fprintf(stderr, "@status %d %d\n", (int)j->error.status, j->error.os_error);
    return cli_fail(&j->error);
}

void job_warn(job *j, const char *format, ...) {
    char line[INGOT_ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (j->progress.is_drawn) fputs("\r\033[K", stderr);
    cli_complain("warning: %s", line);
}

void job_expect(job *j, uint64_t total) {
    cli_progress_finish(&j->progress);
    cli_progress_start(&j->progress);
    j->progress.unit = " tokens";
    j->done = 0;
    j->total = total;
}

bool job_goes_on(job *j) {
    if (j->total == 0) return cli_progress_report(&j->progress, 0, 1);
    if (j->done != j->reported && job_reports_to_python()) {
        fprintf(stderr, "@progress %" PRIu64 " %" PRIu64 "\n", j->reported = j->done, j->total);
        fflush(stderr);
    }
    return cli_progress_report(&j->progress, j->done, j->total);
}

int job_threads(const job *j) {
    enum { MOST = 512 }; /* ggml's limit. */
    if (j->options->threads) return (int)smaller(j->options->threads, MOST);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (int)smaller((size_t)CPU_COUNT(&allowed), MOST);
#endif
    return (int)smaller((size_t)sysconf(_SC_NPROCESSORS_ONLN), MOST);
}

job_path job_temporary_path(const char *extension) {
    const char *folder = getenv("TMPDIR"); /* /tmp is often in memory. */
    job_path path;
    snprintf(path.text, sizeof path.text, "%s/ingot-%ld%s", folder && *folder ? folder : "/var/tmp", (long)getpid(),
             extension);
    return path;
}

ingot_status job_protect(job *j, const char *input, const char *output) {
    struct stat in, out;
    if (stat(input, &in) != 0 || stat(output, &out) != 0 || in.st_dev != out.st_dev || in.st_ino != out.st_ino)
        return INGOT_OK;
    return job_fail(j, INGOT_ERR_EXISTS, "%s: it is also an input; write to another file", output);
}

char *job_short_name(const char *path) {
    char *shown;
    ingot_error error;
    if (ingot_address_shown(path, &shown, &error) != INGOT_OK) exit(cli_fail(&error));
    size_t end = strlen(shown);
    while (end > 1 && shown[end - 1] == '/') end--;
    size_t start = end;
    while (start > 0 && shown[start - 1] != '/') start--;
    char *name = memcpy(cli_allocate(end - start + 1, 1), shown + start, end - start);
    ingot_free(shown);
    return name;
}
