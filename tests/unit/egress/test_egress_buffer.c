#include "agent/proxy/parse/swap.h"
#include "tests/unit/freed.h"
#include "tests/unit/unit.h"

static void no_way_out_of_a_buffer_leaves_its_bytes_behind(void)
{
    struct buffer first = {0}, second = {0};

    buffer_printf(&first, "Key: %s\r\n", SECRET);
    buffer_reserve(&first, 4096);
    buffer_add(&first, SECRET, strlen(SECRET));
    buffer_cut(&first, strlen(SECRET));
    buffer_add(&second, SECRET, strlen(SECRET));
    buffer_move(&second, &first);
    CU_ASSERT_EQUAL(swap_resizing("Key", "Longer-Key", &second, 1024), 0);
    CU_ASSERT_NSTRING_EQUAL(buffer_data(&second), SECRET "Longer-Key: " SECRET "\r\n",
                            buffer_length(&second));
    buffer_consume(&second, buffer_length(&second));
    CU_ASSERT_PTR_NULL(second.memory);
    CU_ASSERT(n_freed >= 4);
    CU_ASSERT_EQUAL(n_freed_with_secret, 0);
}

CU_TestInfo unit_tests[] = {
    {"no way out of a buffer leaves its bytes behind",
     no_way_out_of_a_buffer_leaves_its_bytes_behind},
    CU_TEST_INFO_NULL,
};
