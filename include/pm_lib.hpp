// pmlib for C++11 and later: all of pm_lib.h, and guards for regions and ranges. MIT OR Apache-2.0.
//
//     {
//         pm::region halo("halo");
//         exchange();
//     }
#ifndef PM_LIB_HPP
#define PM_LIB_HPP

#include <cstddef>
#include <cstring>
#include <string>
#include <utility>

#include "pm_lib.h"

// Warns of `pm::region("halo");`, which would end the region at once.
#if __cplusplus >= 202002L
#define PM_MUST_KEEP [[nodiscard]]
#else
#define PM_MUST_KEEP
#endif

namespace pm {

// A region that is open until the end of the scope, however that is left.
// It must end on the thread that began it.
class region {
public:
    // The text is not copied, so it must outlive the guard, as a literal does.
    PM_MUST_KEEP explicit region(const char *name) noexcept
        : name_(name), length_(name ? std::strlen(name) : 0), status_(pm_begin_n(name_, length_))
    {
    }

    PM_MUST_KEEP explicit region(std::string name) noexcept
        : owned_(std::move(name)), name_(owned_.data()), length_(owned_.size()),
          status_(pm_begin_n(name_, length_))
    {
    }

    region(const region &) = delete;
    region &operator=(const region &) = delete;

    ~region()
    {
        // A region that was refused for a limit is ended too, or a later end could be taken for it.
        pm_end_n(name_, length_);
    }

    // What pm_begin returned.
    int status() const noexcept { return status_; }

private:
    std::string owned_;
    const char *name_;
    std::size_t length_;
    int status_;
};

// A range that is open until `end`, or else until it is destroyed. It can be moved, also to
// another thread, and needn't nest.
class range {
public:
    // With no name, `end` must give one.
    PM_MUST_KEEP explicit range(const char *name = nullptr) noexcept : id_(pm_range_begin(name)) {}

    range(range &&other) noexcept : id_(other.id_) { other.id_ = 0; }

    range &operator=(range &&other) noexcept
    {
        if (this != &other) {
            end();
            std::swap(id_, other.id_);
        }
        return *this;
    }

    ~range() { end(); }

    // Returns a status. A second end does nothing.
    int end(const char *name = nullptr) noexcept
    {
        const unsigned long long id = id_;
        id_ = 0;
        return id ? pm_range_end(id, name) : PM_OK;
    }

private:
    unsigned long long id_;
};

} // namespace pm

#undef PM_MUST_KEEP

#endif
