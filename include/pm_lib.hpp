// pmlib for C++11 and later. MIT OR Apache-2.0.
#ifndef PM_LIB_HPP
#define PM_LIB_HPP

#include "pm_lib.h"

#endif
