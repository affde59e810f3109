// Shortcuts for making Rows and reading their fields. `_records/row.py` defines what they do, and gets every other
// case.
//
// Rows of one type share a tuple of names. A Row swaps that for a list of its own before a program can see it.
#include <utility>

#include "columns/boxing.hpp"
#include "columns/record.hpp"

namespace thresher {
namespace {

getattrofunc python_getattr;
PyObject *python_getitem, *fields_name, *dict_name;

// Runs `body` for CPython, which takes errors as a null result.
template <class Body>
PyObject* guarded(Body body) {
    try {
        return body().release().ptr();
    } catch (nb::python_error& error) {
        error.restore();
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    }
    return nullptr;
}

// The first field with this name, or null.
nb::object field_named(PyObject* row, PyObject* name) {
    nb::object names = PyUnicode_CheckExact(name) ? names_of_row(row) : nb::object();
    if (!names.is_valid()) return {};
    auto keys = items_of(names.ptr());
    for (size_t at = 0; at < std::min(keys.size(), items_of(row).size()) && PyUnicode_CheckExact(keys[at]); ++at) {
        if (keys[at] != name) {
            bool both_interned = PyUnicode_CHECK_INTERNED(name) && PyUnicode_CHECK_INTERNED(keys[at]);
            if (both_interned || PyUnicode_Compare(keys[at], name) != 0) continue;
        }
        return nb::borrow(items_of(row)[at]);
    }
    return {};
}

PyObject* get_attribute(PyObject* row, PyObject* name) {
    return guarded([=] {
        if (!PyUnicode_CheckExact(name)) return checked(python_getattr(row, name));
        if (PyUnicode_GET_LENGTH(name) && PyUnicode_READ_CHAR(name, 0) == '_' &&
            (!PyUnicode_Compare(name, fields_name) || !PyUnicode_Compare(name, dict_name))) {
            nb::object attributes = checked(PyObject_GenericGetDict(row, nullptr));
            if (PyObject* names = PyDict_GetItem(attributes.ptr(), fields_name); names && PyTuple_CheckExact(names)) {
                attributes[nb::handle(fields_name)] = checked(PySequence_List(names));
            }
        } else if (!_PyType_Lookup(Py_TYPE(row), name)) {
            if (nb::object field = field_named(row, name); field.is_valid()) return field;
        }
        return checked(python_getattr(row, name));
    });
}

PyObject* get_item(PyObject* row, PyObject* key) {
    if (PyLong_CheckExact(key)) return PyTuple_Type.tp_as_mapping->mp_subscript(row, key);
    return guarded([=] {
        nb::object field = field_named(row, key);
        return field.is_valid() ? field : nb::handle(python_getitem)(nb::handle(row), nb::handle(key));
    });
}

nb::object make_row(nb::handle names, std::span<PyObject* const> values) {
    nb::object row = new_tuple(hooks.row, values.size());
    for (size_t i = 0; i < values.size(); ++i) PyTuple_SET_ITEM(row.ptr(), i, Py_NewRef(values[i]));
    if (names.is_valid()) checked(PyObject_GenericGetDict(row.ptr(), nullptr))[nb::handle(fields_name)] = names;
    return row;
}

PyObject* call_class(PyObject*, PyObject* const* values, size_t flags, PyObject* names) {
    size_t unnamed = PyVectorcall_NARGS(flags), named = names ? items_of(names).size() : 0;
    if (unnamed && named) return PyErr_Format(PyExc_ValueError, "a Row takes either values or named values, not both");
    return guarded([=] { return make_row(named ? names : nullptr, {values, unnamed + named}); });
}

void add_shortcuts(nb::type_object cls) {
    static PyMethodDef getitem = {"__getitem__", get_item, METH_O, nullptr};
    auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
    hooks.row = cls.inc_ref();
    fields_name = PyUnicode_InternFromString("__fields__");
    dict_name = PyUnicode_InternFromString("__dict__");
    python_getitem = nb::getattr(cls, "__getitem__").release().ptr();
    cls.attr("__getitem__") = checked(PyDescr_NewMethod(type, &getitem));
    type->tp_as_mapping->mp_subscript = get_item;
    python_getattr = std::exchange(type->tp_getattro, get_attribute);
    type->tp_vectorcall = call_class;
    PyType_Modified(type);
}

const Bindings bindings("", [](nb::module_& core) {
    core.def("add_row_shortcuts", add_shortcuts);
    core.def("named_row", [](nb::handle names, nb::handle values) {
        return make_row(checked(PySequence_Tuple(names.ptr())),
                        items_of(checked(PySequence_Tuple(values.ptr())).ptr()));
    });
});

}  // namespace
}  // namespace thresher
