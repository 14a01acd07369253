/* The half of os/file.h that deals in open files. Those are overlapped, or else threads would take turns on each. */
#include "os/file.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "os/windows/native.h"

/* After windows.h, which they need. */
#include <winioctl.h>
#include <winternl.h>

/* These are ntdll's, which every process has. advapi32 has the like of the last two, but takes time to load. */
typedef NTSTATUS NTAPI transfer(HANDLE file, HANDLE event, void *routine, void *context, IO_STATUS_BLOCK *result,
                                void *bytes, ULONG size, const uint64_t *offset, ULONG *key);
transfer NtReadFile, NtWriteFile;
NTSTATUS NTAPI RtlGetLastNtStatus(void);
NTSTATUS NTAPI NtQuerySecurityObject(HANDLE object, SECURITY_INFORMATION part, void *out, ULONG room, ULONG *size);
NTSTATUS NTAPI NtSetSecurityObject(HANDLE object, SECURITY_INFORMATION part, void *description);

enum { IS_PENDING = 0x103 }; /* STATUS_PENDING, which the header makes unsigned. */

/* ---- Opening */

static int open_file(const char *path, DWORD access, DWORD disposition, DWORD flags, ingot_os_file *out) {
    HANDLE file;
    const int cause = ingot_windows_open(path, access, disposition, flags | FILE_FLAG_OVERLAPPED, &file);
    *out = (ingot_os_file)file;
    return cause;
}

int ingot_os_open(const char *path, ingot_os_file *out) { return open_file(path, GENERIC_READ, OPEN_EXISTING, 0, out); }

int ingot_os_open_to_write(const char *path, ingot_os_file *out) {
    return open_file(path, GENERIC_WRITE, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, out);
}

int ingot_os_create(const char *path, ingot_os_file *out) {
    return open_file(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT, out);
}

int ingot_os_create_unnamed(const char *folder, ingot_os_file *out) {
    (void)folder;
    *out = INGOT_OS_NO_FILE;
    return ENOTSUP;
}

int ingot_os_give_name(ingot_os_file file, const char *path) {
    (void)file, (void)path;
    return ENOTSUP;
}

int ingot_os_create_temporary(const char *folder, ingot_os_file *out) {
    static atomic_uint serial;
    *out = INGOT_OS_NO_FILE;
    const size_t room = strlen(folder) + 64;
    char *path = malloc(room);
    int cause = path ? EEXIST : ENOMEM;
    while (cause == EEXIST) {
        snprintf(path, room, "%s/ingot-%lu-%u", folder, GetCurrentProcessId(), serial++);
        cause = open_file(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                          FILE_FLAG_DELETE_ON_CLOSE | FILE_ATTRIBUTE_TEMPORARY, out);
    }
    free(path);
    return cause;
}

/* A process may have millions. */
double ingot_os_share_of_files_open(ingot_os_file file) {
    (void)file;
    return 0;
}

void ingot_os_close(ingot_os_file file) {
    if (file != INGOT_OS_NO_FILE) CloseHandle(handle_of(file));
}

/* The lock is to have the file open, and not share it. While its last holder closes it, access is denied. */
int ingot_os_try_lock_path(const char *path, ingot_os_file *out) {
    const LONG is_being_removed = (LONG)0xC0000056;
    *out = INGOT_OS_NO_FILE;
    wchar_t *wide;
    int cause = ingot_windows_path(path, &wide);
    if (cause) return cause;
    *out = (ingot_os_file)CreateFileW(wide, GENERIC_WRITE, 0, NULL, OPEN_ALWAYS,
                                      FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    cause = cause_unless(*out != INGOT_OS_NO_FILE);
    if (cause == EBUSY || (cause && RtlGetLastNtStatus() == is_being_removed)) cause = EAGAIN;
    free(wide);
    return cause;
}

void ingot_os_unlock_path(const char *path, ingot_os_file file) {
    (void)path;
    ingot_os_close(file);
}

/* ---- Open files */

int ingot_os_file_facts(ingot_os_file file, ingot_os_facts *out) {
    *out = (ingot_os_facts){.kind = INGOT_OS_SPECIAL};
    if (GetFileType(handle_of(file)) != FILE_TYPE_DISK) return 0;
    BY_HANDLE_FILE_INFORMATION info;
    FILE_BASIC_INFO times;
    if (!GetFileInformationByHandle(handle_of(file), &info) ||
        !GetFileInformationByHandleEx(handle_of(file), FileBasicInfo, &times, sizeof times))
        return ingot_windows_cause();
    out->kind = info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? INGOT_OS_FOLDER : INGOT_OS_REGULAR;
    out->size = (uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow;
    out->identity =
        (ingot_os_identity){info.dwVolumeSerialNumber, (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow};
    out->changed =
        (uint64_t)times.ChangeTime.QuadPart + (uint64_t)times.LastWriteTime.QuadPart; /* FAT has only the second. */
    return 0;
}

/* A request that does not end at once needs an event of its own to wait on, or else is polled. Under Wine all end at
 * once and an event costs a trip to its server, so events are used only after one has not. Idle ones are kept. */
static atomic_bool needs_events;
static _Atomic(HANDLE) idle_events[64];

typedef struct {
    HANDLE event; /* May be NULL. */
    IO_STATUS_BLOCK result;
} request;

static request begin_request(void) {
    request r = {.result.Status = IS_PENDING};
    if (!needs_events) return r;
    for (size_t i = 0; !r.event && i < ARRAYSIZE(idle_events); i++) r.event = atomic_exchange(&idle_events[i], NULL);
    if (!r.event) r.event = CreateEventW(NULL, TRUE, FALSE, NULL);
    return r;
}

/* `status` is what starting it gave. This returns Windows' error, or 0. */
static DWORD end_request(request *r, NTSTATUS status) {
    if (status == IS_PENDING) {
        /* Wine says so even of a request that has ended. */
        if (__atomic_load_n(&r->result.Status, __ATOMIC_ACQUIRE) == IS_PENDING) needs_events = true;
        if (r->event) WaitForSingleObject(r->event, INFINITE);
        while ((status = __atomic_load_n(&r->result.Status, __ATOMIC_ACQUIRE)) == IS_PENDING) Sleep(1);
    }
    for (size_t i = 0; r->event && i < ARRAYSIZE(idle_events); i++)
        r->event = atomic_exchange(&idle_events[i], r->event);
    if (r->event) CloseHandle(r->event);
    return RtlNtStatusToDosError(status);
}

/* The end of a file is no failure: nothing is moved there. */
static int move_bytes(transfer *move, ingot_os_file file, uint64_t offset, char *bytes, size_t size, size_t *moved) {
    enum { LARGEST_STEP = 16 << 20 }; /* Network file systems run short of memory on large requests. */
    for (*moved = 0; *moved < size;) {
        const ULONG step = size - *moved < LARGEST_STEP ? (ULONG)(size - *moved) : LARGEST_STEP;
        const uint64_t place = offset + *moved;
        request r = begin_request();
        const DWORD error =
            end_request(&r, move(handle_of(file), r.event, NULL, NULL, &r.result, bytes + *moved, step, &place, NULL));
        SetLastError(error);
        if (error || r.result.Information == 0) return cause_unless(!error || error == ERROR_HANDLE_EOF);
        *moved += r.result.Information;
    }
    return 0;
}

int ingot_os_read_at(ingot_os_file file, uint64_t offset, void *dst, size_t size, size_t *got) {
    return move_bytes(NtReadFile, file, offset, dst, size, got);
}

int ingot_os_write_at(ingot_os_file file, uint64_t offset, const void *src, size_t size) {
    size_t done;
    const int cause = move_bytes(NtWriteFile, file, offset, (char *)src, size, &done);
    return !cause && done < size ? ENOSPC : cause;
}

void ingot_os_start_reading(ingot_os_file file, uint64_t offset, uint64_t size) {
    (void)file, (void)offset, (void)size;
}
void ingot_os_start_flush(ingot_os_file file) { (void)file; }

static int set_size(ingot_os_file file, uint64_t size) {
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = (LONGLONG)size};
    return cause_unless(SetFileInformationByHandle(handle_of(file), FileEndOfFileInfo, &end, sizeof end));
}

/* A write beyond all earlier ones would first fill the gap with zeros, unless the file is sparse. A sparse file takes
 * no space ahead, so a plain one shows first that there is enough. That is cut back to one byte: under Wine, ext4 takes
 * a cut to none as its cue to write the whole file out on closing. */
int ingot_os_reserve(ingot_os_file file, uint64_t size) {
    enum { SMALLEST_SPARSE = 16 << 20 };
    int cause = size > INT64_MAX ? EFBIG : set_size(file, size);
    if (cause || size < SMALLEST_SPARSE || (cause = set_size(file, 1))) return cause;
    request r = begin_request(); /* It may fail: FAT has no sparse files. */
    end_request(&r,
                NtFsControlFile(handle_of(file), r.event, NULL, NULL, &r.result, FSCTL_SET_SPARSE, NULL, 0, NULL, 0));
    return set_size(file, size);
}

int ingot_os_flush(ingot_os_file file, bool to_disk) {
    return cause_unless(!to_disk || FlushFileBuffers(handle_of(file)));
}

/* ---- Rights */

static void copy_security(ingot_os_file file, HANDLE old, SECURITY_INFORMATION part, DWORD access) {
    ULONG size = 0;
    NtQuerySecurityObject(old, part, NULL, 0, &size);
    void *description = size > 0 ? malloc(size) : NULL;
    if (description && NtQuerySecurityObject(old, part, description, size, &size) >= 0) {
        HANDLE again = ReOpenFile(handle_of(file), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, 0);
        if (again != INVALID_HANDLE_VALUE) NtSetSecurityObject(again, part, description);
        ingot_os_close((ingot_os_file)again);
    }
    free(description);
}

void ingot_os_copy_permissions(ingot_os_file file, const char *path, bool stays_writable) {
    HANDLE old;
    if (ingot_windows_open(path, READ_CONTROL | FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0, &old) != 0) return;
    copy_security(file, old, DACL_SECURITY_INFORMATION, WRITE_DAC);
    FILE_BASIC_INFO info;
    if (!stays_writable && GetFileInformationByHandleEx(old, FileBasicInfo, &info, sizeof info) &&
        (info.FileAttributes & FILE_ATTRIBUTE_READONLY)) {
        info = (FILE_BASIC_INFO){.FileAttributes = FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_ARCHIVE};
        SetFileInformationByHandle(handle_of(file), FileBasicInfo, &info, sizeof info);
    }
    CloseHandle(old);
}

void ingot_os_copy_owner(ingot_os_file file, const char *path) {
    HANDLE old;
    if (ingot_windows_open(path, READ_CONTROL, OPEN_EXISTING, 0, &old) != 0) return;
    copy_security(file, old, OWNER_SECURITY_INFORMATION, WRITE_OWNER);
    CloseHandle(old);
}
