// Keys of one shape as byte strings that are equal exactly when the keys are equal in Python.
#pragma once

#include <optional>

#include "columns/column.hpp"

namespace thresher {

// An Int, Str or Bytes column. Nothing if only Python can compare the keys: they hold a NaN, a list or an Any.
std::optional<Column> comparable_keys(const Column& keys);

}  // namespace thresher
