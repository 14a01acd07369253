#include "os/windows/native.h"

#include <wchar.h>

int ingot_windows_cause(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_DELETE_PENDING: return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_PRIVILEGE_NOT_HELD: return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE: return EBUSY;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case ERROR_DISK_QUOTA_EXCEEDED: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT: return ENOMEM;
    case ERROR_INVALID_NAME:
    case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
    case ERROR_FILE_TOO_LARGE:
    case ERROR_FILE_SYSTEM_LIMITATION: return EFBIG;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_DIR_NOT_EMPTY: return ENOTEMPTY;
    case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
    case ERROR_TOO_MANY_OPEN_FILES: return EMFILE;
    case ERROR_NOT_SAME_DEVICE: return EXDEV;
    case ERROR_INVALID_PARAMETER: return EINVAL;
    default: return EIO;
    }
}

int ingot_windows_widen(const char *text, wchar_t **out) {
    const int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    *out = count > 0 ? calloc((size_t)count, sizeof **out) : NULL;
    if (!*out) return count > 0 ? ENOMEM : EILSEQ;
    MultiByteToWideChar(CP_UTF8, 0, text, -1, *out, count);
    return 0;
}

int ingot_windows_narrow(const wchar_t *text, char **out) {
    const int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    *out = size > 0 ? malloc((size_t)size) : NULL;
    if (!*out) return size > 0 ? ENOMEM : EILSEQ;
    WideCharToMultiByte(CP_UTF8, 0, text, -1, *out, size, NULL, NULL);
    return 0;
}

/* "C:\a" becomes "\\?\C:\a", and "\\host\a" becomes "\\?\UNC\host\a". A device's "\\.\a" stays. */
static void lift_limit(wchar_t *out, const wchar_t *full) {
    const bool is_remote = full[0] == '\\' && full[1] == '\\';
    const bool is_device = is_remote && (full[2] == '.' || full[2] == '?') && full[3] == '\\';
    const wchar_t *prefix = is_device ? L"" : is_remote ? L"\\\\?\\UNC" : L"\\\\?\\";
    full += is_remote && !is_device;
    wmemmove(out + wcslen(prefix), full, wcslen(full) + 1);
    wmemcpy(out, prefix, wcslen(prefix));
}

int ingot_windows_path(const char *path, wchar_t **out) {
    enum { LONGEST_PATH = 32767, LONGEST_PREFIX = 8 };
    *out = NULL;
    wchar_t *given;
    int cause = *path ? ingot_windows_widen(path, &given) : ENOENT;
    if (cause) return cause;
    wchar_t *full = malloc((LONGEST_PREFIX + LONGEST_PATH) * sizeof *full);
    const DWORD length = full ? GetFullPathNameW(given, LONGEST_PATH, full, NULL) : 0;
    cause = !full ? ENOMEM : length >= LONGEST_PATH ? ENAMETOOLONG : cause_unless(length > 0);
    free(given);
    if (cause) {
        free(full);
        return cause;
    }
    lift_limit(*out = full, full);
    return 0;
}

int ingot_windows_open(const char *path, DWORD access, DWORD disposition, DWORD flags, HANDLE *out) {
    *out = INVALID_HANDLE_VALUE;
    wchar_t *wide;
    int cause = ingot_windows_path(path, &wide);
    if (cause) return cause;
    *out = CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, disposition,
                       flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
    cause = cause_unless(*out != INVALID_HANDLE_VALUE);
    free(wide);
    return cause;
}
