// How a source file adds its functions to `thresher._core`.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace thresher {

namespace nb = nanobind;

// A static instance registers `bind` for the submodule `name`, or for `_core` itself if that is empty.
struct Bindings {
    Bindings(const char* name, void (*bind)(nb::module_&));
};

// Takes over a new reference from the C API, throwing the pending Python error if it is null.
inline nb::object checked(PyObject* result) {
    if (!result) throw nb::python_error();
    return nb::steal(result);
}

// The bytes of any object with the buffer protocol, for as long as this lives.
class BytesView {
public:
    explicit BytesView(nb::handle object) {
        if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) < 0) throw nb::python_error();
    }
    BytesView(const BytesView&) = delete;
    ~BytesView() { PyBuffer_Release(&view_); }
    std::string_view bytes() const { return {static_cast<const char*>(view_.buf), static_cast<size_t>(view_.len)}; }

private:
    Py_buffer view_;
};

}  // namespace thresher
