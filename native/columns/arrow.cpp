// Columns from and to the buffers of Arrow arrays, with 64-bit offsets. Both ways copy, as columns need padding.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "columns/decimal.hpp"
#include "columns/simd.hpp"
#include "lines/utf8.hpp"

namespace thresher {
namespace {

// The bytes of `count` values from the one at `start`.
const char* values_in(const BytesView& buffer, size_t start, size_t count, size_t width) {
    size_t held = buffer.bytes().size() / width;
    if (start > held || count > held - start) throw nb::value_error("the buffer is too short");
    return buffer.bytes().data() + start * width;
}

Column numbers(std::string_view kind, nb::handle data, size_t start, size_t count) {
    if (kind != "int" && kind != "float") throw nb::value_error("unknown kind");
    BytesView buffer(data);
    const char* from = values_in(buffer, start, count, 8);
    Column column = make_column(kind == "int" ? Kind::Int : Kind::Float, count);
    std::copy_n(from, count * 8, column.data);
    return column;
}

Column bits(nb::handle data, size_t start, size_t count) {
    BytesView buffer(data);
    size_t held = buffer.bytes().size() * 8;
    if (start > held || count > held - start) throw nb::value_error("the buffer is too short");
    Column column = make_column(Kind::Bool, count);
    for (size_t i = 0; i < count; ++i) column.data[i] = buffer.bytes()[(start + i) / 8] >> (start + i) % 8 & 1;
    return column;
}

// The `count + 1` offsets of `count` rows, which are checked to rise and to end by `limit`.
Array<uint64_t> offsets_in(nb::handle offsets, size_t start, size_t count, size_t limit) {
    if (!count) return Array<uint64_t>(1, 0);
    BytesView buffer(offsets);
    const char* from = values_in(buffer, start, std::max(count, count + 1), 8);
    Array<uint64_t> found(count + 1);
    std::memcpy(found.data(), from, found.size() * 8);
    if (!std::ranges::is_sorted(found) || found[count] > limit)
        throw nb::value_error("the offsets are out of order or range");
    return found;
}

Column texts(std::string_view kind, nb::handle offsets, nb::handle data, size_t start, size_t count) {
    if (kind != "str" && kind != "bytes") throw nb::value_error("unknown kind");
    BytesView buffer(data);
    Array<uint64_t> at = offsets_in(offsets, start, count, buffer.bytes().size());
    Text all = buffer.bytes().substr(at[0], at[count] - at[0]);
    Column column = make_column(kind == "str" ? Kind::Str : Kind::Bytes, count);
    column.text = Buffer::allocate(all.size());
    char* copy = column.text->data();
    std::ranges::copy(all, copy);
    for (size_t i = 0; i < count; ++i) column.values<Text>()[i] = {copy + (at[i] - at[0]), at[i + 1] - at[i]};
    if (column.kind == Kind::Str) {
        lines::Content content = lines::classify({copy, all.size()});
        column.ascii = content == lines::Content::Ascii;
        auto starts_midway = [](Text text) { return !text.empty() && (text[0] & 0xc0) == 0x80; };
        if (content == lines::Content::Invalid ||
            (!column.ascii && std::ranges::any_of(column.values<Text>(), starts_midway))) {
            throw nb::value_error("the text is not UTF-8");
        }
    }
    return column;
}

Column lists(nb::handle offsets, const Column& items, size_t start, size_t count) {
    Array<uint64_t> at = offsets_in(offsets, start, count, std::min<size_t>(items.size, UINT32_MAX));
    Array<Range> ranges(count);
    for (size_t i = 0; i < count; ++i) ranges[i] = {uint32_t(at[i]), uint32_t(at[i + 1] - at[i])};
    return make_list(std::move(ranges), items);
}

Column decimals(nb::handle data, size_t start, size_t count, int64_t exponent) {
    BytesView buffer(data);
    const char* from = values_in(buffer, start, count, 16);
    DecimalBuilder out;
    for (size_t i = 0; i < count; ++i) {
        Decimal value{load<__int128>(from + 16 * i), exponent};
        if (!value.fits()) throw nb::value_error("a decimal is out of range");
        out.push_back(value);
    }
    return out.finish();
}

nb::bytes blank_bytes(size_t size, char*& data) {
    nb::bytes made = nb::steal<nb::bytes>(checked(PyBytes_FromStringAndSize(nullptr, Py_ssize_t(size))).release());
    data = PyBytes_AS_STRING(made.ptr());
    return made;
}

nb::bytes widened(nb::handle data, size_t start, size_t count) {
    BytesView buffer(data);
    const char* from = values_in(buffer, start, count, 4);
    char* to;
    nb::bytes made = blank_bytes(8 * count, to);
    for (size_t i = 0; i < count; ++i) store(to + 8 * i, int64_t(load<int32_t>(from + 4 * i)));
    return made;
}

nb::list buffers(const Column& column) {
    nb::list found;
    char* to;
    // Gives the total size.
    auto add_offsets = [&](auto values, auto size_of) {
        found.append(blank_bytes(8 * (column.size + 1), to));
        uint64_t total = 0;
        store(to, total);
        for (auto value : values) store(to += 8, total += size_of(value));
        return total;
    };
    if (column.kind == Kind::Int || column.kind == Kind::Float) {
        found.append(nb::bytes(column.data, 8 * column.size));
    } else if (column.kind == Kind::Bool || column.kind == Kind::Optional) {
        found.append(blank_bytes((column.size + 7) / 8, to));
        std::fill_n(to, (column.size + 7) / 8, 0);
        for (size_t i = 0; i < column.size; ++i) to[i / 8] |= char(column.data[i] << i % 8);
    } else if (column.kind == Kind::Str || column.kind == Kind::Bytes) {
        size_t total = add_offsets(column.values<Text>(), [](Text text) { return text.size(); });
        found.append(blank_bytes(total, to));
        for (Text text : column.values<Text>()) to = std::ranges::copy(text, to).out;
    } else {
        add_offsets(expect(column, Kind::List).values<Range>(), [](Range range) { return range.size; });
    }
    return found;
}

std::optional<nb::bytes> decimal_buffer(const Column& column, int64_t exponent) {
    if (expect(column, Kind::Record).record->form != Form::Decimal) throw nb::type_error("decimals were expected");
    if (!Decimal{0, exponent}.fits()) return {};
    char* to;
    nb::bytes made = blank_bytes(16 * column.size, to);
    for (size_t row = 0; row < column.size; ++row) {
        std::optional<Decimal> value = decimal_at(column, row).with_exponent(exponent);
        if (!value) return {};
        store(to + 16 * row, value->coefficient);
    }
    return made;
}

const Bindings bindings("arrow", [](nb::module_& m) {
    m.def("numbers", numbers);
    m.def("widened", widened);
    m.def("bits", bits);
    m.def("texts", texts);
    m.def("lists", lists);
    m.def("decimals", decimals);
    m.def("buffers", buffers);
    m.def("items", [](const Column& lists) { return flatten(expect(lists, Kind::List)); });
    m.def("decimal_buffer", decimal_buffer);
});

}  // namespace
}  // namespace thresher
