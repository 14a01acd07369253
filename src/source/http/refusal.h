/* What to tell the user when a request has failed for good. */
#ifndef INGOT_SOURCE_HTTP_REFUSAL_H
#define INGOT_SOURCE_HTTP_REFUSAL_H

#include "source/http/connection.h"

/* These always fail. `token` is the one that the hub was sent, or NULL. */
ingot_status ingot_fail_exchange(const char *url, int curl_result, ingot_error *err);
ingot_status ingot_fail_server_reply(const char *url, const ingot_reply *reply, ingot_error *err);
ingot_status ingot_fail_hub_reply(const char *url, const char *token, const ingot_reply *reply, ingot_error *err);

/* Whether trying again could end differently. */
bool ingot_exchange_may_recover(int curl_result);

#endif
