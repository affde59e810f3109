// The text of a float, for kernels and for JSON.
#pragma once

#include "columns/column.hpp"

namespace thresher::kernels {

// As `repr` gives it: the shortest digits that read back the same, with an exponent only below 1e-4 and from 1e16 up.
void write_float(double value, TextBuilder& out);

}  // namespace thresher::kernels
