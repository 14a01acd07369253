#include "system.h"

#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>
#include <windows.h>

#include "print.h"

enum { LONGEST_LINE = 32768 }; /* Of a command, or a path. */

static char *narrow(const wchar_t *text) {
    const int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *out = cli_allocate((size_t)size, 1);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, out, size, NULL, NULL);
    return out;
}

static wchar_t *widen(const char *text) {
    wchar_t *out = cli_allocate(strlen(text) + 1, sizeof *out);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, out, (int)strlen(text) + 1);
    return out;
}

/* ---- The console, which outlives the program */

static UINT old_code_page;
static DWORD old_mode;
static bool is_terminal;

static void set_up_console(void) {
    old_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
    is_terminal = GetConsoleMode(errors, &old_mode) &&
                  SetConsoleMode(errors, old_mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

static void restore_console(void) {
    if (old_code_page) SetConsoleOutputCP(old_code_page);
    if (is_terminal) SetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), old_mode);
}

bool cli_stderr_is_terminal(void) { return is_terminal; }

int cli_terminal_columns(void) {
    CONSOLE_SCREEN_BUFFER_INFO info;
    return GetConsoleScreenBufferInfo(GetStdHandle(STD_ERROR_HANDLE), &info)
               ? info.srWindow.Right - info.srWindow.Left + 1
               : 0;
}

/* ---- Interrupts */

static _Atomic cli_catching catches;
static atomic_bool is_interrupted;

/* It runs on a thread of its own. If the window is being closed, the process ends when this returns, so it leaves time
 * for unfinished files to be removed. */
static BOOL WINAPI take_interrupt(DWORD event) {
    enum { MILLISECONDS_TO_CLEAN_UP = 4000 };
    if (catches == CLI_CATCH_NONE) {
        restore_console();
        ExitProcess(STATUS_CONTROL_C_EXIT);
    }
    if (catches == CLI_CATCH_ONE) catches = CLI_CATCH_NONE;
    is_interrupted = true;
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(MILLISECONDS_TO_CLEAN_UP);
    return TRUE;
}

void cli_catch_interrupts(cli_catching catching) { catches = catching; }
bool cli_is_interrupted(void) { return is_interrupted; }
void cli_end_by_interrupt(void) { exit((int)STATUS_CONTROL_C_EXIT); }

/* ---- The process */

int wmain(int count, wchar_t **wide_words) {
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    setvbuf(stderr, NULL, _IOFBF, 4096); /* Windows cannot buffer by lines, so each message is flushed. */
    set_up_console();
    atexit(restore_console);
    SetConsoleCtrlHandler(take_interrupt, TRUE);
    char **words = cli_allocate((size_t)count + 1, sizeof *words);
    for (int i = 0; i < count; i++) words[i] = narrow(wide_words[i]);
    return cli_main(count, words);
}

/* As the C runtime will split it: backslashes count double before a quote. */
static char *append_quoted(char *end, const char *word) {
    *end++ = '"';
    for (size_t backslashes = 0;; backslashes = *word++ == '\\' ? backslashes + 1 : 0) {
        const size_t added = *word == '"' ? backslashes + 1 : *word ? 0 : backslashes;
        end = (char *)memset(end, '\\', added) + added;
        if (!*word) return end + sprintf(end, "\" ");
        *end++ = *word;
    }
}

/* Never in the working folder, which may be a downloaded model's. */
static bool find_program(const char *program, wchar_t out[LONGEST_LINE]) {
    wchar_t *name = widen(program), *folder = cli_allocate(LONGEST_LINE, sizeof *folder);
    GetModuleFileNameW(NULL, folder, LONGEST_LINE - 1);
    wchar_t *separator = wcsrchr(folder, '\\');
    if (separator) *separator = 0;
    const wchar_t *path = _wgetenv(L"PATH");
    const bool is_found = (separator && SearchPathW(folder, name, L".exe", LONGEST_LINE, out, NULL)) ||
                          (path && *path && SearchPathW(path, name, L".exe", LONGEST_LINE, out, NULL));
    free(folder);
    free(name);
    return is_found;
}

/* Windows cannot replace a process, so this one waits, and leaves Ctrl-C to the other. */
int cli_become(const char *program, char **words) {
    static wchar_t path[LONGEST_LINE];
    if (!find_program(program, path)) return ENOENT;
    size_t room = 1;
    for (char **word = words; *word; word++) room += 2 * strlen(*word) + sizeof "\"\"";
    char *line = cli_allocate(room, 1), *end = line;
    for (char **word = words; *word; word++) end = append_quoted(end, *word);
    wchar_t *wide_line = widen(line);
    STARTUPINFOW start = {.cb = sizeof start};
    PROCESS_INFORMATION child;
    const bool has_started = CreateProcessW(path, wide_line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child);
    free(wide_line);
    free(line);
    if (!has_started) return ENOEXEC;
    catches = CLI_CATCH_ALL;
    DWORD status = 1;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    exit((int)status);
}

FILE *cli_open_to_read(const char *path) {
    wchar_t *wide = widen(path);
    FILE *file = _wfopen(wide, L"rb");
    free(wide);
    return file;
}

const char *cli_name_in_path(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && !strchr("/\\:", name[-1])) name--;
    return name;
}

double cli_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; /* On Windows it counts time gone by. */ }
