// The guard ends its region however the scope is left.
#include <stdexcept>

#include "pm_lib.hpp"

static void fails()
{
    pm::region inner(std::string("a name that is too long to be kept in place ") + "2");
    throw std::runtime_error("no convergence");
}

int main()
{
    for (int i = 0; i < 3; i++) {
        pm::region outer("outer");
        try {
            fails();
        } catch (const std::runtime_error &) {
            pm_add_work("failure", 1);
        }
    }
    const char *nothing = nullptr;
    if (pm::region(nothing).status() != PM_ERROR_ARGUMENT)
        return 1;
    return pm_finish();
}
