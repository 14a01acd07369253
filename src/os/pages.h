/* Memory that goes back to the system as soon as it is freed. Large blocks that many threads take and drop in turn
 * would otherwise stay in each thread's heap. */
#ifndef INGOT_OS_PAGES_H
#define INGOT_OS_PAGES_H

#include <stddef.h>

/* `size` is above 0. NULL if memory runs out. */
void *ingot_os_allocate_pages(size_t size);
void ingot_os_free_pages(void *pages, size_t size);

#endif
