// Joining columns of cells into the rows of CSV.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "columns/column.hpp"
#include "module.hpp"

namespace thresher::tables {
namespace {

using namespace nb::literals;

// A reader would drop it from the start of a file.
constexpr Text kBom = "\xEF\xBB\xBF";

// A column of str, of None, or of both.
struct Cells {
    Cells(const Column& column, size_t rows) {
        if (column.size != rows) throw nb::value_error("the columns differ in length");
        if (column.kind == Kind::Optional) present = column.data;
        if (column.kind != Kind::None) texts = expect(present ? column.child() : column, Kind::Str).values<Text>().data();
    }
    const Text* at(size_t row) const { return texts && (!present || present[row]) ? texts + row : nullptr; }

    const char* present = nullptr;
    const Text* texts = nullptr;
};

nb::bytes join_rows(const std::vector<Column>& fields, char delimiter, const std::string& special, bool quote_empty,
                    bool quote_blank) {
    if (fields.empty()) throw nb::value_error("at least one column is needed");
    std::array<bool, 256> is_special{};
    for (char byte : special) is_special[uint8_t(byte)] = true;
    const size_t rows = fields[0].size;
    std::vector<Cells> columns;
    for (const Column& field : fields) columns.emplace_back(field, rows);

    Array<char> out;
    auto write = [&](const Text* cell, bool quoted) {
        const Text text = cell ? *cell : empty_text();
        for (char byte : text) quoted |= is_special[uint8_t(byte)];
        quoted |= (cell && text.empty() && quote_empty) || text.starts_with(kBom);
        out.reserve(out.size() + (quoted ? 2 : 1) * text.size() + 3);
        char* to = out.end();
        if (quoted) {
            *to++ = '"';
            for (char byte : text) {
                if ((*to++ = byte) == '"') *to++ = '"';
            }
            *to++ = '"';
        } else {
            to = copy_text(to, text);
        }
        *to++ = delimiter;
        out.resize(size_t(to - out.data()));
    };
    for (size_t row = 0; row < rows; ++row) {
        const size_t start = out.size();
        for (const Cells& column : columns) write(column.at(row), false);
        auto is_blank = [=](char byte) { return byte == delimiter || byte == ' ' || byte == '\t'; };
        if (quote_blank && std::all_of(out.data() + start, out.end(), is_blank)) [[unlikely]] {
            out.resize(start);
            // Quotes would make text of a None, so they go round a cell that has text if there is one.
            auto with_text = std::ranges::find_if(columns, [&](const Cells& column) { return column.at(row); });
            const Cells* chosen = with_text == columns.end() ? &columns[0] : &*with_text;
            for (const Cells& column : columns) write(column.at(row), &column == chosen);
        }
        out.end()[-1] = '\n';
    }
    return nb::bytes(out.data(), out.size());
}

const Bindings bindings("tables", [](nb::module_& module) {
    module.def("join_rows", join_rows, "fields"_a, "delimiter"_a, "special"_a, nb::kw_only(), "quote_empty"_a,
               "quote_blank"_a);
});

}  // namespace
}  // namespace thresher::tables
