// Ranges that get their name at the end, overlap, end on another thread, or never end.
#include <thread>

#include "pm_lib.hpp"
#undef _GNU_SOURCE
#include "check.h"

int main()
{
    CHECK(pm_range_end(7, "early") == PM_ERROR_NOT_FOUND && pm_pop() == PM_ERROR_NESTING);
    pm::region step("step");
    pm::range timer;
    nap(600);
    CHECK(timer.end("advect") == PM_OK && timer.end() == PM_OK);

    pm::range send("send");
    CHECK(pm_begin("solve") == PM_OK);
    nap(600);
    std::thread([](pm::range moved) { CHECK(moved.end() == PM_OK); }, std::move(send)).join();
    nap(600);
    CHECK(pm_pop() == PM_OK);

    pm_figures figures = pm_figures();
    figures.size = sizeof figures;
    pm_region_settled("step/send", &figures);
    CHECK(figures.calls == 1 && figures.seconds > 0.59 && (figures.flags & PM_FLAG_OVERLAPPING));

    unsigned long long nameless = pm_range_begin(nullptr);
    CHECK(pm_range_end(nameless, nullptr) == PM_ERROR_ARGUMENT && SAYS("needs a name"));
    CHECK(pm_range_end(nameless, "again") == PM_ERROR_NOT_FOUND && pm_range_begin("") == 0);
    CHECK(pm_range_begin("forgotten") != 0);
    nap(10);
    CHECK(pm_pop() == PM_OK && pm_finish() == PM_OK && pm_range_begin("late") == 0);
}
