/* Repacks a matrix into 2 x 4 tiles, as a matmul kernel might want it, and prints the stored order. */
#include <stdio.h>

#include <ingot/ingot.h>

enum { ROWS = 3, COLUMNS = 8, TILE_ROWS = 2, TILE_COLUMNS = 4 };

int main(void) {
    static const uint64_t shape[] = {ROWS, COLUMNS}, tile[] = {TILE_ROWS, TILE_COLUMNS};
    float matrix[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++) matrix[i] = (float)(i + 1);

    ingot_error err;
    ingot_buffer *buffer = NULL;
    ingot_tensor *rows = NULL, *tiled = NULL;
    ingot_layout *layout = NULL;
    char *json = NULL;
    const void *stored = NULL;
    uint64_t size = 0;
    /* INGOT_OK is 0, so the chain stops at the first failure. */
    const bool failed =
        ingot_buffer_wrap(matrix, sizeof matrix, NULL, NULL, &buffer, &err) ||
        ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F32, shape, 2, &rows, &err) ||
        ingot_tensor_tiles_for(rows, tile, NULL, &layout, &err) || ingot_layout_to_json(layout, &json, &err) ||
        ingot_tensor_relayout(rows, layout, &tiled, &err) || ingot_tensor_storage_data(tiled, &stored, &size, &err);
    if (failed) {
        fprintf(stderr, "%s\n", err.message);
    } else {
        printf("%s\n", json);
        const float *values = stored;
        for (uint64_t i = 0; i < size / sizeof *values; i++) {
            printf("%2g%c", (double)values[i], (i + 1) % (TILE_ROWS * TILE_COLUMNS) == 0 ? '\n' : ' ');
        }
    }
    ingot_free(json);
    ingot_layout_free(layout);
    ingot_tensor_release(tiled);
    ingot_tensor_release(rows);
    ingot_buffer_release(buffer);
    return failed;
}
