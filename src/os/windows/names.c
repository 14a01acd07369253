/* The half of os/file.h that deals in paths. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "os/file.h"
#include "os/windows/native.h"

static bool is_link(HANDLE file) {
    FILE_ATTRIBUTE_TAG_INFO info;
    return GetFileInformationByHandleEx(file, FileAttributeTagInfo, &info, sizeof info) &&
           (info.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) && IsReparseTagNameSurrogate(info.ReparseTag);
}

static int facts_of(const char *path, DWORD flags, ingot_os_facts *out) {
    *out = (ingot_os_facts){0};
    HANDLE file;
    int cause = ingot_windows_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, flags, &file);
    if (cause) return cause;
    cause = ingot_os_file_facts((ingot_os_file)file, out);
    if (!cause && (flags & FILE_FLAG_OPEN_REPARSE_POINT) && is_link(file)) out->kind = INGOT_OS_LINK;
    CloseHandle(file);
    return cause;
}

int ingot_os_path_facts(const char *path, ingot_os_facts *out) { return facts_of(path, 0, out); }
int ingot_os_link_facts(const char *path, ingot_os_facts *out) {
    return facts_of(path, FILE_FLAG_OPEN_REPARSE_POINT, out);
}

/* For a folder, that right is the one to add a file. */
int ingot_os_check_writable(const char *path) {
    HANDLE file;
    const int cause = ingot_windows_open(path, FILE_WRITE_DATA, OPEN_EXISTING, 0, &file);
    if (!cause) CloseHandle(file);
    return cause == EBUSY ? 0 : cause;
}

/* Undoes what ingot_windows_path() adds, and frees `wide`. */
static int finish_path(wchar_t *wide, char **out) {
    wchar_t *start = wide;
    if (wcsncmp(wide, L"\\\\?\\UNC\\", 8) == 0) *(start += 6) = '\\';
    if (wcsncmp(wide, L"\\\\?\\", 4) == 0 && wide[4] && wide[5] == ':') start += 4;
    for (wchar_t *at = start; (at = wcschr(at, '\\'));) *at = '/';
    const int cause = ingot_windows_narrow(start, out);
    free(wide);
    return cause;
}

int ingot_os_absolute(const char *path, char **out) {
    wchar_t *wide;
    const int cause = ingot_windows_path(path, &wide);
    return cause ? cause : finish_path(wide, out);
}

/* Some drivers, as of RAM disks, cannot tell a file's path. They have no links either. */
int ingot_os_resolve(const char *path, char **out) {
    HANDLE file;
    const int cause = ingot_windows_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0, &file);
    if (cause) return cause;
    const DWORD room = GetFinalPathNameByHandleW(file, NULL, 0, 0) + 1;
    wchar_t *wide = calloc(room, sizeof *wide);
    const DWORD length = wide ? GetFinalPathNameByHandleW(file, wide, room, 0) : 0;
    CloseHandle(file);
    if (length > 0 && length < room) return finish_path(wide, out);
    free(wide);
    return ingot_os_absolute(path, out);
}

int ingot_os_list(const char *folder, int (*visit)(void *context, const char *name), void *context) {
    HANDLE names;
    int cause = ingot_windows_open(folder, FILE_LIST_DIRECTORY, OPEN_EXISTING, 0, &names);
    if (cause) return cause;
    _Alignas(FILE_ID_BOTH_DIR_INFO) char batch[32 << 10];
    while (!cause && GetFileInformationByHandleEx(names, FileIdBothDirectoryInfo, batch, sizeof batch)) {
        for (size_t at = 0, step = 1; !cause && step > 0; at += step) {
            const FILE_ID_BOTH_DIR_INFO *entry = (const void *)(batch + at);
            char name[4 * MAX_PATH] = "";
            const int length = (int)(entry->FileNameLength / sizeof(wchar_t));
            cause = cause_unless(
                WideCharToMultiByte(CP_UTF8, 0, entry->FileName, length, name, sizeof name - 1, NULL, NULL));
            if (!cause) cause = visit(context, name);
            step = entry->NextEntryOffset;
        }
    }
    const DWORD end = GetLastError();
    if (!cause && end != ERROR_NO_MORE_FILES && end != ERROR_FILE_NOT_FOUND) cause = ingot_windows_cause();
    CloseHandle(names);
    return cause == EINVAL ? ENOTDIR : cause;
}

static int act_on(const char *path, int (*act)(const wchar_t *path)) {
    wchar_t *wide;
    int cause = ingot_windows_path(path, &wide);
    if (!cause) cause = act(wide);
    free(wide);
    return cause;
}

/* Virus scanners and indexers open a new file for a moment, and may not share it. */
static bool waits_for_others(unsigned *tries) {
    enum { MOST_TRIES = 10 };
    if (GetLastError() != ERROR_SHARING_VIOLATION || *tries == MOST_TRIES) return false;
    Sleep(1U << (*tries)++);
    return true;
}

static int make_folder(const wchar_t *path) { return cause_unless(CreateDirectoryW(path, NULL)); }
static int remove_folder(const wchar_t *path) { return cause_unless(RemoveDirectoryW(path)); }

static int remove_file(const wchar_t *path) {
    if (DeleteFileW(path)) return 0;
    const DWORD attributes = GetFileAttributesW(path);
    if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY))
        SetFileAttributesW(path, FILE_ATTRIBUTE_NORMAL);
    for (unsigned tries = 0; !DeleteFileW(path);) {
        if (!waits_for_others(&tries)) return ingot_windows_cause();
    }
    return 0;
}

int ingot_os_make_folder(const char *path) { return act_on(path, make_folder); }
int ingot_os_remove_folder(const char *path) { return act_on(path, remove_folder); }
int ingot_os_remove(const char *path) { return act_on(path, remove_file); }

static int move(const wchar_t *from, const wchar_t *to, DWORD flags) {
    for (unsigned tries = 0; !MoveFileExW(from, to, flags);) {
        if (!waits_for_others(&tries)) return ingot_windows_cause();
    }
    return 0;
}

/* Since Windows 10, NTFS can replace a file that is open. */
static bool replace_as_posix_does(const char *from, const wchar_t *to) {
    enum { RENAME_WITH_FLAGS = 22, REPLACES = 1, AS_POSIX = 2, IGNORES_READ_ONLY = 0x40 };
    const size_t name_size = wcslen(to) * sizeof *to, size = sizeof(FILE_RENAME_INFO) + name_size;
    FILE_RENAME_INFO *info = calloc(size, 1);
    HANDLE file;
    bool is_done = false;
    if (info && ingot_windows_open(from, DELETE, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, &file) == 0) {
        memcpy(info, &(DWORD){REPLACES | AS_POSIX | IGNORES_READ_ONLY}, sizeof(DWORD));
        info->FileNameLength = (DWORD)name_size;
        memcpy(info->FileName, to, name_size + sizeof *to);
        is_done = SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_WITH_FLAGS, info, (DWORD)size);
        CloseHandle(file);
    }
    free(info);
    return is_done;
}

/* A file that is open or mapped can still be renamed. */
static int replace_in_two_steps(const wchar_t *from, const wchar_t *to) {
    static atomic_uint serial;
    if (GetFileAttributesW(to) & FILE_ATTRIBUTE_DIRECTORY) return EACCES; /* Or it is absent. */
    const size_t room = wcslen(to) + 64;
    wchar_t *aside = calloc(room, sizeof *aside);
    if (!aside) return ENOMEM;
    const int folder = (int)(wcsrchr(to, '\\') - to);
    int cause;
    do {
        swprintf(aside, room, L"%.*ls\\.ingot-%lu-%u.old", folder, to, GetCurrentProcessId(), serial++);
    } while ((cause = move(to, aside, 0)) == EEXIST);
    if (!cause && !(cause = move(from, to, 0))) {
        remove_file(aside);
    } else {
        move(aside, to, 0);
    }
    free(aside);
    return cause;
}

static int rename_file(const char *from, const char *to, bool replaces) {
    wchar_t *wide_from, *wide_to = NULL;
    int cause = ingot_windows_path(from, &wide_from);
    if (!cause) cause = ingot_windows_path(to, &wide_to);
    if (!cause) cause = move(wide_from, wide_to, replaces ? MOVEFILE_REPLACE_EXISTING : 0);
    if (cause == EACCES && replaces && wide_to)
        cause = replace_as_posix_does(from, wide_to) ? 0 : replace_in_two_steps(wide_from, wide_to);
    free(wide_from);
    free(wide_to);
    return cause;
}

int ingot_os_rename(const char *from, const char *to) { return rename_file(from, to, true); }
int ingot_os_rename_to_free_name(const char *from, const char *to) { return rename_file(from, to, false); }
