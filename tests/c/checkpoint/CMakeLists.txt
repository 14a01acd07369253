ingot_add_test(test_boxes.c)
