#include "managed/digest.h"
#include "tests/unit/unit.h"

/* The first example of FIPS 180-2. */
static void test_a_known_digest(void)
{
    char digest[DIGEST_SIZE];

    digest_text("abc", digest);
    CU_ASSERT_STRING_EQUAL(digest,
                           "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

CU_TestInfo unit_tests[] = {
    {"a known digest", test_a_known_digest},
    CU_TEST_INFO_NULL,
};
