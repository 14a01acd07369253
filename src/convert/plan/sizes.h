/* The entries of --size and --bits. */
#ifndef INGOT_CONVERT_PLAN_SIZES_H
#define INGOT_CONVERT_PLAN_SIZES_H

#include "convert/plan/request.h"

/* Makes `entry`, which it borrows, the request's one size or number of bits. */
ingot_status ingot_read_budget(const char *entry, ingot_request *request, ingot_error *err);

#endif
