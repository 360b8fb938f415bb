/* On a steady 250 W node: a running program learns a region's energy. pm_close changes nothing. */
#include "check.h"

#include <math.h>

int main(int count, char **arguments)
{
    pm_figures figures = {.size = sizeof figures};
    CHECK(pm_init() && pm_begin("tune") == PM_OK && pm_begin("variant") == PM_OK);
    pm_close();
    double start = now();
    nap(3000);
    CHECK(pm_end("variant") == PM_OK);
    double seconds = now() - start;

    CHECK(pm_region_settled("tune/variant", &figures) == PM_OK && figures.calls == 1);
    CHECK(figures.seconds >= 3 && fabs(figures.seconds / seconds - 1) < 0.2);
    double truth = 250 * figures.seconds;
    CHECK(fabs(figures.joules / truth - 1) < 0.15 && figures.low <= truth && !(figures.high < truth));
    CHECK(isnan(figures.fit_low) && !(figures.flags & PM_FLAG_SIMULATED));
    CHECK(!!(figures.flags & PM_FLAG_PARTIAL) == !strcmp(arguments[count - 1], "partial"));

    PAIR("instant");
    CHECK(pm_region_settled("tune/instant", &figures) == PM_ERROR_UNKNOWN_VALUE);
    CHECK(isnan(figures.joules) && figures.calls == 1 && figures.flags & PM_FLAG_UNRESOLVED);
    CHECK(pm_end("tune") == PM_OK && pm_finish() == PM_OK);
    return 0;
}
