// Reading the Python stack of the thread that runs tasks, from the thread that samples it.
//
// The walk runs no Python code and so keeps the interpreter's lock throughout. One written in Python could lose the
// lock while it held a frame, which would keep that frame's variables alive after its function had returned.
#include "module.hpp"

namespace thresher {
namespace {

struct ThreadStack {
    PyThreadState* thread = PyThreadState_Get();
};

// Python 3.11 may collect cycles, and so run finalizers, whenever an object is made.
struct CollectorPaused {
    bool enabled = PyGC_Disable();
    ~CollectorPaused() {
        if (enabled) PyGC_Enable();
    }
};

nb::list frames(const ThreadStack& stack, size_t most) {
    CollectorPaused paused;
    nb::list found;
    nb::object held = nb::steal(reinterpret_cast<PyObject*>(PyThreadState_GetFrame(stack.thread)));
    while (held.is_valid() && found.size() < most) {
        auto* frame = reinterpret_cast<PyFrameObject*>(held.ptr());
        nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
        found.append(nb::make_tuple(code, PyFrame_GetLineNumber(frame), PyFrame_GetLasti(frame)));
        held = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
    }
    return found;
}

Bindings bindings("stacks", [](nb::module_& module) {
    nb::class_<ThreadStack>(module, "ThreadStack").def(nb::init<>()).def("frames", frames);
});

}  // namespace
}  // namespace thresher
