/* On a steady 100 W node: reports on parts of the run, as data. */
#include "check.h"

#include <math.h>

int main(void)
{
    pm_figures figures = {.size = sizeof figures};
    for (unsigned calls = 1; calls <= 2; calls++) {
        PAIR("before");
        unsigned long long part = pm_measure_begin();
        for (unsigned call = 0; call < calls; call++) {
            CHECK(pm_begin("solve") == PM_OK);
            nap(1000 / calls);
            CHECK(pm_end("solve") == PM_OK);
        }
        CHECK(part != 0 && pm_measure_end(part) == PM_OK);
        PAIR("solve");
        CHECK(pm_measure_figures(part, NULL, &figures) == PM_OK);
        CHECK(figures.seconds > 0.99 && fabs(figures.joules / figures.seconds - 100) < 15);
        CHECK(pm_measure_figures(part, "solve", &figures) == PM_OK && figures.calls == calls);
        CHECK(pm_measure_figures(part, "before", &figures) == PM_ERROR_NOT_FOUND);
        CHECK(!strcmp(pm_measure_path(part, 0), "solve") && !*pm_measure_path(part, 1));
        CHECK(strstr(pm_measure_json(part), "\"path\": \"solve\"") && !*pm_measure_path(part, -1));
        CHECK(pm_measure_free(part) == PM_OK && pm_measure_end(part) == PM_ERROR_NOT_FOUND);
        CHECK(!*pm_measure_json(part) && SAYS("no such measurement"));
    }
    unsigned long long unread = pm_measure_begin();
    CHECK(pm_finish() == PM_OK && pm_measure_figures(unread, "", &figures) == PM_ERROR_FINISHED);
    CHECK(pm_measure_free(unread) == PM_OK && pm_measure_begin() == 0);
    return 0;
}
