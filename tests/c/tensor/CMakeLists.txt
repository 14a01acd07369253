foreach(source test_views.c test_affine.c test_dlpack.c test_schema.c test_trees.c)
    ingot_add_test(${source})
endforeach()
ingot_add_test(test_no_memory.c -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)
