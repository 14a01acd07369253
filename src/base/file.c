#include "base/file.h"

#include <inttypes.h>

#include "base/error.h"

ingot_status ingot_file_open(const char *path, ingot_os_file *file, ingot_os_facts *facts, ingot_error *err) {
    INGOT_TRY(ingot_check_os(ingot_os_open(path, file), "cannot open", err));
    ingot_status status = ingot_check_os(ingot_os_file_facts(*file, facts), "cannot open", err);
    if (status == INGOT_OK && facts->kind != INGOT_OS_REGULAR) {
        status = ingot_fail(err, INGOT_ERR_IO, "%s",
                            facts->kind == INGOT_OS_FOLDER ? "is a folder, not a file" : "is not a regular file");
    }
    if (status != INGOT_OK) ingot_os_close(*file);
    return status;
}

ingot_status ingot_file_read_at(ingot_os_file file, uint64_t offset, void *dst, size_t size, ingot_error *err) {
    size_t got;
    INGOT_TRY(ingot_check_os(ingot_os_read_at(file, offset, dst, size, &got), "cannot read", err));
    if (got == size) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_TRUNCATED, "truncated while being read: byte %" PRIu64 " is gone", offset + got);
}

ingot_status ingot_file_write_at(ingot_os_file file, uint64_t offset, const void *src, size_t size, ingot_error *err) {
    return ingot_check_os(ingot_os_write_at(file, offset, src, size), "cannot write", err);
}
