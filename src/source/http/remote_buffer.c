#include "source/http/remote_buffer.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/parallel.h"
#include "os/thread.h"
#include "source/http/pieces.h"
#include "source/http/wait.h"
#include "storage/buffer.h"

enum {
    CONNECTIONS = 16,
    IDLE_MEMORY = 32 << 20,   /* What is kept between runs, such as the scales that a plan has read. */
    LONGEST_SKIP = 128 << 10, /* Reads that leave no more than this between them count as being in order. */
};

typedef struct {
    struct fetching *fetching;
    ingot_os_thread threads[CONNECTIONS];
    size_t count;
    atomic_bool is_dismissed;
} crew;

/* A process's. A forked child makes its own and never touches its parent's, which may be locked or half changed. */
typedef struct fetching {
    uint64_t process;
    ingot_os_mutex mutex; /* For all of this, and of each remote but its file. */
    ingot_os_condition has_work, has_loaded;
    ingot_piece_store store;
    size_t announcements; /* That are not over. */
    crew *crew;           /* NULL while there are none. */
} fetching;

typedef struct {
    ingot_piece_table table; /* First, so that a piece leads here. */
    const fetching *owner;   /* Whose store has those pieces. */
    ingot_remote_file file;
    size_t users;                      /* The buffer, and each load that is under way. */
    uint64_t streak_end, streak_bytes; /* Of the latest unannounced fetches that came in order. */
} remote;

static fetching *own_fetching(void) {
    static _Atomic(fetching *) current;
    const uint64_t process = ingot_os_process_id();
    fetching *seen = atomic_load(&current);
    if (seen && seen->process == process) return seen;
    fetching *made = malloc(sizeof *made);
    if (!made) return NULL;
    *made = (fetching){.process = process, .store.spill = INGOT_OS_NO_FILE};
    ingot_os_mutex_init(&made->mutex);
    ingot_os_condition_init(&made->has_work);
    ingot_os_condition_init(&made->has_loaded);
    if (atomic_compare_exchange_strong(&current, &seen, made)) return made;
    free(made);
    return seen;
}

/* Takes the lock, for work on `r`. NULL if memory runs out. */
static fetching *enter(remote *r) {
    fetching *f = own_fetching();
    if (!f) return NULL;
    ingot_os_lock(&f->mutex);
    if (r->owner != f) {
        r->table = (ingot_piece_table){0};
        r->owner = f;
        r->users = 1;
    }
    return f;
}

static void stop_using(fetching *f, remote *r) {
    if (--r->users > 0) return;
    while (r->table.count > 0) ingot_piece_remove(&f->store, r->table.pieces[r->table.count - 1]);
    free(r->table.pieces);
    ingot_remote_file_clear(&r->file);
    free(r);
}

/* For a piece that has no holds. */
static void let_go(fetching *f, ingot_piece *piece) {
    if (piece->state == INGOT_PIECE_UNREAD) ingot_os_wake_all(&f->has_work);
    if (piece->state == INGOT_PIECE_UNREAD || piece->state == INGOT_PIECE_READ) {
        ingot_piece_become(&f->store, piece, INGOT_PIECE_READ);
    } else if (piece->state != INGOT_PIECE_LOADING) {
        ingot_piece_remove(&f->store, piece);
    }
}

/* It gives up the lock meanwhile. The piece may be gone after a failure. With `keeps_failure`, one that is still held
 * keeps a copy of `err`, for whoever comes to read it. */
static ingot_status load(fetching *f, ingot_piece *piece, bool keeps_failure, ingot_error *err) {
    ingot_status status = ingot_piece_allocate(&f->store, piece, err);
    if (status == INGOT_OK) {
        ingot_os_unlock(&f->mutex);
        status = ingot_remote_fetch(&((remote *)piece->table)->file, piece->offset, piece->data, piece->size, err);
        ingot_os_lock(&f->mutex);
    }
    if (status != INGOT_OK && status != INGOT_ERR_CANCELLED && keeps_failure && (piece->failure = malloc(sizeof *err)))
        *piece->failure = *err;
    const ingot_piece_state if_failed = piece->failure ? INGOT_PIECE_FAILED : INGOT_PIECE_EMPTY;
    ingot_piece_become(&f->store, piece, status == INGOT_OK ? INGOT_PIECE_UNREAD : if_failed);
    if (piece->holds == 0) let_go(f, piece);
    ingot_os_wake_all(&f->has_loaded);
    return status;
}

/* ---- Announced reads */

static bool is_on_duty(void *context) { return !atomic_load(&((crew *)context)->is_dismissed); }

static void *fetch_ahead(void *context) {
    fetching *f = ((crew *)context)->fetching;
    ingot_set_waiter((ingot_waiter){is_on_duty, context});
    ingot_os_lock(&f->mutex);
    while (is_on_duty(context)) {
        ingot_piece *piece = f->store.queue.first;
        if (!piece || f->store.unread_bytes + piece->size > INGOT_READ_AHEAD_BYTES) {
            ingot_os_wait(&f->has_work, &f->mutex);
            continue;
        }
        remote *r = (remote *)piece->table;
        ingot_error error;
        r->users++;
        load(f, piece, true, &error);
        stop_using(f, r);
    }
    ingot_os_unlock(&f->mutex);
    return NULL;
}

/* If no thread can be started, readers fetch for themselves. */
static void enqueue(fetching *f, ingot_piece *piece) {
    ingot_piece_become(&f->store, piece, INGOT_PIECE_QUEUED);
    ingot_os_wake_all(&f->has_work);
    if (!f->crew && (f->crew = calloc(1, sizeof *f->crew))) f->crew->fetching = f;
    crew *c = f->crew;
    if (c && c->count < CONNECTIONS) c->count += ingot_os_thread_start(&c->threads[c->count], fetch_ahead, c);
}

/* Where the gap before piece `index` ends. */
static uint64_t gap_end(const remote *r, size_t index) {
    return index < r->table.count ? r->table.pieces[index]->offset : r->file.size;
}

/* Piece `index`, if there is one and it starts before `limit`. */
static ingot_piece *piece_before(const remote *r, size_t index, uint64_t limit) {
    return index < r->table.count && r->table.pieces[index]->offset < limit ? r->table.pieces[index] : NULL;
}

/* Makes a piece of a gap before piece `index`, or of its start. It joins a neighbour that is still queued. */
static ingot_piece *cover(remote *r, size_t index, uint64_t offset, uint64_t size) {
    ingot_piece *before = index > 0 ? piece_before(r, index - 1, offset) : NULL;
    ingot_piece *after = piece_before(r, index, offset + size + 1);
    if (before && before->state == INGOT_PIECE_QUEUED && before->offset + before->size == offset &&
        before->size < INGOT_LARGEST_PIECE) {
        before->size = ingot_min(before->size + size, INGOT_LARGEST_PIECE);
        return before;
    }
    if (after && after->state == INGOT_PIECE_QUEUED && after->size + size <= INGOT_LARGEST_PIECE) {
        after->offset = offset;
        after->size += size;
        return after;
    }
    return ingot_piece_insert(&r->table, index, offset, ingot_min(size, INGOT_LARGEST_PIECE));
}

/* If memory runs out the rest is not held, which costs only time: a read fetches whatever is missing. */
static void hold(fetching *f, remote *r, uint64_t offset, uint64_t end, bool is_due) {
    for (uint64_t at = offset; at < end;) {
        const size_t index = ingot_piece_index(&r->table, at);
        ingot_piece *piece = piece_before(r, index, at + 1);
        if (!piece && !(piece = cover(r, index, at, ingot_min(gap_end(r, index), end) - at))) return;
        const bool has_grown_since_held = at > offset && piece->offset < at;
        piece->holds += !has_grown_since_held;
        if (piece->state == INGOT_PIECE_READ) ingot_piece_become(&f->store, piece, INGOT_PIECE_READ);
        if (piece->state == INGOT_PIECE_EMPTY && is_due) enqueue(f, piece);
        at = piece->offset + piece->size;
    }
}

static void release_holds(fetching *f, remote *r, uint64_t offset, uint64_t end) {
    for (ingot_piece *piece; offset < end && (piece = piece_before(r, ingot_piece_index(&r->table, offset), end));) {
        offset = piece->offset + piece->size;
        if (piece->holds > 0 && --piece->holds == 0) let_go(f, piece);
    }
}

static void advise(void *context, uint64_t offset, uint64_t length, ingot_read_notice notice) {
    remote *r = context;
    fetching *f = enter(r);
    if (!f) return;
    const uint64_t end = ingot_min(offset + length, r->file.size);
    crew *dismissed = NULL;
    if (notice != INGOT_HAS_READ) {
        f->announcements++;
        hold(f, r, offset, end, notice == INGOT_WILL_READ);
    } else if (f->announcements > 0) {
        release_holds(f, r, offset, end);
        if (--f->announcements == 0) {
            ingot_piece_store_shrink(&f->store, IDLE_MEMORY);
            if ((dismissed = f->crew)) atomic_store(&dismissed->is_dismissed, true);
            f->crew = NULL;
            ingot_os_wake_all(&f->has_work);
        }
    }
    ingot_os_unlock(&f->mutex);
    for (size_t i = 0; dismissed && i < dismissed->count; i++) ingot_os_thread_join(dismissed->threads[i]);
    free(dismissed);
}

/* ---- Reading */

size_t ingot_remote_head_bytes(uint64_t file_size) {
    enum { LEAST = 8 << 10, MOST = 64 << 10, SHARE = 256 };
    return ingot_min(file_size, ingot_max(LEAST, ingot_min(file_size / SHARE, MOST)));
}

/* A piece for a read that no one announced. Those of a streak double, so that a long header takes few round trips. */
static ingot_piece *guess_piece(remote *r, size_t index, uint64_t offset, size_t wanted) {
    if (offset < r->streak_end || offset - r->streak_end > LONGEST_SKIP) r->streak_bytes = 0;
    const uint64_t guess = ingot_max(ingot_max(wanted, r->streak_bytes), ingot_remote_head_bytes(r->file.size));
    const size_t size = ingot_min(ingot_min(guess, INGOT_LARGEST_PIECE), gap_end(r, index) - offset);
    r->streak_end = offset + size;
    r->streak_bytes += size;
    return ingot_piece_insert(&r->table, index, offset, size);
}

static ingot_status wait_for_load(fetching *f, ingot_error *err) {
    ingot_os_wait_at_most(&f->has_loaded, &f->mutex, INGOT_WATCH_SECONDS);
    ingot_os_unlock(&f->mutex);
    const ingot_status status = ingot_check_waiting(err);
    ingot_os_lock(&f->mutex);
    return status;
}

static ingot_status read_pieces(fetching *f, remote *r, uint64_t offset, uint8_t *dst, size_t length,
                                ingot_error *err) {
    for (size_t done = 0; done < length;) {
        const uint64_t at = offset + done;
        const size_t index = ingot_piece_index(&r->table, at);
        ingot_piece *piece = piece_before(r, index, at + 1);
        if (!piece && !(piece = guess_piece(r, index, at, length - done))) return ingot_fail_memory(err);
        if (piece->state == INGOT_PIECE_FAILED) {
            if (err) *err = *piece->failure;
            return piece->failure->status;
        }
        if (piece->state == INGOT_PIECE_LOADING) {
            INGOT_TRY(wait_for_load(f, err));
            continue;
        }
        if (piece->state == INGOT_PIECE_EMPTY || piece->state == INGOT_PIECE_QUEUED)
            INGOT_TRY(load(f, piece, false, err));
        if (piece->state == INGOT_PIECE_UNREAD) ingot_os_wake_all(&f->has_work);
        const size_t size = ingot_min(length - done, piece->offset + piece->size - at);
        INGOT_TRY(ingot_piece_copy(&f->store, piece, at, dst + done, size, err));
        done += size;
    }
    return INGOT_OK;
}

static ingot_status read_part(remote *r, uint64_t offset, uint8_t *dst, size_t length, ingot_error *err) {
    fetching *f = enter(r);
    if (!f) return ingot_fail_memory(err);
    const ingot_status status = read_pieces(f, r, offset, dst, length, err);
    ingot_os_unlock(&f->mutex);
    return status;
}

/* A long read announces its own parts. */
static ingot_status read_remote(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    enum { PART = INGOT_LARGEST_PIECE };
    if (length <= PART) return read_part(context, offset, dst, length, err);
    ingot_status status = INGOT_OK;
    size_t announced = 0, done = 0;
    do {
        for (; status == INGOT_OK && announced < ingot_min(length, done + INGOT_READ_AHEAD_BYTES); announced += PART)
            advise(context, offset + announced, ingot_min(PART, length - announced), INGOT_WILL_READ);
        const size_t size = ingot_min(PART, length - done);
        if (status == INGOT_OK) status = read_part(context, offset + done, (uint8_t *)dst + done, size, err);
        advise(context, offset + done, size, INGOT_HAS_READ);
        done += PART;
    } while (done < announced);
    return status;
}

static void release_remote(void *context) {
    fetching *f = enter(context);
    if (!f) return;
    stop_using(f, context);
    ingot_os_unlock(&f->mutex);
}

ingot_status ingot_remote_buffer_new(ingot_remote_file *file, ingot_buffer **out, ingot_error *err) {
    static const ingot_read_advice advice = {.advise = advise, .lead = INGOT_READ_AHEAD_BYTES, .is_remote = true};
    remote *r = malloc(sizeof *r);
    const ingot_buffer_source source = {
        .read = read_remote, .release = release_remote, .context = r, .advice = &advice};
    if (r && ingot_buffer_new(source, NULL, file->size, out, err) == INGOT_OK) {
        *r = (remote){.file = *file};
        return INGOT_OK;
    }
    free(r);
    ingot_remote_file_clear(file);
    return ingot_fail_memory(err);
}
