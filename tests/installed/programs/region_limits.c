/* Goes past each limit. What is within them is still measured. */
#include "check.h"

int main(void)
{
    static char name[100000];
    memset(name, 'x', sizeof name - 1);
    CHECK(pm_begin(name) == PM_ERROR_ARGUMENT);

    int depth = 0, units = 0, regions = 0, status;
    CHECK(pm_begin("outer") == PM_OK);
    for (int i = 0; i < 1000; i++)
        depth += (status = pm_begin("r")) == PM_OK;
    CHECK(status == PM_ERROR_LIMIT && depth >= 100);
    for (int i = 0; i < 1000; i++)
        depth -= pm_end("r") == PM_OK;
    CHECK(depth == 0);

    do
        sprintf(name, "unit%d", units++);
    while ((status = pm_add_work(name, 1)) == PM_OK);
    CHECK(status == PM_ERROR_LIMIT && units > 4);

    do
        sprintf(name, "step%d", regions++);
    while ((status = pm_begin(name)) == PM_OK && pm_end(name) == PM_OK);
    CHECK(status == PM_ERROR_LIMIT && regions > 10000);
    PAIR("step0");
    CHECK(pm_end("outer") == PM_OK && pm_finish() == PM_OK);
    return 0;
}
