#include "format/onnx/draft.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/protobuf.h"

typedef struct ingot_onnx_part {
    enum { TEXT, COPY, TENSOR, ZEROS } kind;
    uint64_t offset, size; /* In the draft's text, or in `source`. */
    ingot_buffer *source;
    ingot_output_tensor *tensor;
} part;

static void lengthen(ingot_onnx_draft *draft, uint64_t size) {
    if (!ingot_checked_add(draft->size, size, &draft->size)) draft->size = UINT64_MAX;
}

static void add(ingot_onnx_draft *draft, part added) {
    part *parts =
        draft->text.failed ? NULL : ingot_grow(draft->parts, &draft->capacity, draft->count + 1, sizeof *parts);
    draft->text.failed = !parts;
    if (!parts) return;
    draft->parts = parts;
    parts[draft->count++] = added;
    lengthen(draft, added.size);
}

void ingot_onnx_draft_text(ingot_onnx_draft *draft, size_t old_size) {
    add(draft, (part){TEXT, old_size, .size = draft->text.size - old_size});
}

void ingot_onnx_draft_copy(ingot_onnx_draft *draft, ingot_buffer *source, uint64_t offset, uint64_t size) {
    part *last = draft->count > 0 ? &draft->parts[draft->count - 1] : NULL;
    if (last && last->source == source && last->offset + last->size == offset) {
        last->size += size;
        lengthen(draft, size);
    } else {
        add(draft, (part){COPY, offset, size, .source = source});
    }
}

void ingot_onnx_draft_tensor(ingot_onnx_draft *draft, ingot_output_tensor *tensor) {
    add(draft, (part){TENSOR, .size = tensor->info.bytes, .tensor = tensor});
}

void ingot_onnx_draft_align(ingot_onnx_draft *draft, uint64_t alignment) {
    add(draft, (part){ZEROS, .size = (alignment - draft->size % alignment) % alignment});
}

ingot_onnx_opening ingot_onnx_draft_open(ingot_onnx_draft *draft) {
    const ingot_onnx_opening opening = {draft->count, draft->size};
    add(draft, (part){.kind = TEXT});
    return opening;
}

void ingot_onnx_draft_close(ingot_onnx_draft *draft, ingot_onnx_opening opening, uint32_t number) {
    const size_t offset = draft->text.size;
    ingot_protobuf_put_head(&draft->text, number, draft->size - opening.size);
    if (draft->text.failed) return;
    draft->parts[opening.part] = (part){TEXT, offset, .size = draft->text.size - offset};
    lengthen(draft, draft->parts[opening.part].size);
}

void ingot_onnx_draft_take_back(ingot_onnx_draft *draft, ingot_onnx_opening opening) {
    draft->count = opening.part;
    draft->size = opening.size;
}

/* Small parts between two tensors are gathered, so that they are written with one call. */
static ingot_status publish_part(const ingot_onnx_draft *draft, const part *p, ingot_bytes *gathered,
                                 ingot_output *output, size_t file, ingot_error *err) {
    enum { LARGEST_GATHERED = 256 };
    if (p->kind == TEXT) {
        ingot_bytes_append(gathered, draft->text.data + p->offset, p->size);
        return INGOT_OK;
    }
    if (p->kind == COPY && p->size <= LARGEST_GATHERED) {
        uint8_t *room = ingot_bytes_extend(gathered, p->size);
        return room ? ingot_buffer_read(p->source, p->offset, room, p->size, err) : ingot_fail_memory(err);
    }
    INGOT_TRY(ingot_output_put_bytes(output, file, output->files[file].size, gathered, err));
    if (p->kind == TENSOR) return ingot_output_place(output, file, p->tensor, err);
    if (p->kind == ZEROS) {
        output->files[file].size += p->size;
        return INGOT_OK;
    }
    ingot_buffer *slice;
    INGOT_TRY(ingot_buffer_slice(p->source, p->offset, p->size, &slice, err));
    const ingot_status status = ingot_output_put_buffer(output, file, output->files[file].size, slice, err);
    ingot_buffer_release(slice);
    return status;
}

ingot_status ingot_onnx_draft_publish(const ingot_onnx_draft *draft, ingot_output *output, size_t file,
                                      ingot_error *err) {
    ingot_bytes gathered = {0};
    ingot_status status = ingot_bytes_check(&draft->text, err);
    for (size_t i = 0; status == INGOT_OK && i < draft->count; i++)
        status = publish_part(draft, &draft->parts[i], &gathered, output, file, err);
    if (status == INGOT_OK) status = ingot_output_put_bytes(output, file, output->files[file].size, &gathered, err);
    ingot_bytes_free(&gathered);
    return status;
}

void ingot_onnx_draft_free(ingot_onnx_draft *draft) {
    free(draft->parts);
    ingot_bytes_free(&draft->text);
    *draft = (ingot_onnx_draft){0};
}
