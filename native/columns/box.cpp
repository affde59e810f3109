// From columns to Python objects.
#include "columns/any.hpp"
#include "columns/boxing.hpp"
#include "columns/record.hpp"
#include "columns/simd.hpp"

namespace thresher {
namespace {

// A larger group stays a column, and is boxed only as it is walked.
constexpr size_t kLargestBoxedGroup = 1 << 14;

nb::object filled(nb::object sequence, const Column& items, size_t start) {
    for (PyObject*& item : items_of(sequence.ptr())) item = box(items, start++).release().ptr();
    return sequence;
}

nb::object box_tuple(const Column& column, size_t row) {
    nb::object tuple = checked(PyTuple_New(column.children.size()));
    for (size_t i = 0; i < column.children.size(); ++i) {
        PyTuple_SET_ITEM(tuple.ptr(), i, box(column.children[i], row).release().ptr());
    }
    return tuple;
}

nb::object box_record(const Column& column, size_t row) {
    const RecordType& type = *column.record;
    if (type.is_scalar()) return new_scalar(type, parts_at(column, row));
    nb::object record = new_record(type);
    for (size_t i = 0; i < type.fields; ++i) set_field(type, record, i, box(column.children[i], row));
    return record;
}

nb::object box_list(const Column& column, size_t row) {
    auto [start, size] = column.values<Range>()[row];
    if (column.flavor == Flavor::Tuple) return filled(checked(PyTuple_New(size)), column.child(), start);
    if (column.flavor == Flavor::Group && size > kLargestBoxedGroup) {
        return hooks.group(slice(column.child(), start, size_t{start} + size));
    }
    nb::object list = filled(checked(PyList_New(size)), column.child(), start);
    return column.flavor == Flavor::Group ? hooks.group(list) : list;
}

}  // namespace

Hooks hooks;

nb::object box_str(Text utf8, bool known_ascii) {
    // CPython shares its strings of one character or none.
    if (utf8.size() <= 1 || !(known_ascii || is_ascii(utf8))) {
        return checked(PyUnicode_DecodeUTF8(utf8.data(), utf8.size(), nullptr));
    }
    nb::object text = checked(PyUnicode_New(utf8.size(), 127));
    std::memcpy(PyUnicode_DATA(text.ptr()), utf8.data(), utf8.size());
    return text;
}

nb::object box(const Column& column, size_t row) {
    switch (column.kind) {
        case Kind::None: return nb::none();
        case Kind::Bool: return nb::borrow(column.data[row] ? Py_True : Py_False);
        case Kind::Int: return checked(PyLong_FromLongLong(column.values<int64_t>()[row]));
        case Kind::Float: return checked(PyFloat_FromDouble(column.values<double>()[row]));
        case Kind::Str: return box_str(column.values<Text>()[row], column.ascii);
        case Kind::Bytes: {
            Text text = column.values<Text>()[row];
            return checked(PyBytes_FromStringAndSize(text.data(), text.size()));
        }
        case Kind::Tuple: return box_tuple(column, row);
        case Kind::Record: return box_record(column, row);
        case Kind::List: return box_list(column, row);
        case Kind::Optional: return column.data[row] ? box(column.child(), row) : nb::none();
        default: return decode_any(column.values<Text>()[row]);
    }
}

nb::object box_all(const Column& column) { return filled(checked(PyList_New(column.size)), column, 0); }

}  // namespace thresher
