// The text of a number, for kernels, JSON and Hadoop's lines.
#pragma once

#include <charconv>

#include "columns/column.hpp"

namespace thresher::kernels {

inline void write_int(int64_t value, TextBuilder& out) {
    constexpr size_t kLongest = 20;
    char* to = out.extend(kLongest);
    out.retract(to + kLongest - std::to_chars(to, to + kLongest, value).ptr);
}

// As `repr` gives it: the shortest digits that read back the same, with an exponent only below 1e-4 and from 1e16 up.
void write_float(double value, TextBuilder& out);

}  // namespace thresher::kernels
