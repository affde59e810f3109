// Before Python 3.12 the hash of None is its address, which differs from one interpreter to the next. So does the hash
// of any key that holds it, such as a frozen dataclass, and equal keys from two nodes would reach different reducers.
#include "module.hpp"

namespace thresher {
namespace {

void fix_hash_of_none() {
#if PY_VERSION_HEX < 0x030C0000
    Py_TYPE(Py_None)->tp_hash = [](PyObject*) -> Py_hash_t { return 0xfca86420; };  // as in later versions
#endif
}

const Bindings bindings("shuffle", [](nb::module_& shuffle) { shuffle.def("fix_hash_of_none", fix_hash_of_none); });

}  // namespace
}  // namespace thresher
