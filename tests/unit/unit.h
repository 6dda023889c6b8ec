/* Each unit test program defines one table of tests; main.c runs it. */
#pragma once

#include <CUnit/CUnit.h>

/* Ends with CU_TEST_INFO_NULL. */
extern CU_TestInfo unit_tests[];
