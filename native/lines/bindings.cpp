// `_core.lines`: between byte streams and columns of lines.
#include <nanobind/stl/optional.h>

#include <algorithm>
#include <limits>

#include "lines/splitter.hpp"
#include "lines/utf8.hpp"
#include "module.hpp"

namespace thresher::lines {
namespace {

using namespace nb::literals;

// Part of a buffer, lent to Python. It keeps the buffer alive for as long as any view of it is.
struct Window {
    BufferPtr owner;
    std::span<char> bytes;
};

int export_window(PyObject* self, Py_buffer* view, int flags) {
    std::span<char> bytes = nb::inst_ptr<Window>(self)->bytes;
    return PyBuffer_FillInfo(view, self, bytes.data(), Py_ssize_t(bytes.size()), 0, flags);
}

nb::object view_of(BufferPtr owner, std::span<char> bytes) {
    return checked(PyMemoryView_FromObject(nb::cast(Window{std::move(owner), bytes}).ptr()));
}

const Column& expect_text(const Column& column) {
    return column.kind == Kind::Str ? column : expect(column, Kind::Bytes);
}

nb::object join(const Column& column) {
    std::span<Text> lines = expect_text(column).values<Text>();
    size_t size = lines.size();
    for (Text line : lines) size += line.size();
    nb::object joined = checked(PyBytes_FromStringAndSize(nullptr, Py_ssize_t(size)));
    char* out = PyBytes_AS_STRING(joined.ptr());
    const char* const limit = out + size;
    for (Text line : lines) {
        out = size_t(limit - out) >= kPadding ? copy_text(out, line) : std::ranges::copy(line, out).out;
        *out++ = '\n';
    }
    return joined;
}

nb::bytes pull_lines(nb::handle records, size_t nbytes, size_t& count) {
    if (!PyIter_Check(records.ptr())) throw nb::type_error("expected an iterator");
    Array<char> out;
    while (out.size() < nbytes) {
        nb::object record = nb::steal(PyIter_Next(records.ptr()));
        if (!record.is_valid()) {
            if (PyErr_Occurred()) throw nb::python_error();
            break;
        }
        const char* data;
        Py_ssize_t size;
        if (PyBytes_Check(record.ptr())) {
            data = PyBytes_AS_STRING(record.ptr());
            size = PyBytes_GET_SIZE(record.ptr());
        } else {
            if (!PyUnicode_Check(record.ptr())) record = checked(PyObject_Str(record.ptr()));
            if (!(data = PyUnicode_AsUTF8AndSize(record.ptr(), &size))) throw nb::python_error();
        }
        *std::copy_n(data, size, out.extend(size_t(size) + 1)) = '\n';
        ++count;
    }
    return nb::bytes(out.data(), out.size());
}

Column fixed_records(nb::handle data, size_t length) {
    BytesView view(data);
    Text bytes = view.bytes();
    if (!length || bytes.size() % length) throw nb::value_error("not a whole number of records");
    Column records = make_column(Kind::Bytes, bytes.size() / length);
    records.text = Buffer::allocate(bytes.size());
    std::ranges::copy(bytes, records.text->data());
    for (size_t i = 0; i < records.size; ++i) records.values<Text>()[i] = {records.text->data() + i * length, length};
    return records;
}

void bind_splitter(nb::module_& module) {
    static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(export_window)}, {0, nullptr}};
    nb::class_<Window>(module, "_Window", nb::type_slots(slots));

    static constexpr int64_t kNoEnd = std::numeric_limits<int64_t>::max();
    nb::class_<Splitter>(module, "Splitter")
        .def(
            "__init__",
            [](Splitter* self, std::optional<nb::bytes> delimiter, std::optional<nb::bytes> separator, bool text,
               bool strip_bom, bool break_long, size_t limit, size_t block, int64_t origin, int64_t first,
               std::optional<int64_t> last) {
                auto copy = [](auto& bytes) { return bytes ? std::string(bytes->c_str(), bytes->size()) : ""; };
                new (self) Splitter(
                    {copy(delimiter), copy(separator), text, strip_bom, break_long, limit, block, first,
                     last.value_or(kNoEnd)}, origin);
            },
            "delimiter"_a = nb::none(), nb::kw_only(), "separator"_a = nb::none(), "text"_a = false,
            "strip_bom"_a = false, "break_long"_a = false, "limit"_a = kNoEnd, "block"_a = 256 << 10, "origin"_a = 0,
            "first"_a = 0, "last"_a = nb::none())
        .def("space",
             [](Splitter& self) {
                 std::span<char> bytes = self.space();
                 return view_of(self.buffer(), bytes);
             })
        .def("advance", &Splitter::advance)
        .def("take", &Splitter::take)
        .def("offsets", &Splitter::offsets)
        .def("probe", &Splitter::probe)
        .def("expect", &Splitter::expect)
        .def_prop_ro("held", &Splitter::held)
        .def_prop_ro("ready", &Splitter::ready)
        .def_prop_ro("done", &Splitter::done)
        .def_prop_ro("breaks", &Splitter::breaks)
        .def_prop_ro("too_long", &Splitter::too_long)
        .def_prop_ro("position", &Splitter::position);
}

const Bindings bindings("lines", [](nb::module_& module) {
    bind_splitter(module);
    module.def(
        "repair", [](const Column& lines, bool latin1) { return repair(expect(lines, Kind::Bytes), latin1); }, "lines"_a,
        "latin1"_a = false);
    module.def("as_bytes", [](Column lines) {
        expect_text(lines);
        lines.kind = Kind::Bytes;
        return lines;
    });
    module.def("join", join);
    module.def("pull_lines", [](nb::handle records, size_t nbytes) {
        size_t count = 0;
        nb::bytes text = pull_lines(records, nbytes, count);
        return nb::make_tuple(text, count);
    });
    module.def("fixed_records", fixed_records);
});

}  // namespace
}  // namespace thresher::lines
