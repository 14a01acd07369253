#include "os/environment.h"

#include <string.h>

#include "os/file.h"
#include "os/thread.h"
#include "os/windows/native.h"

typedef struct kept_text {
    struct kept_text *next;
    char text[];
} kept_text;

/* Callers hold on to a value, so each different one is kept until the process ends. */
static const char *keep(const wchar_t *wide) {
    static ingot_os_mutex lock = INGOT_OS_MUTEX_INIT;
    static kept_text *all;
    char *text;
    if (ingot_windows_narrow(wide, &text) != 0) return NULL;
    ingot_os_lock(&lock);
    kept_text *kept = all;
    while (kept && strcmp(kept->text, text) != 0) kept = kept->next;
    if (!kept && (kept = malloc(sizeof *kept + strlen(text) + 1))) {
        memcpy(kept->text, text, strlen(text) + 1);
        kept->next = all;
        all = kept;
    }
    ingot_os_unlock(&lock);
    free(text);
    return kept ? kept->text : NULL;
}

const char *ingot_os_variable(const char *name) {
    wchar_t *wide_name, value[32768];
    if (ingot_windows_widen(name, &wide_name) != 0) return NULL;
    const DWORD length = GetEnvironmentVariableW(wide_name, value, ARRAYSIZE(value));
    free(wide_name);
    return length > 0 && length < ARRAYSIZE(value) ? keep(value) : NULL;
}

const char *ingot_os_temporary_folder(void) {
    const char *chosen = ingot_os_variable("TMPDIR");
    if (chosen) return chosen;
    wchar_t path[MAX_PATH + 2];
    const DWORD length = GetTempPathW(ARRAYSIZE(path), path);
    const char *folder = length > 0 && length < ARRAYSIZE(path) ? keep(path) : NULL;
    return folder ? folder : ".";
}
