// Compact JSON that any reader accepts, from columns and from Python values. Text stays UTF-8.
#include <cmath>

#include "columns/boxing.hpp"
#include "columns/record.hpp"
#include "kernels/repr.hpp"
#include "tables/scalars.hpp"

namespace thresher::tables {
namespace {

class Writer {
public:
    explicit Writer(nb::handle convert) : convert_(convert) {}

    TextBuilder out;

    void row(const Column& column, size_t at) {
        switch (column.kind) {
            case Kind::None: return out.append("null");
            case Kind::Bool: return out.append(column.data[at] ? "true" : "false");
            case Kind::Int: return kernels::write_int(column.values<int64_t>()[at], out);
            case Kind::Str: return string(column.values<Text>()[at]);
            case Kind::Optional: return column.data[at] ? row(column.child(), at) : out.append("null");
            case Kind::Float:
                if (!std::isfinite(column.values<double>()[at])) break;
                return kernels::write_float(column.values<double>()[at], out);
            case Kind::Tuple: return each('[', column.children.size(), [&](size_t i) { row(column.children[i], at); });
            case Kind::List: {
                const Range range = column.values<Range>()[at];
                return each('[', range.size, [&](size_t i) { row(column.child(), range.start + i); });
            }
            case Kind::Record:
                if (!column.record->is_scalar()) {
                    return each('{', column.children.size(), [&](size_t i) {
                        key(column.record->names[i]);
                        row(column.children[i], at);
                    });
                }
                if (!has_text_form(column)) break;
                out.append("\"");
                write_scalar(column, at, 'T', out);
                return out.append("\"");
            default: break;
        }
        value(box(column, at).ptr());
    }

    void value(PyObject* object) {
        if (Py_EnterRecursiveCall(" while writing JSON")) throw nb::python_error();
        struct Leave {
            ~Leave() { Py_LeaveRecursiveCall(); }
        } leave;
        if (!usual_value(object)) value(convert_(nb::handle(object)).ptr());
    }

private:
    // False, with nothing written, for any value that `convert` has to replace or refuse.
    bool usual_value(PyObject* object) {
        if (object == Py_None || PyBool_Check(object)) {
            out.append(object == Py_None ? "null" : object == Py_True ? "true" : "false");
        } else if (PyUnicode_Check(object)) {
            std::optional<Text> text = utf8(object);
            if (!text) return false;
            string(*text);
        } else if (PyLong_Check(object)) {
            int overflow;
            int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
            if (overflow) out.append(*utf8(checked(PyLong_Type.tp_repr(object)).ptr()));
            else kernels::write_int(number, out);
        } else if (PyFloat_Check(object) && std::isfinite(PyFloat_AS_DOUBLE(object))) {
            kernels::write_float(PyFloat_AS_DOUBLE(object), out);
        } else if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) {
            nb::tuple items = nb::steal<nb::tuple>(checked(PySequence_Tuple(object)).release());
            each('[', items.size(), [&](size_t i) { value(PyTuple_GET_ITEM(items.ptr(), i)); });
        } else {
            return PyDict_CheckExact(object) && members(object);
        }
        return true;
    }

    bool members(PyObject* dict) {
        // Held here, as `convert` may run code that changes the dict.
        std::vector<std::pair<nb::object, nb::object>> held;
        held.reserve(size_t(PyDict_GET_SIZE(dict)));
        PyObject *name, *member;
        for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, &member);) {
            if (!PyUnicode_Check(name) || !utf8(name)) return false;
            held.emplace_back(nb::borrow(name), nb::borrow(member));
        }
        each('{', held.size(), [&](size_t i) {
            key(*utf8(held[i].first.ptr()));
            value(held[i].second.ptr());
        });
        return true;
    }

    static std::optional<Text> utf8(PyObject* text) {
        Py_ssize_t size;
        if (const char* data = PyUnicode_AsUTF8AndSize(text, &size)) return Text(data, size_t(size));
        PyErr_Clear();
        return {};
    }

    template <class Write>
    void each(char open, size_t count, Write write) {
        *out.extend(1) = open;
        for (size_t i = 0; i < count; ++i) {
            if (i) *out.extend(1) = ',';
            write(i);
        }
        *out.extend(1) = open == '[' ? ']' : '}';
    }

    void key(Text name) {
        string(name);
        *out.extend(1) = ':';
    }

    void string(Text text) {
        *out.extend(1) = '"';
        size_t done = 0;
        for (size_t at = 0; at < text.size(); ++at) {
            const char byte = text[at];
            if (uint8_t(byte) >= ' ' && byte != '"' && byte != '\\') [[likely]] continue;
            out.append(text.substr(done, at - done));
            done = at + 1;
            if (size_t letter = Text("\"\\\b\f\n\r\t").find(byte); letter != Text::npos) {
                out.append({std::array{'\\', "\"\\bfnrt"[letter]}.data(), 2});
            } else {
                out.append(byte < 16 ? "\\u000" : "\\u001");
                *out.extend(1) = "0123456789abcdef"[byte % 16];
            }
        }
        out.append(text.substr(done));
        *out.extend(1) = '"';
    }

    nb::handle convert_;
};

const Bindings bindings("tables", [](nb::module_& module) {
    module.def("json_texts", [](const Column& column, nb::handle convert) {
        Writer writer(convert);
        for (size_t row = 0; row < column.size; ++row) {
            writer.row(column, row);
            writer.out.end_row();
        }
        return writer.out.finish(Kind::Str);
    });
    module.def(
        "json_text",
        [](nb::handle value, nb::handle convert) {
            Writer writer(convert);
            writer.value(value.ptr());
            return nb::str(writer.out.written().data(), writer.out.written().size());
        },
        nb::arg().none(), nb::arg());
});

}  // namespace
}  // namespace thresher::tables
