// From columns to Python objects and back.
#pragma once

#include <optional>

#include "columns/column.hpp"
#include "module.hpp"

namespace thresher {

// A fresh Python object for one row.
nb::object box(const Column& column, size_t row);
nb::object box_str(Text utf8, bool known_ascii);
// All the rows, as a list.
nb::object box_all(const Column& column);

// All the records of a Python iterable as one column.
Column unbox(nb::handle records);
// The next records of an iterator, until there are `rows` or they pass `bytes`. Each is encoded before the next is
// pulled. `as_pair`, unless None, converts those that are not tuples of two.
Column pull(nb::handle iterator, size_t rows, size_t bytes, nb::handle as_pair);

// What Python supplies for values that have no native form.
struct Hooks {
    nb::handle dumps;      // object -> bytes
    nb::handle loads;      // bytes -> object
    nb::handle tokens;     // a mapping from a class or function to its token, or to None
    nb::handle named;      // a mapping from a token to its class or function
    nb::handle reducible;  // a mapping from a class to whether `__reduce_ex__` is how its objects are pickled
    nb::handle refill;     // (object, items or None, entries or None) -> None
    nb::handle group;      // list or Column -> the object that stands for a group
    nb::handle record_types;  // a mapping from a class to its RecordType, or to None if its objects stay boxed
    nb::handle stored_types;  // a mapping from a token to the RecordType of its class
    nb::handle row;           // the class Row
};
extern Hooks hooks;

// The value of an int, if it fits.
inline std::optional<int64_t> int64_of(PyObject* number) {
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    return overflow ? std::nullopt : std::optional(value);
}

// The bytes of a str, unless it has lone surrogates. They belong to the str, and are not padded.
inline std::optional<std::string_view> utf8_of(PyObject* text) {
    if (PyUnicode_IS_COMPACT_ASCII(text)) {
        return std::string_view(static_cast<char*>(PyUnicode_DATA(text)), PyUnicode_GET_LENGTH(text));
    }
    Py_ssize_t size;
    if (const char* bytes = PyUnicode_AsUTF8AndSize(text, &size)) return std::string_view(bytes, size);
    PyErr_Clear();
    return std::nullopt;
}

inline std::string_view bytes_of(PyObject* bytes) {
    return {PyBytes_AS_STRING(bytes), size_t(PyBytes_GET_SIZE(bytes))};
}

// The items of a tuple or list.
inline std::span<PyObject*> items_of(PyObject* sequence) {
    return {PySequence_Fast_ITEMS(sequence), size_t(PySequence_Fast_GET_SIZE(sequence))};
}

}  // namespace thresher
