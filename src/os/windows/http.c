/* WinHTTP, used asynchronously so that a wait can be left. It is loaded late, as that takes longer than a small job. */
#include "os/http.h"

#include <wchar.h>

#include "os/library.h"
#include "os/thread.h"
#include "os/windows/native.h"

/* After windows.h, which it needs. */
#include <winhttp.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(WinHttpOpen) X(WinHttpCloseHandle) X(WinHttpCrackUrl) X(WinHttpConnect) X(WinHttpOpenRequest) \
    X(WinHttpSetOption) X(WinHttpSetTimeouts) X(WinHttpSetStatusCallback) X(WinHttpSendRequest) \
    X(WinHttpReceiveResponse) X(WinHttpQueryHeaders) X(WinHttpQueryDataAvailable) X(WinHttpReadData)
/* clang-format on */
#define SYMBOL(function) INGOT_OS_SYMBOL(api, function)

static struct { FUNCTIONS(INGOT_OS_MEMBER) } api;
static bool is_loaded;

static void load(void) {
    static const ingot_os_symbol symbols[] = {FUNCTIONS(SYMBOL)};
    is_loaded = ingot_os_load_library("winhttp.dll", symbols, ARRAYSIZE(symbols));
}

bool ingot_os_http_load(void) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, load);
    return is_loaded;
}

void *ingot_os_http_open(const char *agent, const char *proxy) {
    const DWORD access = !proxy   ? WINHTTP_ACCESS_TYPE_AUTOMATIC_PROXY
                         : *proxy ? WINHTTP_ACCESS_TYPE_NAMED_PROXY
                                  : WINHTTP_ACCESS_TYPE_NO_PROXY;
    wchar_t *wide_agent, *wide_proxy = NULL;
    HINTERNET session = NULL;
    if (ingot_windows_widen(agent, &wide_agent) == 0 &&
        (!proxy || !*proxy || ingot_windows_widen(proxy, &wide_proxy) == 0))
        session = api.WinHttpOpen(wide_agent, access, wide_proxy, NULL, WINHTTP_FLAG_ASYNC);
    free(wide_agent);
    free(wide_proxy);
    return session;
}

void ingot_os_http_close(void *session) { api.WinHttpCloseHandle(session); }

/* WinHTTP may use this after a request is given up, so its last notice frees it. */
typedef struct {
    HINTERNET handle;
    HANDLE has_stepped;
    DWORD error, size; /* Of the latest step. */
    wchar_t *headers;
    char data[256 << 10];
} exchange;

static void free_exchange(exchange *x) {
    if (x->has_stepped) CloseHandle(x->has_stepped);
    free(x->headers);
    free(x);
}

static void CALLBACK take_notice(HINTERNET handle, DWORD_PTR context, DWORD notice, void *detail, DWORD size) {
    (void)handle;
    exchange *x = (exchange *)context;
    if (notice == WINHTTP_CALLBACK_STATUS_HANDLE_CLOSING) free_exchange(x);
    if (!(notice & WINHTTP_CALLBACK_FLAG_ALL_COMPLETIONS)) return;
    x->error = notice == WINHTTP_CALLBACK_STATUS_REQUEST_ERROR ? ((WINHTTP_ASYNC_RESULT *)detail)->dwError : 0;
    x->size = notice == WINHTTP_CALLBACK_STATUS_DATA_AVAILABLE ? *(DWORD *)detail : size;
    SetEvent(x->has_stepped);
}

/* This and those below return 0, or Windows' error. */
static DWORD await(exchange *x, const ingot_os_http_request *request, BOOL has_started) {
    enum { WATCH_MILLISECONDS = 20 };
    if (!has_started) return GetLastError();
    const double deadline = ingot_os_seconds() + request->silent_seconds;
    while (request->keeps_waiting(request->context)) {
        if (WaitForSingleObject(x->has_stepped, WATCH_MILLISECONDS) == WAIT_OBJECT_0) return x->error;
        if (ingot_os_seconds() > deadline) return ERROR_WINHTTP_TIMEOUT;
    }
    return ERROR_CANCELLED;
}

static DWORD set_options(exchange *x, const ingot_os_http_request *request) {
    DWORD unwanted = WINHTTP_DISABLE_REDIRECTS | WINHTTP_DISABLE_COOKIES;
    if (!api.WinHttpSetOption(x->handle, WINHTTP_OPTION_DISABLE_FEATURE, &unwanted, sizeof unwanted))
        return GetLastError();
    api.WinHttpSetTimeouts(x->handle, 0, 1000 * request->connect_seconds, 0, 0);
    return 0;
}

static DWORD pass_head(exchange *x, const ingot_os_http_request *request) {
    DWORD status, size = sizeof status, text_size = sizeof x->data - sizeof(wchar_t);
    if (!api.WinHttpQueryHeaders(x->handle, WINHTTP_QUERY_STATUS_CODE | WINHTTP_QUERY_FLAG_NUMBER, NULL, &status, &size,
                                 NULL) ||
        !api.WinHttpQueryHeaders(x->handle, WINHTTP_QUERY_RAW_HEADERS_CRLF, NULL, x->data, &text_size, NULL))
        return GetLastError();
    char *lines;
    const bool goes_on = ingot_windows_narrow((const void *)x->data, &lines) == 0 &&
                         request->take_head(request->context, (long)status, lines);
    free(lines);
    return goes_on ? 0 : ERROR_CANCELLED;
}

/* A read waits until it has all that it asks for, so it asks for what has come. */
static DWORD run(exchange *x, const ingot_os_http_request *request) {
    DWORD error = set_options(x, request);
    if (!error)
        error = await(x, request, api.WinHttpSendRequest(x->handle, x->headers, (DWORD)-1, NULL, 0, 0, (DWORD_PTR)x));
    if (!error) error = await(x, request, api.WinHttpReceiveResponse(x->handle, NULL));
    if (!error) error = pass_head(x, request);
    while (!error && !(error = await(x, request, api.WinHttpQueryDataAvailable(x->handle, NULL))) && x->size > 0) {
        const DWORD size = x->size < sizeof x->data ? x->size : sizeof x->data;
        error = await(x, request, api.WinHttpReadData(x->handle, x->data, size, NULL));
        if (!error && !request->take_body(request->context, x->data, x->size)) error = ERROR_CANCELLED;
    }
    return error;
}

static DWORD ask(HINTERNET host, const URL_COMPONENTS *url, const ingot_os_http_request *request) {
    const DWORD flags = WINHTTP_FLAG_ESCAPE_DISABLE | WINHTTP_FLAG_ESCAPE_DISABLE_QUERY |
                        (url->nScheme == INTERNET_SCHEME_HTTPS ? WINHTTP_FLAG_SECURE : 0);
    exchange *x = calloc(1, sizeof *x);
    if (!x) return ERROR_OUTOFMEMORY;
    x->has_stepped = CreateEventW(NULL, FALSE, FALSE, NULL);
    x->handle = api.WinHttpOpenRequest(host, L"GET", url->lpszUrlPath, NULL, NULL, NULL, flags);
    const bool is_ready =
        x->has_stepped && x->handle && ingot_windows_widen(request->headers, &x->headers) == 0 &&
        api.WinHttpSetOption(x->handle, WINHTTP_OPTION_CONTEXT_VALUE, &x, sizeof x) &&
        api.WinHttpSetStatusCallback(x->handle, take_notice,
                                     WINHTTP_CALLBACK_FLAG_ALL_COMPLETIONS | WINHTTP_CALLBACK_FLAG_HANDLES,
                                     0) != WINHTTP_INVALID_STATUS_CALLBACK;
    const DWORD error = is_ready ? run(x, request) : ERROR_OUTOFMEMORY;
    if (x->handle) api.WinHttpCloseHandle(x->handle);
    if (!is_ready) free_exchange(x);
    return error;
}

static DWORD get(HINTERNET session, wchar_t *text, const ingot_os_http_request *request) {
    wchar_t name[512];
    URL_COMPONENTS url = {.dwStructSize = sizeof url,
                          .lpszHostName = name,
                          .dwHostNameLength = ARRAYSIZE(name),
                          .dwUrlPathLength = (DWORD)-1};
    text[wcscspn(text, L"#")] = 0; /* The path is then the rest of the text, with its query. */
    if (!api.WinHttpCrackUrl(text, 0, 0, &url)) return ERROR_WINHTTP_INVALID_URL;
    HINTERNET host = api.WinHttpConnect(session, name, url.nPort, 0);
    if (!host) return GetLastError();
    const DWORD error = ask(host, &url, request);
    api.WinHttpCloseHandle(host);
    return error;
}

ingot_os_http_outcome ingot_os_http_get(void *session, const ingot_os_http_request *request) {
    wchar_t *url;
    if (ingot_windows_widen(request->url, &url) != 0) return INGOT_OS_HTTP_BAD_URL;
    const DWORD error = get(session, url, request);
    free(url);
    switch (error) {
    case 0: return INGOT_OS_HTTP_DONE;
    case ERROR_WINHTTP_INVALID_URL: return INGOT_OS_HTTP_BAD_URL;
    case ERROR_WINHTTP_NAME_NOT_RESOLVED: return INGOT_OS_HTTP_UNKNOWN_HOST;
    case ERROR_WINHTTP_CANNOT_CONNECT: return INGOT_OS_HTTP_UNREACHABLE;
    case ERROR_WINHTTP_TIMEOUT: return INGOT_OS_HTTP_TIMED_OUT;
    case ERROR_WINHTTP_SECURE_FAILURE:
    case ERROR_WINHTTP_SECURE_CHANNEL_ERROR: /* Wine gives this for all the others. */
    case ERROR_WINHTTP_SECURE_CERT_REVOKED:
    case ERROR_WINHTTP_SECURE_CERT_WRONG_USAGE:
    case ERROR_WINHTTP_SECURE_INVALID_CA:
    case ERROR_WINHTTP_SECURE_INVALID_CERT:
    case ERROR_WINHTTP_SECURE_CERT_CN_INVALID:
    case ERROR_WINHTTP_SECURE_CERT_DATE_INVALID: return INGOT_OS_HTTP_UNTRUSTED;
    default: return INGOT_OS_HTTP_BROKEN;
    }
}
