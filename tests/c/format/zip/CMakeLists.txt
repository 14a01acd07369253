ingot_add_test(test_members.c PkgConfig::INGOT_DEPENDENCIES)
