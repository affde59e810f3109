#include "columns/any.hpp"
#include "columns/boxing.hpp"
#include "columns/record.hpp"
#include "columns/simd.hpp"

namespace thresher {
namespace {

using namespace any;

// Higher than the encoder's, because encoded values can be wrapped in columns and encoded again.
constexpr int kMaxDepth = 1000;

// The last step of pickle's protocol: `state` is for `__setstate__`, or is attributes, or attributes and slots.
void set_state(nb::handle made, nb::handle state) {
    static PyObject* const method = PyUnicode_InternFromString("__setstate__");
    static PyObject* const dict = PyUnicode_InternFromString("__dict__");
    if (PyObject_HasAttr(made.ptr(), method))
        return void(checked(PyObject_CallMethodOneArg(made.ptr(), method, state.ptr())));
    if (PyTuple_CheckExact(state.ptr()) && items_of(state.ptr()).size() == 2) {
        nb::handle slots = items_of(state.ptr())[1];
        if (!slots.is_none()) {
            for (auto [name, value] : nb::cast<nb::dict>(slots)) nb::setattr(made, name, value);
        }
        state = items_of(state.ptr())[0];
    }
    if (state.is_none()) return;
    nb::object attributes = nb::getattr(made, dict);
    for (auto [name, value] : nb::cast<nb::dict>(state)) {
        PyObject* key = name.inc_ref().ptr();
        if (PyUnicode_CheckExact(key)) PyUnicode_InternInPlace(&key);
        attributes[nb::steal(key)] = value;
    }
}

// The keys of dicts repeat from record to record. One object for each saves memory, is hashed once, and is found in
// a dict by identity.
nb::object shared_key(Text text) {
    constexpr size_t kLongest = 32;
    static PyObject* recent[1 << 14];
    if (text.size() > kLongest || !is_ascii(text)) return box_str(text, false);
    // A key may be in either of two slots. A new one pushes the older out.
    PyObject** slots = recent + std::hash<Text>()(text) % (std::size(recent) / 2) * 2;
    if (slots[0] && utf8_of(slots[0]) == text) return nb::borrow(slots[0]);
    if (!slots[1] || utf8_of(slots[1]) != text) Py_XSETREF(slots[1], box_str(text, true).release().ptr());
    std::swap(slots[0], slots[1]);
    return nb::borrow(slots[0]);
}

class Decoder {
public:
    explicit Decoder(Text encoded) : rest_(encoded) {}

    nb::object decode(int depth) {
        if (depth > kMaxDepth) malformed();
        switch (take(1)[0]) {
            case kNone: return nb::none();
            case kFalse: return nb::borrow(Py_False);
            case kTrue: return nb::borrow(Py_True);
            case kInt: return checked(PyLong_FromLongLong(signed_number()));
            case kFloat: return checked(PyFloat_FromDouble(load<double>(take(8).data())));
            case kStr: return box_str(take(number()), false);
            case kBytes: return bytes();
            case kPickle: return hooks.loads(bytes());
            case kTuple: return filled(checked(PyTuple_New(count())), depth);
            case kList: return filled(checked(PyList_New(count())), depth);
            case kGroup: return hooks.group(filled(checked(PyList_New(count())), depth));
            case kDict: {
                nb::object dict = checked(PyDict_New());
                for (size_t left = count(); left; --left) {
                    nb::object key =
                        rest_.starts_with(kStr) ? (take(1), shared_key(take(number()))) : decode(depth + 1);
                    nb::object item = decode(depth + 1);
                    if (PyDict_SetItem(dict.ptr(), key.ptr(), item.ptr()) < 0) throw nb::python_error();
                }
                return dict;
            }
            case kSet: return checked(PySet_New(filled(checked(PyList_New(count())), depth).ptr()));
            case kFrozenSet: return checked(PyFrozenSet_New(filled(checked(PyList_New(count())), depth).ptr()));
            case kNamed: return checked(PyObject_GetItem(hooks.named.ptr(), nb::int_(number()).ptr()));
            case kObject: return object(depth + 1);
            case kRecord: return record(*read_type(rest_), depth + 1);
            default: malformed();
        }
    }

private:
    [[noreturn]] static void malformed() { throw nb::value_error("malformed record"); }

    Text take(size_t size) {
        if (size > rest_.size()) malformed();
        Text taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    uint64_t number() {
        uint64_t value = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            uint8_t byte = take(1)[0];
            value |= uint64_t(byte & 0x7f) << shift;
            if (byte < 0x80) return value;
        }
        malformed();
    }

    int64_t signed_number() {
        uint64_t folded = number();
        return int64_t(folded >> 1 ^ -(folded & 1));
    }

    // A number of items, each of which takes a byte at least.
    size_t count() {
        size_t items = number();
        if (items > rest_.size()) malformed();
        return items;
    }

    nb::object bytes() {
        Text text = take(number());
        return checked(PyBytes_FromStringAndSize(text.data(), text.size()));
    }

    nb::object filled(nb::object sequence, int depth) {
        for (PyObject*& item : items_of(sequence.ptr())) item = decode(depth + 1).release().ptr();
        return sequence;
    }

    nb::object record(const RecordType& type, int depth) {
        if (type.is_scalar()) {
            Parts parts{};
            for (size_t i = 0; i < type.fields; ++i) parts[i] = take(1)[0] == kInt ? signed_number() : (malformed(), 0);
            return new_scalar(type, parts);
        }
        nb::object made = new_record(type);
        for (size_t i = 0; i < type.fields; ++i) set_field(type, made, i, decode(depth));
        return made;
    }

    nb::object object(int depth) {
        nb::object make = decode(depth), arguments = decode(depth);
        if (!PyTuple_CheckExact(arguments.ptr()) || !PyCallable_Check(make.ptr())) malformed();
        nb::object made = checked(PyObject_Call(make.ptr(), arguments.ptr(), nullptr));
        nb::object items = decode(depth), entries = decode(depth), state = decode(depth);
        if (!items.is_none() || !entries.is_none()) hooks.refill(made, items, entries);
        if (!state.is_none()) set_state(made, state);
        return made;
    }

    Text rest_;
};

}  // namespace

nb::object decode_any(Text encoded) { return Decoder(encoded).decode(0); }

}  // namespace thresher
