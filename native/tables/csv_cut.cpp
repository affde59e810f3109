// Cutting the rows of CSV into cells. Cells are views of their row, unless they hold a doubled quote.
#include <algorithm>
#include <stdexcept>

#include "columns/column.hpp"
#include "columns/simd.hpp"
#include "module.hpp"

namespace thresher::tables {
namespace {

using namespace nb::literals;

// The first `byte` from `at` on, or `end`.
const char* find(const char* at, const char* end, char byte) {
    for (; at < end; at += 64) {
        if (uint64_t found = Bytes64(at).equal(uint8_t(byte))) return std::min(at + std::countr_zero(found), end);
    }
    return end;
}

bool is_blank(Text text, char delimiter = ' ') {
    return std::ranges::all_of(text, [=](char byte) { return byte == ' ' || byte == '\t' || byte == delimiter; });
}

bool has_line_break(Text text) {
    const char* end = text.data() + text.size();
    return find(text.data(), end, '\n') != end || find(text.data(), end, '\r') != end;
}

// Whether a row of several lines is also a table if its quotes are text: each line has as many delimiters as the
// others, and at least as many as the row.
bool lines_are_rows(Text row, char delimiter, size_t cells) {
    size_t expected = SIZE_MAX;
    for (size_t at = 0, end; at < row.size(); at = end + 1) {
        end = std::min(row.find_first_of("\r\n", at), row.size());
        if (end == at) continue;
        size_t count = size_t(std::ranges::count(row.substr(at, end - at), delimiter));
        if (count + 1 < cells || (expected != SIZE_MAX && count != expected)) return false;
        expected = count;
    }
    return true;
}

class Cutter {
public:
    Cutter(const Column& lines, char delimiter, bool spaced, bool quotes)
        : lines_(lines), delimiter_(delimiter), spaced_(spaced), quotes_(quotes) {}

    Array<Text> cells;

    // False, with nothing added, if the row needs `cut_quoted`.
    bool cut_plain(Text row) {
        if (spaced_) return false;
        const size_t before = cells.size();
        const char* start = row.data();
        for (size_t at = 0; at < row.size(); at += 64) {
            Bytes64 block(row.data() + at);
            uint64_t inside = low_bits(row.size() - at);
            if (quotes_ && (block.equal('"') & inside)) return cells.resize(before), false;
            cells.reserve(cells.size() + 65);
            Text* next = cells.end();
            for (uint64_t ends = block.equal(uint8_t(delimiter_)) & inside; ends; ends &= ends - 1) {
                const char* end = row.data() + at + std::countr_zero(ends);
                *next++ = {start, end};
                start = end + 1;
            }
            cells.resize(size_t(next - cells.data()));
        }
        cells.push_back({start, row.data() + row.size()});
        return true;
    }

    // Follows quotes as `Splitter` does. Gives what is wrong with them, or null.
    const char* cut_quoted(Text row) {
        const char* const end = row.data() + row.size();
        for (const char* at = row.data();; ++at) {
            while (spaced_ && at < end && *at == ' ') ++at;
            const char* const start = at;
            if (quotes_ && at < end && *at == '"') {
                bool doubled = false;
                for (; (at = find(at + 1, end, '"')) + 1 < end && at[1] == '"'; ++at) doubled = true;
                if (at == end) return "open";
                const Text inside(start + 1, at);
                const char* const after = ++at;
                if (at < end && *at != delimiter_) at = find(at, end, delimiter_);
                // With text after them, the quotes are part of the text, unless they have taken in other lines.
                if (is_blank({after, at})) cells.push_back(unquoted(inside, doubled));
                else if (inside.ends_with('\\')) return "backslash";
                else if (has_line_break(inside)) return "open";
                else cells.push_back({start, at});
            } else {
                at = find(at, end, delimiter_);
                cells.push_back({start, at});
            }
            if (at == end) return nullptr;
        }
    }

    Column finish() {
        Column texts = make_column(Kind::Str, std::move(cells));
        texts.text = copies_ ? Buffer::holding({lines_.text, copies_}) : lines_.text;
        texts.ascii = lines_.ascii;
        return texts;
    }

private:
    Text unquoted(Text text, bool has_doubled_quotes) {
        if (!has_doubled_quotes) return text.empty() ? empty_text() : text;
        if (!copies_) {
            size_t bytes = 0;
            for (Text line : lines_.values<Text>()) bytes += line.size();
            free_ = (copies_ = Buffer::allocate(bytes))->data();
        }
        char* const start = free_;
        for (size_t at = 0; at < text.size(); at += 1 + (text[at] == '"')) *free_++ = text[at];
        return {start, free_};
    }

    const Column& lines_;
    const char delimiter_;
    const bool spaced_, quotes_;
    BufferPtr copies_;
    char* free_ = nullptr;
};

nb::tuple cut_rows(const Column& lines, char delimiter, size_t width, bool spaced, bool quotes, bool doubts) {
    Cutter cutter(expect(lines, Kind::Str), delimiter, spaced, quotes);
    Array<Text>& cells = cutter.cells;
    cells.reserve(std::min(lines.size * width, size_t{1} << 18) + 65);
    Array<Range> ranges(lines.size);
    Array<int64_t> good;
    good.reserve(lines.size);
    nb::list bad;
    for (size_t row = 0; row < lines.size; ++row) {
        const Text line = lines.values<Text>()[row];
        const size_t start = cells.size();
        const char* problem = nullptr;
        if (!cutter.cut_plain(line)) {
            problem = cutter.cut_quoted(line);
            if (!problem && doubts && has_line_break(line) && lines_are_rows(line, delimiter, cells.size() - start))
                problem = "stray";
        }
        size_t count = cells.size() - start;
        // Spreadsheets pad every row to the widest that they have seen.
        auto is_padding = [](Text cell) { return is_blank(cell); };
        if (width && count > width && std::all_of(&cells[start + width], cells.end(), is_padding))
            cells.resize(start + (count = width));
        if (cells.size() > UINT32_MAX) throw std::overflow_error("too many cells for one batch");
        ranges[row] = {uint32_t(start), uint32_t(count)};
        if (is_blank(line, delimiter)) continue;
        if (!problem && width && count != width) problem = "width";
        if (problem) bad.append(nb::make_tuple(row, problem));
        else good.push_back(int64_t(row));
    }
    return nb::make_tuple(make_list(std::move(ranges), cutter.finish()), make_column(Kind::Int, std::move(good)), bad);
}

// An empty cell that had quotes is the one Text that does not point into its row.
Column with_nulls(const Column& cells) {
    auto is_present = [quoted = empty_text().data()](Text cell) { return !cell.empty() || cell.data() == quoted; };
    if (std::ranges::all_of(expect(cells, Kind::Str).values<Text>(), is_present)) return cells;
    Column present = make_column(Kind::Bool, cells.size);
    std::ranges::transform(cells.values<Text>(), present.data, is_present);
    return make_optional(present, cells);
}

const Bindings bindings("tables", [](nb::module_& module) {
    module.def("cut_rows", cut_rows, "lines"_a, "delimiter"_a, "width"_a = 0, nb::kw_only(), "spaced"_a = false,
               "quotes"_a = true, "doubts"_a = false);
    module.def("with_nulls", with_nulls);
});

}  // namespace
}  // namespace thresher::tables
