// Knows nothing of pmlib.
#include <Kokkos_Core.hpp>
#include <unistd.h>

namespace heat {
template <typename View> struct Stencil {
    View cells;
    void operator()(int index) const { cells(index) += 1; }
};
} // namespace heat

int main(int count, char **arguments)
{
    Kokkos::ScopeGuard kokkos(count, arguments);
    Kokkos::View<double *> cells("cells", 10), other("other", 10);
    Kokkos::Profiling::pushRegion("step");
    Kokkos::parallel_for("slow", 1, [](int) { usleep(600000); });
    for (int step = 0; step < 3; step++) {
        double sum = 0;
        Kokkos::parallel_for(10, heat::Stencil<decltype(cells)>{cells});
        Kokkos::parallel_reduce("norm", 10, [=](int at, double &part) { part += cells(at); }, sum);
    }
    uint32_t section;
    Kokkos::Profiling::createProfileSection("output", &section);
    Kokkos::Profiling::startSection(section);
    usleep(1000);
    Kokkos::Profiling::stopSection(section);
    Kokkos::Profiling::popRegion();
}
