/* Odd names, and ends that are wrong or missing. */
#include "check.h"

int main(void)
{
    pm_figures figures = {.size = sizeof figures};
    CHECK(pm_end("early") == PM_ERROR_NESTING && pm_add_work("flop", 1) == PM_ERROR_NESTING);
    CHECK(pm_begin(NULL) == PM_ERROR_ARGUMENT && pm_end(NULL) == PM_ERROR_ARGUMENT);
    CHECK(pm_begin_n(NULL, 3) == PM_ERROR_ARGUMENT && pm_begin("") == PM_ERROR_ARGUMENT);
    CHECK(pm_end("") == PM_ERROR_NESTING);
    CHECK(pm_region_so_far(NULL, &figures) == PM_ERROR_ARGUMENT);
    CHECK(pm_region_so_far("a", NULL) == PM_ERROR_ARGUMENT);
    CHECK(pm_region_so_far("a", &figures) == PM_ERROR_NOT_FOUND);

    const char *odd[] = {"a/b", "say \"so\"", "back\\slash", "two\nlines\x1b[2J", "\xff\xfe", "\xff\xfd", "µ"};
    errno = EAGAIN;
    for (size_t i = 0; i < sizeof odd / sizeof *odd; i++)
        CHECK(pm_begin(odd[i]) == PM_OK && pm_add_work(odd[i], 1) == PM_OK && pm_end(odd[i]) == PM_OK);
    CHECK(errno == EAGAIN);
    CHECK(pm_begin_n("n\0l", 3) == PM_OK && pm_end_n("n\0l", 3) == PM_OK);

    CHECK(pm_begin("a") == PM_OK && pm_begin("b") == PM_OK);
    CHECK(pm_end("a") == PM_ERROR_NESTING && SAYS("\"a\"") && SAYS("innermost"));
    CHECK(pm_add_work(NULL, 1) == PM_ERROR_ARGUMENT && pm_add_work("flop", -1) == PM_ERROR_ARGUMENT);
    CHECK(pm_end("b") == PM_OK && pm_end("b") == PM_ERROR_NESTING);
    CHECK(pm_begin("µ") == PM_OK);

    CHECK(pm_finish() == PM_OK && pm_finish() == PM_ERROR_FINISHED);
    CHECK(pm_begin("late") == PM_ERROR_FINISHED && pm_end("a") == PM_ERROR_FINISHED);
    CHECK(pm_add_work("flop", 1) == PM_ERROR_FINISHED);
    return 0;
}
