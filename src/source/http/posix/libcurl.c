#include "source/http/libcurl.h"

#include "base/checked.h"
#include "base/error.h"
#include "os/library.h"
#include "os/thread.h"
#include "source/http/connection.h"
#include "source/http/environment.h"

ingot_libcurl ingot_curl;
static bool is_loaded;

#define SYMBOL(name) \
    { "curl_" #name, &ingot_curl.name }

static void load(void) {
    static const ingot_os_symbol symbols[] = {
        SYMBOL(global_init),      SYMBOL(easy_init),           SYMBOL(easy_setopt),   SYMBOL(easy_getinfo),
        SYMBOL(easy_strerror),    SYMBOL(easy_cleanup),        SYMBOL(multi_init),    SYMBOL(multi_setopt),
        SYMBOL(multi_add_handle), SYMBOL(multi_remove_handle), SYMBOL(multi_perform), SYMBOL(multi_wait),
        SYMBOL(multi_info_read),  SYMBOL(multi_cleanup),       SYMBOL(slist_append),  SYMBOL(slist_free_all)};
    /* Debian's git brings the second alone. */
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"};
    const char *chosen = ingot_variable("INGOT_LIBCURL");
    for (size_t i = 0; i < (chosen ? 1 : INGOT_COUNT_OF(names)) && !is_loaded; i++)
        is_loaded = ingot_os_load_library(chosen ? chosen : names[i], symbols, INGOT_COUNT_OF(symbols));
    is_loaded = is_loaded && ingot_curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

ingot_status ingot_connections_load(ingot_error *err) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, load);
    if (is_loaded) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "reading an address needs libcurl, which cannot be loaded; install it (on Debian and Ubuntu, "
                      "'apt install libcurl4'), or set INGOT_LIBCURL to its path");
}
