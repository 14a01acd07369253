/* Waiting for the network in a way that Ctrl-C can end. Hold no lock during these calls. */
#ifndef INGOT_SOURCE_HTTP_WAIT_H
#define INGOT_SOURCE_HTTP_WAIT_H

#include <ingot/hub.h>

/* Fails with INGOT_ERR_CANCELLED if this thread's run or its waiter wants it to stop. */
ingot_status ingot_check_waiting(ingot_error *err);
/* Sleeps until ingot_os_seconds() reaches `moment`, or fails likewise. */
ingot_status ingot_wait_until(double moment, ingot_error *err);

#endif
