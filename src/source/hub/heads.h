/* The parts of a set are opened one after another, which would cost a few round trips for each. */
#ifndef INGOT_SOURCE_HUB_HEADS_H
#define INGOT_SOURCE_HUB_HEADS_H

#include "source/hub/repository.h"

/* Whether two paths differ in their numbers alone, and name files of one folder. */
bool ingot_are_numbered_alike(const char *a, const char *b);

/* Fetches the headers of file `first` and of the next few that are numbered like it, all at once. */
ingot_status ingot_fetch_heads(const ingot_repository *repository, size_t first, ingot_error *err);

#endif
