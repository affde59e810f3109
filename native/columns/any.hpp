// The encoding of a value that has no column shape: a tag byte, then the payload. None, bool, int, float, str,
// bytes, tuple, list and dict, as exact types, have tags of their own. A value that holds anything else, is nested
// deeply, or holds one list or dict twice is pickled whole.
#pragma once

#include "columns/column.hpp"
#include "module.hpp"

namespace thresher {

// Adds `value` to `out` as one row.
void encode_any(PyObject* value, TextBuilder& out);
// Throws ValueError if the bytes are malformed.
nb::object decode_any(Text encoded);
// The same values as an Any column.
Column to_any(const Column& column);

}  // namespace thresher
