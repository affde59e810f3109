// The two ends of a run of kernels: gathering records from CPython, and handing results on.
#include "columns/any.hpp"
#include "columns/boxing.hpp"
#include "kernels/kernel.hpp"

namespace thresher::kernels {
namespace {

constexpr size_t kMaxFields = 64;

// Whether a value can never change. Adds about what it takes to `bytes`.
bool is_plain(PyObject* value, size_t& bytes, int depth) {
    bytes += 16;
    if (PyUnicode_CheckExact(value)) return bytes += PyUnicode_GET_LENGTH(value), true;
    if (PyBytes_CheckExact(value)) return bytes += PyBytes_GET_SIZE(value), true;
    if (PyLong_CheckExact(value) || PyFloat_CheckExact(value) || PyBool_Check(value) || value == Py_None) return true;
    return PyTuple_CheckExact(value) && depth < 8 &&
           std::ranges::all_of(items_of(value), [&](PyObject* item) { return is_plain(item, bytes, depth + 1); });
}

nb::tuple take_plain(nb::handle iterator, size_t rows, size_t limit) {
    if (!PyIter_Check(iterator.ptr())) throw nb::type_error("an iterator was expected");
    nb::list taken;
    bool plain = true;
    for (size_t bytes = 0; plain && rows && bytes < limit; --rows) {
        nb::object record = nb::steal(PyIter_Next(iterator.ptr()));
        if (!record.is_valid()) break;
        taken.append(record);
        plain = is_plain(record.ptr(), bytes, 0);
    }
    if (!PyErr_Occurred()) return nb::make_tuple(taken, plain, nb::none());
    nb::python_error error;
    return nb::make_tuple(taken, plain, error.value());
}

// The fields of a column of tuples that are held as lists, if they are all of one length.
std::optional<Column> as_fields(const Column& tuples) {
    auto ranges = tuples.values<Range>();
    size_t length = ranges[0].size;
    if (length > kMaxFields || std::ranges::any_of(ranges, [=](Range range) { return range.size != length; }))
        return {};
    std::vector<Column> fields;
    Array<int64_t> rows(ranges.size());
    for (size_t field = 0; field < length; ++field) {
        for (size_t row = 0; row < ranges.size(); ++row) rows[row] = int64_t(ranges[row].start + field);
        fields.push_back(gather(tuples.child(), rows));
    }
    return make_tuple(std::move(fields), tuples.size);
}

Column narrowest(Column column) {
    if (!column.size) return column;
    if (column.kind == Kind::Optional && !std::memchr(column.data, 0, column.size)) return narrowest(column.child());
    if (column.kind == Kind::List && column.flavor == Flavor::Tuple) column = as_fields(column).value_or(column);
    if (column.kind == Kind::Tuple) {
        for (Column& field : column.children) field = narrowest(std::move(field));
    }
    return column;
}

const Bindings bindings("kernels", [](nb::module_& m) {
    m.def("take_plain", take_plain);
    m.def("narrowest", narrowest);
    m.def("dicts", to_dicts);
});

}  // namespace
}  // namespace thresher::kernels
