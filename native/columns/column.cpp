#include "columns/column.hpp"

#include <numeric>
#include <stdexcept>

#include "columns/any.hpp"
#include "columns/record.hpp"
#include "module.hpp"

namespace thresher {
namespace {

template <class T>
void gather_values(const Column& from, Rows rows, const Column& to) {
    const T* __restrict source = from.values<T>().data();
    T* __restrict target = to.values<T>().data();
    for (size_t i = 0; i < rows.size(); ++i) target[i] = source[rows[i]];
}

// The same shape and text, with `size` rows whose values and children are still to be filled in.
Column shaped_like(const Column& like, size_t size) {
    Column column = make_column(like.kind, size);
    column.flavor = like.flavor;
    column.ascii = like.ascii;
    column.text = like.text;
    column.record = like.record;
    return column;
}

// Ranges of the same sizes as those of `lists`, one after another from `start`. Returns where they end.
size_t pack_ranges(const Column& lists, size_t start, Range* packed) {
    for (Range range : lists.values<Range>()) {
        *packed++ = {uint32_t(start), range.size};
        start += range.size;
    }
    if (start > UINT32_MAX) throw std::length_error("the lists of one batch hold more than 4 billion items");
    return start;
}

bool same_top(const Column& a, const Column& b) {
    return a.kind == b.kind && a.flavor == b.flavor && a.children.size() == b.children.size() &&
           (a.kind != Kind::Record || same_type(*a.record, *b.record));
}

template <class Pick>
Column concat_picked(std::span<const Column> columns, Pick pick) {
    std::vector<Column> picked;
    for (const Column& column : columns) picked.push_back(pick(column));
    return concat(picked);
}

Column concat_alike(std::span<const Column> columns, size_t size) {
    Column result = shaped_like(columns[0], size);
    if (result.kind == Kind::List) {
        size_t items = 0;
        Range* ranges = result.values<Range>().data();
        for (const Column& column : columns) {
            items = pack_ranges(column, items, ranges);
            ranges += column.size;
        }
        result.children.push_back(concat_picked(columns, flatten));
        return result;
    }
    std::vector<BufferPtr> text;
    char* to = result.data;
    for (const Column& column : columns) {
        if (size_t bytes = column.size * width(column.kind)) to = std::copy_n(column.data, bytes, to);
        result.ascii &= column.ascii;
        text.push_back(column.text);
    }
    if (result.has_text()) result.text = Buffer::holding(std::move(text));
    for (size_t i = 0; i < columns[0].children.size(); ++i) {
        result.children.push_back(concat_picked(columns, [i](const Column& column) { return column.children[i]; }));
    }
    return result;
}

Column to_optional(const Column& column, const Column& like) {
    if (column.kind == Kind::Optional) return column;
    Column result = make_column(Kind::Optional, Array<uint8_t>(column.size, column.kind != Kind::None));
    result.children.push_back(column.kind == Kind::None ? placeholders(like, column.size) : column);
    return result;
}

size_t bytes_of(const Column& column, size_t start, size_t count) {
    size_t bytes = count * std::max<size_t>(width(column.kind), column.children.empty());
    if (column.has_text()) {
        for (Text text : column.values<Text>().subspan(start, count)) bytes += text.size();
    } else if (column.kind == Kind::List) {
        // Neighbouring ranges are measured together.
        size_t from = 0, to = 0;
        for (Range range : column.values<Range>().subspan(start, count)) {
            if (range.start != to) {
                bytes += bytes_of(column.child(), from, to - from);
                from = to = range.start;
            }
            to += range.size;
        }
        bytes += bytes_of(column.child(), from, to - from);
    } else {
        for (const Column& child : column.children) bytes += bytes_of(child, start, count);
    }
    return bytes;
}

bool wasteful(const BufferPtr& buffer, size_t needed) { return buffer && buffer->size() > needed + needed / 4 + 64; }

}  // namespace

size_t width(Kind kind) {
    switch (kind) {
        case Kind::None:
        case Kind::Tuple:
        case Kind::Record: return 0;
        case Kind::Bool:
        case Kind::Optional: return 1;
        case Kind::Int:
        case Kind::Float:
        case Kind::List: return 8;
        default: return sizeof(Text);
    }
}

Text empty_text() {
    static const char padding[kPadding] = {};
    return {padding, 0};
}

Column make_column(Kind kind, size_t size) {
    Column column;
    column.kind = kind;
    column.size = size;
    if (width(kind)) {
        column.storage = Buffer::allocate(size * width(kind));
        column.data = column.storage->data();
    }
    return column;
}

Column make_tuple(std::vector<Column> fields, size_t size) {
    Column column = make_column(Kind::Tuple, size);
    column.children = std::move(fields);
    return column;
}

Column make_list(Array<Range>&& ranges, Column items, Flavor flavor) {
    Column column = make_column(Kind::List, std::move(ranges));
    column.flavor = flavor;
    column.children.push_back(std::move(items));
    return column;
}

Column make_optional(const Column& present, Column values) {
    if (values.kind == Kind::None) return values;
    Column column = present;
    if (values.kind == Kind::Optional) {
        column = make_column(Kind::Bool, present.size);
        for (size_t i = 0; i < present.size; ++i) column.data[i] = present.data[i] & values.data[i];
        values = Column(values.child());
    }
    column.kind = Kind::Optional;
    column.children.push_back(std::move(values));
    return column;
}

Column TextBuilder::finish(Kind kind, bool ascii) {
    Column column = make_column(kind, rows());
    column.ascii = ascii;
    column.text = bytes_.buffer();
    size_t start = 0;
    for (size_t i = 0; i < column.size; start = ends_[i++]) {
        column.values<Text>()[i] = {bytes_.data() + start, ends_[i] - start};
    }
    return column;
}

const Column& expect(const Column& column, Kind kind) {
    if (column.kind != kind) throw nb::type_error("a column of another kind was expected");
    return column;
}

bool same_shape(const Column& a, const Column& b) {
    return same_top(a, b) && std::equal(a.children.begin(), a.children.end(), b.children.begin(), same_shape);
}

Column slice(const Column& column, size_t start, size_t stop) {
    Column result{column.kind,    column.flavor, column.ascii, stop - start, column.data,
                  column.storage, column.text,   {},           column.record};
    if (column.data) result.data += start * width(column.kind);
    result.children.reserve(column.children.size());
    for (const Column& child : column.children) {
        result.children.push_back(column.kind == Kind::List ? child : slice(child, start, stop));
    }
    return result;
}

Column gather(const Column& column, Rows rows) {
    Column result = shaped_like(column, rows.size());
    if (column.has_text()) gather_values<Text>(column, rows, result);
    else if (column.kind == Kind::List) gather_values<Range>(column, rows, result);
    else if (column.kind == Kind::Float) gather_values<double>(column, rows, result);
    else if (column.kind == Kind::Int) gather_values<int64_t>(column, rows, result);
    else if (width(column.kind)) gather_values<uint8_t>(column, rows, result);
    for (const Column& child : column.children) {
        result.children.push_back(column.kind == Kind::List ? child : gather(child, rows));
    }
    return result;
}

Column placeholders(const Column& like, size_t size) {
    if (like.kind == Kind::Any) return to_any(make_column(Kind::None, size));
    Column result = make_column(like.kind, size);
    result.flavor = like.flavor;
    result.record = like.record;
    if (result.has_text()) {
        std::fill_n(result.values<Text>().data(), size, empty_text());
        result.ascii = true;
    } else if (result.data) {
        std::memset(result.data, 0, size * width(like.kind));
    }
    for (const Column& child : like.children) {
        result.children.push_back(placeholders(child, like.kind == Kind::List ? 0 : size));
    }
    return result;
}

Column flatten(const Column& lists) {
    auto ranges = lists.values<Range>();
    size_t first = ranges.empty() ? 0 : ranges[0].start, total = 0;
    bool adjacent = true;
    for (Range range : ranges) {
        adjacent &= range.start == first + total;
        total += range.size;
    }
    if (adjacent) return slice(lists.child(), first, first + total);
    Array<int64_t> rows(total);
    int64_t* to = rows.data();
    for (Range range : ranges) {
        // Most lists are short, and a fixed count spares them a mispredicted loop. The padding takes the excess.
        for (int64_t i = 0; i < 8; ++i) to[i] = range.start + i;
        for (int64_t i = 8; i < range.size; ++i) to[i] = range.start + i;
        to += range.size;
    }
    return gather(lists.child(), rows);
}

Column concat(std::span<const Column> all) {
    std::vector<Column> columns;
    size_t size = 0;
    for (const Column& column : all) {
        if (column.size) columns.push_back(column);
        size += column.size;
    }
    if (columns.empty()) return all.empty() ? Column() : all[0];
    if (columns.size() == 1) return columns[0];
    auto alike = [&] { return std::ranges::all_of(columns, [&](auto& c) { return same_top(c, columns[0]); }); };
    auto has = [&](Kind kind) { return std::ranges::any_of(columns, [=](auto& c) { return c.kind == kind; }); };
    if (!alike() && (has(Kind::None) || has(Kind::Optional)) && !has(Kind::Any)) {
        Column like = *std::ranges::find_if(columns, [](auto& c) { return c.kind != Kind::None; });
        if (like.kind == Kind::Optional) like = Column(like.child());
        for (Column& column : columns) column = to_optional(column, like);
    }
    if (!alike()) {
        for (Column& column : columns) column = to_any(column);
    }
    return concat_alike(columns, size);
}

size_t logical_bytes(const Column& column) { return bytes_of(column, 0, column.size); }

size_t fitting(const Column& column, size_t bytes) {
    size_t rows = 0;
    for (size_t step = 1; step && rows < column.size;) {
        step = std::min(step, column.size - rows);
        size_t needed = bytes_of(column, rows, step);
        if (needed > bytes) {
            step /= 2;
            continue;
        }
        rows += step;
        bytes -= needed;
        // Guess that the rows ahead are like the last ones, but never look far past what has been seen.
        step = std::clamp<size_t>(bytes / (needed / step + 1), 1, 2 * step);
    }
    return std::min(std::max<size_t>(rows, 1), column.size);
}

Column compact(const Column& column) {
    Column result = column;
    if (column.kind == Kind::List) {
        result = shaped_like(column, column.size);
        pack_ranges(column, 0, result.values<Range>().data());
        result.children.push_back(compact(flatten(column)));
        return result;
    }
    size_t fixed = column.size * width(column.kind);
    if (size_t bytes = column.has_text() ? logical_bytes(column) - fixed : 0; wasteful(column.text, bytes)) {
        result = shaped_like(column, column.size);
        result.text = Buffer::allocate(bytes);
        char* to = result.text->data();
        Text* copies = result.values<Text>().data();
        for (Text text : column.values<Text>()) {
            *copies++ = {to, text.size()};
            to = copy_text(to, text);
        }
    } else if (wasteful(column.storage, fixed)) {
        result.storage = Buffer::allocate(fixed);
        result.data = result.storage->data();
        std::memcpy(result.data, column.data, fixed);
    }
    for (Column& child : result.children) child = compact(child);
    return result;
}

}  // namespace thresher
