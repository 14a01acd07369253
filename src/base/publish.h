/* Giving staged files their names, all or none. */
#ifndef INGOT_BASE_PUBLISH_H
#define INGOT_BASE_PUBLISH_H

#include "base/parallel.h"
#include "base/staged_file.h"

/* If any of the files replaces another, all are synced first. `confirm`, which may be NULL, can then still call it off.
 * It is asked again while another process is publishing in one of the folders.
 *
 * One file takes its name in one step. Of several, the old ones are first moved to hidden names, first to last, and
 * then the new ones appear, last to first. So old and new are never seen together, and a set lacks its first file until
 * it is whole. A failure puts everything back. Only SIGKILL or a crash can leave the old files hidden. */
ingot_status ingot_publish(ingot_staged_file *files, size_t count, ingot_watch confirm, void *context,
                           ingot_error *err);

#endif
