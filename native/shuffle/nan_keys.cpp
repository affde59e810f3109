// Keys that hold a NaN. Each equals no other key, yet they share a hash.
#include <cmath>

#include "columns/boxing.hpp"

namespace thresher {
namespace {

bool holds_nan(PyObject* key) {
    if (PyFloat_Check(key)) return std::isnan(PyFloat_AS_DOUBLE(key));
    if (PyTuple_Check(key)) return std::ranges::any_of(items_of(key), holds_nan);
    if (PyLong_Check(key) || !PyNumber_Check(key)) return false;
    // Other numbers, such as Decimal's and NumPy's. A missing value that is one object, as pandas has, is one key.
    if (!PyObject_HasAttrString(key, "real")) return false;
    nb::object differs = checked(PyObject_RichCompare(key, key, Py_NE));
    int truth = PyObject_IsTrue(differs.ptr());
    if (truth < 0) throw nb::python_error();
    return truth;
}

bool may_hold_nan(const Column& keys) {
    if (keys.kind == Kind::Float) return std::ranges::any_of(keys.values<double>(), [](double x) { return std::isnan(x); });
    return keys.kind == Kind::Any || std::ranges::any_of(keys.children, may_hold_nan);
}

Column spread_nans(const Column& hashes, const Column& keys, int64_t first) {
    if (hashes.size != keys.size) throw nb::value_error("the hashes do not fit the keys");
    if (!keys.size || !may_hold_nan(keys)) return hashes;
    auto given = expect(hashes, Kind::Int).values<int64_t>();
    Array<int64_t> spread(keys.size);
    for (size_t row = 0; row < keys.size; ++row) {
        spread[row] = holds_nan(box(keys, row).ptr()) ? first + int64_t(row) : given[row];
    }
    return make_column(Kind::Int, std::move(spread));
}

const Bindings bindings("shuffle", [](nb::module_& shuffle) { shuffle.def("spread_nans", spread_nans); });

}  // namespace
}  // namespace thresher
