#include "source/hub/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "os/environment.h"
#include "os/file.h"
#include "source/http/environment.h"
#include "source/http/url.h"
#include "source/load.h"

const char *ingot_hub_endpoint(size_t *length) {
    const char *endpoint = ingot_variable("HF_ENDPOINT");
    if (!endpoint) endpoint = INGOT_PUBLIC_HUB;
    for (*length = strlen(endpoint); *length > 0 && endpoint[*length - 1] == '/';) --*length;
    return endpoint;
}

/* No shell has expanded the tilde of a variable that came from a file. */
static void append_expanded(ingot_bytes *out, const char *path) {
    const char *home = ingot_variable(INGOT_OS_HOME_VARIABLE);
    const bool has_tilde = home && path[0] == '~' && strchr(INGOT_OS_SEPARATORS, path[1]);
    ingot_bytes_printf(out, "%s%s", has_tilde ? home : "", path + has_tilde);
}

/* `chosen`, unless that is NULL, or else `name` in HF_HOME. */
static void append_place(ingot_bytes *out, const char *chosen, const char *name) {
    const char *home = ingot_variable("HF_HOME"), *caches = ingot_variable("XDG_CACHE_HOME");
    append_expanded(out, chosen ? chosen : home ? home : caches ? caches : "~/.cache");
    if (!chosen) ingot_bytes_printf(out, "%s/%s", home ? "" : "/huggingface", name);
}

ingot_status ingot_hub_cache_folder(const char *kind, const char *repository, char **out, ingot_error *err) {
    ingot_bytes path = {0};
    append_place(&path, INGOT_FIRST_VARIABLE("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub");
    const size_t owner = strcspn(repository, "/");
    ingot_bytes_printf(&path, "/%s--%.*s--%s", kind, (int)owner, repository, repository + owner + 1);
    return ingot_bytes_take_text(&path, out, err);
}

/* Sets `*out` to a copy without the space around it, or to NULL if nothing is left. */
static ingot_status trim_token(const char *text, const char *origin, char **out, ingot_error *err) {
    static const char space[] = " \t\r\n";
    text += strspn(text, space);
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~') length++;
    if (text[length + strspn(text + length, space)])
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT, "%.300s does not hold a token, which is one word", origin);
    *out = length > 0 ? ingot_copy_text(text, length) : NULL;
    return *out || length == 0 ? INGOT_OK : ingot_fail_memory(err);
}

static ingot_status read_token_file(char **out, ingot_error *err) {
    enum { LONGEST_TOKEN = 64 << 10 };
    ingot_bytes place = {0};
    append_place(&place, ingot_variable("HF_TOKEN_PATH"), "token");
    char *path, *text = NULL;
    INGOT_TRY(ingot_bytes_take_text(&place, &path, err));
    size_t length;
    ingot_status status = INGOT_OK;
    if (ingot_source_has(ingot_local_files(), path))
        status = ingot_load_text(ingot_local_files(), path, LONGEST_TOKEN, &text, &length, err);
    if (text) status = trim_token(text, path, out, err);
    free(text);
    free(path);
    return status;
}

static ingot_status find_token(char **out, ingot_error *err) {
    *out = NULL;
    if (ingot_variable_is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return INGOT_OK;
    const char *name = ingot_variable("HF_TOKEN") ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN";
    if (ingot_variable(name)) INGOT_TRY(trim_token(ingot_variable(name), name, out, err));
    return *out ? INGOT_OK : read_token_file(out, err);
}

ingot_status ingot_hub_client_new(ingot_client **out, ingot_error *err) {
    size_t length;
    const char *endpoint = ingot_hub_endpoint(&length);
    if (!ingot_is_url(endpoint))
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT, "HF_ENDPOINT must start with https:// or http://");
    char *token;
    INGOT_TRY(find_token(&token, err));
    const ingot_status status = ingot_client_new(endpoint, token, out, err);
    free(token);
    return status;
}
