// Combining pairs of Python objects in a dict, and knowing how much memory the dict has come to hold.
#include <nanobind/stl/optional.h>

#include "shuffle/sizer.hpp"

namespace thresher {
namespace {

constexpr int64_t kAdditionsPerEstimate = 32;

// The length of a set, or of a list or dict that is too long to be the fields of a record. Otherwise -1.
Py_ssize_t collection_length(PyObject* value) {
    if (PyAnySet_CheckExact(value)) return PySet_GET_SIZE(value);
    Py_ssize_t length = PyList_Check(value) ? PyList_GET_SIZE(value) : PyDict_Check(value) ? PyDict_GET_SIZE(value) : -1;
    return length > kWholeUpTo ? length : -1;
}

// Each change to the table is estimated as it is made. The estimates only say when to measure the whole table.
class ObjectTable {
public:
    ObjectTable(nb::dict entries, nb::object create, nb::object merge, nb::object as_pair, nb::handle describe)
        : entries_(entries), create_(create), merge_(merge), as_pair_(as_pair), sizer_(describe) {}

    // True if it stopped because the table has passed `limit`.
    bool fill(nb::handle pairs, std::optional<int64_t> limit) {
        if (!PyIter_Check(pairs.ptr())) throw nb::type_error("an iterator was expected");
        sizing_ = limit.has_value();
        int64_t room = sizing_ ? *limit - measure() : 0;
        while (room >= 0) {
            // Measuring costs a pass over the table, so it waits for an eighth of the limit at least.
            room = std::max(room, limit.value_or(0) / 8);
            for (grown_ = unseen_ = 0; grown_ <= room && unseen_ <= room;) {
                record = nb::none();
                nb::object next = nb::steal(PyIter_Next(pairs.ptr()));
                if (!next.is_valid()) {
                    if (PyErr_Occurred()) throw nb::python_error();
                    return false;
                }
                record = std::move(next), busy = true;
                add();
                busy = false;
            }
            room = *limit - measure();
        }
        return true;
    }

    int64_t measure() {
        int64_t bytes = 0;
        Py_ssize_t at = 0;
        for (PyObject *key, *value; PyDict_Next(entries_.ptr(), &at, &key, &value);) {
            bytes += kEntryBytes + sizer_.exact(key) + sizer_.exact(value);
        }
        return bytes;
    }

    nb::object record = nb::none();
    bool busy = false;  // with `record`, and so perhaps failing over it

private:
    void add() {
        bool is_pair = PyTuple_CheckExact(record.ptr()) && PyTuple_GET_SIZE(record.ptr()) == 2;
        nb::object pair = is_pair ? record : as_pair_(record);
        PyObject *key = PyTuple_GET_ITEM(pair.ptr(), 0), *value = PyTuple_GET_ITEM(pair.ptr(), 1);
        nb::object held = nb::borrow(PyDict_GetItemWithError(entries_.ptr(), key)), result;
        if (held.is_valid()) {
            Py_ssize_t length = collection_length(held.ptr());
            int64_t before = sizing_ && length < 0 ? sizer_.estimate(held.ptr()) : 0;
            PyObject* arguments[] = {held.ptr(), value};
            result = checked(PyObject_Vectorcall(merge_.ptr(), arguments, 2, nullptr));
            if (sizing_ && length >= 0 && result.is(held)) {
                note_additions(result.ptr(), length, value);
            } else if (sizing_) {
                grown_ -= length < 0 ? before : sizer_.estimate(held.ptr());
                grown_ += sizer_.estimate(result.ptr());
                if (sizer_.sampled) unseen_ += sizer_.exact(value);
            }
            if (result.is(held)) return;
        } else {
            if (PyErr_Occurred()) throw nb::python_error();
            result = create_.is_none() ? nb::borrow(value) : checked(PyObject_CallOneArg(create_.ptr(), value));
            if (sizing_) grown_ += kEntryBytes + sizer_.exact(key) + sizer_.exact(result.ptr());
        }
        if (PyDict_SetItem(entries_.ptr(), key, result.ptr()) < 0) throw nb::python_error();
    }

    // A collection that grows in place is estimated only now and then, as that costs more than adding to it.
    void note_additions(PyObject* collection, Py_ssize_t before, PyObject* value) {
        unseen_ += sizer_.exact(value);
        Py_ssize_t length = collection_length(collection);
        if (length <= before) return;
        if (additions_++ % kAdditionsPerEstimate == 0) item_bytes_ = sizer_.estimate(collection) / length;
        grown_ += (length - before) * item_bytes_;
    }

    nb::dict entries_;
    nb::object create_, merge_, as_pair_;
    Sizer sizer_;
    bool sizing_ = false;
    // Since the table was measured: its estimated growth, and what was merged into values that were only sampled.
    int64_t grown_ = 0, unseen_ = 0;
    int64_t additions_ = 0, item_bytes_ = 0;
};

const Bindings bindings("shuffle", [](nb::module_& shuffle) {
    nb::class_<ObjectTable>(shuffle, "ObjectTable")
        .def(nb::init<nb::dict, nb::object, nb::object, nb::object, nb::handle>(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg())
        .def("fill", &ObjectTable::fill, nb::arg(), nb::arg().none())
        .def("measure", &ObjectTable::measure)
        .def_ro("record", &ObjectTable::record)
        .def_ro("busy", &ObjectTable::busy);
    shuffle.def(
        "object_bytes", [](nb::handle value, nb::handle describe) { return Sizer(describe).exact(value.ptr()); },
        nb::arg().none(), nb::arg());
});

}  // namespace
}  // namespace thresher
