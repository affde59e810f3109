// From columns to Python objects and back.
#pragma once

#include "columns/column.hpp"
#include "module.hpp"

namespace thresher {

// A fresh Python object for one row.
nb::object box(const Column& column, size_t row);
nb::object box_str(Text utf8, bool known_ascii);

// All the records of a Python iterable as one column.
Column unbox(nb::handle records);

// What Python supplies for values that have no native form.
struct Hooks {
    nb::handle dumps;  // object -> bytes
    nb::handle loads;  // bytes -> object
    nb::handle group;  // list or Column -> the object that stands for a group
};
extern Hooks hooks;

}  // namespace thresher
