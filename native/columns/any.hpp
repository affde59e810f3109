// The encoding of a value that has no column shape: a tag byte, then the payload. The exact built-in types, and
// those of `record.hpp`, have tags of their own.
// Other objects are taken apart by `__reduce_ex__`, as pickle would, but with a token for each class
// and function, since looking those up is most of what a small pickle costs. A value that needs more than that, is
// nested deeply, or holds one mutable object twice is pickled whole.
#pragma once

#include "columns/column.hpp"
#include "module.hpp"

namespace thresher {
namespace any {

enum Tag : char {
    kNone, kFalse, kTrue, kInt, kFloat, kStr, kBytes, kTuple, kList, kGroup, kDict, kSet, kFrozenSet,
    kNamed,   // a class or function, by its token
    kObject,  // five values: a callable, its arguments, and items, entries and state or None for each
    kPickle,
    kRecord,  // a type as `write_type` gives it, then the value of each field
};

}  // namespace any

// Adds `value` to `out` as one row.
void encode_any(PyObject* value, TextBuilder& out);
// Whether these parts of `whole` can be stored apart: no mutable object is in two of them, or leads back to `whole`.
bool are_separate(PyObject* whole, std::span<const nb::object> parts);
// Throws ValueError if the bytes are malformed.
nb::object decode_any(Text encoded);
// The same values as an Any column.
Column to_any(const Column& column);
// The reverse, as far as the values have one shape.
Column from_any(const Column& column);
// `dict(pairs)` of each list of pairs, as an Any column. A key that comes twice is settled when it is decoded.
Column to_dicts(const Column& lists);

}  // namespace thresher
