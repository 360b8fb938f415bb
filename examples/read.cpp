// Measures a phase at the sensor's full resolution.
//
//     c++ read.cpp $(pkg-config --cflags --libs pmlib) && ./a.out
#include <chrono>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "pm_lib.hpp"

static pm_reading total_energy()
{
    pm_reading reading{};
    reading.size = sizeof reading;
    if (pm_read("total_energy", &reading) != PM_OK)
        throw std::runtime_error(pm_error_message());
    return reading;
}

int main()
try {
    using clock = std::chrono::steady_clock;
    if (!pm_init())
        throw std::runtime_error(pm_error_message());

    const pm_reading before = total_energy();
    const auto start = clock::now();
    std::this_thread::sleep_for(std::chrono::seconds(2)); // Put your own work here.
    const pm_reading after = total_energy();
    const std::chrono::duration<double> time = clock::now() - start;
    pm_close();

    if (after.breaks != before.breaks || after.flags & PM_FLAG_STALLED)
        throw std::runtime_error("the counters were reset or stood still");
    const double joules = after.value - before.value;
    std::cout << "energy: " << joules << " J in " << time.count() << " s, " << joules / time.count()
              << " W" << (after.flags & PM_FLAG_SIMULATED ? " (simulated)" : "")
              << (after.flags & PM_FLAG_PARTIAL ? " (partial)" : "") << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
