#include "columns/any.hpp"

#include <unordered_set>

#include "columns/boxing.hpp"
#include "columns/simd.hpp"

namespace thresher {
namespace {

enum Tag : char { kNone, kFalse, kTrue, kInt, kFloat, kStr, kBytes, kTuple, kList, kGroup, kDict, kPickle };

constexpr int kEncodeDepth = 32;
// Higher, because encoded values can be wrapped in columns and encoded again.
constexpr int kDecodeDepth = 1000;

void put(TextBuilder& out, Tag tag) { *out.extend(1) = tag; }

// A tag and a number, seven bits to a byte.
void put(TextBuilder& out, Tag tag, uint64_t number) {
    char* const start = out.extend(11);
    char* to = start;
    *to++ = tag;
    for (; number >= 0x80; number >>= 7) *to++ = char(number | 0x80);
    *to++ = char(number);
    out.retract(start + 11 - to);
}

void put_int(TextBuilder& out, int64_t value) { put(out, kInt, uint64_t(value) << 1 ^ uint64_t(value >> 63)); }

void put_float(TextBuilder& out, double value) {
    put(out, kFloat);
    store(out.extend(8), value);
}

void put_text(TextBuilder& out, Tag tag, std::string_view text) {
    put(out, tag, text.size());
    out.append(text);
}

// Runs no Python code, so the containers cannot change under it.
class Encoder {
public:
    explicit Encoder(TextBuilder& out) : out_(out) {}

    // False if the value has to be pickled.
    bool encode(PyObject* value, int depth) {
        if (PyUnicode_CheckExact(value)) {
            auto text = utf8_of(value);
            if (text) put_text(out_, kStr, *text);
            return text.has_value();
        }
        if (PyLong_CheckExact(value)) {
            auto number = int64_of(value);
            if (number) put_int(out_, *number);
            return number.has_value();
        }
        if (value == Py_None) put(out_, kNone);
        else if (PyBool_Check(value)) put(out_, value == Py_True ? kTrue : kFalse);
        else if (PyFloat_CheckExact(value)) put_float(out_, PyFloat_AS_DOUBLE(value));
        else if (PyBytes_CheckExact(value)) put_text(out_, kBytes, bytes_of(value));
        else return encode_container(value, depth);
        return true;
    }

private:
    bool encode_container(PyObject* value, int depth) {
        bool tuple = PyTuple_CheckExact(value), dict = PyDict_CheckExact(value);
        if (!(tuple || dict || PyList_CheckExact(value)) || depth == kEncodeDepth) return false;
        // Only pickle keeps sharing. That shows for what is mutable, and keeps shared nests of tuples small.
        if (depth > (tuple ? 2 : 0) && Py_REFCNT(value) > 1 && !shared_.insert(value).second) return false;
        if (!depth) root_ = value;
        else if (value == root_) return false;
        if (dict) {
            put(out_, kDict, PyDict_GET_SIZE(value));
            PyObject *key, *item;
            for (Py_ssize_t at = 0; PyDict_Next(value, &at, &key, &item);) {
                if (!encode(key, depth + 1) || !encode(item, depth + 1)) return false;
            }
            return true;
        }
        put(out_, tuple ? kTuple : kList, items_of(value).size());
        return std::ranges::all_of(items_of(value), [&](PyObject* item) { return encode(item, depth + 1); });
    }

    TextBuilder& out_;
    PyObject* root_ = nullptr;
    std::unordered_set<PyObject*> shared_;
};

class Decoder {
public:
    explicit Decoder(Text encoded) : rest_(encoded) {}

    nb::object decode(int depth) {
        if (depth > kDecodeDepth) malformed();
        switch (take(1)[0]) {
            case kNone: return nb::none();
            case kFalse: return nb::borrow(Py_False);
            case kTrue: return nb::borrow(Py_True);
            case kInt: {
                uint64_t folded = number();
                return checked(PyLong_FromLongLong(int64_t(folded >> 1 ^ -(folded & 1))));
            }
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
                    nb::object key = decode(depth + 1), item = decode(depth + 1);
                    if (PyDict_SetItem(dict.ptr(), key.ptr(), item.ptr()) < 0) throw nb::python_error();
                }
                return dict;
            }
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

    Text rest_;
};

void encode_row(const Column& column, size_t row, TextBuilder& out) {
    switch (column.kind) {
        case Kind::None: return put(out, kNone);
        case Kind::Bool: return put(out, column.data[row] ? kTrue : kFalse);
        case Kind::Int: return put_int(out, column.values<int64_t>()[row]);
        case Kind::Float: return put_float(out, column.values<double>()[row]);
        case Kind::Str: return put_text(out, kStr, column.values<Text>()[row]);
        case Kind::Bytes: return put_text(out, kBytes, column.values<Text>()[row]);
        case Kind::Any: return out.append(column.values<Text>()[row]);
        case Kind::Optional: return column.data[row] ? encode_row(column.child(), row, out) : put(out, kNone);
        case Kind::Tuple:
            put(out, kTuple, column.children.size());
            for (const Column& field : column.children) encode_row(field, row, out);
            return;
        case Kind::List:
            Range range = column.values<Range>()[row];
            put(out, column.flavor == Flavor::List ? kList : column.flavor == Flavor::Tuple ? kTuple : kGroup, range.size);
            for (size_t i = 0; i < range.size; ++i) encode_row(column.child(), range.start + i, out);
    }
}

}  // namespace

void encode_any(PyObject* value, TextBuilder& out) {
    size_t start = out.bytes();
    if (!Encoder(out).encode(value, 0)) {
        out.retract(out.bytes() - start);
        put_text(out, kPickle, BytesView(hooks.dumps(nb::handle(value))).bytes());
    }
    out.end_row();
}

nb::object decode_any(Text encoded) { return Decoder(encoded).decode(0); }

Column to_any(const Column& column) {
    if (column.kind == Kind::Any) return column;
    TextBuilder out;
    for (size_t row = 0; row < column.size; ++row) {
        encode_row(column, row, out);
        out.end_row();
    }
    return out.finish(Kind::Any);
}

}  // namespace thresher
