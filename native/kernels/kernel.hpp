// What all kernels share. A kernel does one Python operation on every row of its columns, exactly or not at all:
// where CPython would raise, or the answer does not fit, it records a miss and leaves a harmless placeholder.
//
// An argument with a single row stands for that value in every row, which is how constants are passed.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <type_traits>

#include "columns/column.hpp"
#include "columns/simd.hpp"
#include "module.hpp"

namespace thresher::kernels {

// The most that one kernel may produce. Past it the caller gets an OverflowError, and tries with fewer rows.
inline constexpr size_t kMaxItems = size_t{1} << 21;
inline constexpr size_t kMaxBytes = size_t{1} << 25;

inline void limit_items(size_t items) {
    if (items > kMaxItems) [[unlikely]] throw std::overflow_error("too many items for one batch");
}

inline void limit_bytes(size_t bytes) {
    if (bytes > kMaxBytes) [[unlikely]] throw std::overflow_error("too much text for one batch");
}

class Misses {
public:
    [[gnu::noinline, gnu::cold]] void add(size_t row) {
        if (!rows_) rows_.emplace();
        rows_->push_back(int64_t(row));
    }
    // An int column, or None.
    nb::object release() { return rows_ ? nb::cast(make_column(Kind::Int, std::move(*rows_))) : nb::none(); }

private:
    std::optional<Array<int64_t>> rows_;
};

// The result of a kernel that can miss. Python sees it as (column, missed rows or None).
struct Partial {
    Column column;
    Misses misses;
};

template <class T>
constexpr Kind kind_of() {
    if constexpr (std::is_same_v<T, uint8_t> || std::is_same_v<T, bool>) return Kind::Bool;
    else if constexpr (std::is_same_v<T, int64_t>) return Kind::Int;
    else if constexpr (std::is_same_v<T, double>) return Kind::Float;
    else if constexpr (std::is_same_v<T, Range>) return Kind::List;
    else return Kind::Str;
}

inline bool is_text(const Column& column) { return column.kind == Kind::Str || column.kind == Kind::Bytes; }

// Whether each character of a text column is one byte.
inline bool is_narrow(const Column& column) { return column.ascii || column.kind == Kind::Bytes; }

// The values of an argument, by row.
template <class T>
class Operand {
public:
    explicit Operand(const Column& column)
        : values_(column.values<T>().data()), row_mask_(column.size == 1 ? 0 : SIZE_MAX) {
        if (!std::is_same_v<T, Text> || column.kind != Kind::Bytes) expect(column, kind_of<T>());
    }
    T operator[](size_t row) const { return values_[row & row_mask_]; }

private:
    const T* values_;
    size_t row_mask_;
};

inline size_t common_rows(size_t rows, const Column& column) {
    if (rows != 1 && column.size != 1 && rows != column.size) throw nb::value_error("the columns differ in length");
    return column.size == 1 ? rows : column.size;
}

template <class... Columns>
size_t rows_of(const Columns&... columns) {
    size_t rows = 1;
    ((rows = common_rows(rows, columns)), ...);
    return rows;
}

// The arguments of a kernel that takes any number of columns.
struct Variadic {
    explicit Variadic(const nb::args& args) {
        for (nb::handle arg : args) rows = common_rows(rows, columns.emplace_back(nb::cast<const Column&>(arg)));
        if (columns.empty()) throw nb::type_error("at least one column is needed");
    }
    std::vector<Column> columns;
    size_t rows = 1;
};

// The column itself, or its one value `rows` times.
inline Column spread(const Column& column, size_t rows) {
    return column.size == rows ? column : gather(column, Array<int64_t>(rows, 0));
}

// Applies `f` to each row. It gives a Column, or a Partial if `f` returns an optional, where empty is a miss.
// Texts and Ranges that `f` returns must lie within those of the first argument.
template <class... In, class F, class... Rest>
auto map_rows(F f, const Column& first, const Rest&... rest) {
    using Returned = std::invoke_result_t<F, In...>;
    constexpr bool can_miss = requires(Returned value) { value.has_value(); };
    using Out = typename decltype(std::optional(std::declval<Returned>()))::value_type;

    const size_t rows = rows_of(first, rest...);
    Partial result{make_column(std::is_same_v<Out, Text> ? first.kind : kind_of<Out>(), rows), {}};
    Out placeholder{};
    if constexpr (std::is_same_v<Out, Text>) {
        result.column.text = first.text;
        result.column.ascii = first.ascii;
        placeholder = empty_text();
    } else if constexpr (std::is_same_v<Out, Range>) {
        result.column.flavor = first.flavor;
        result.column.children = first.children;
    }
    auto loop = [&, f, rows](Out* __restrict out, Operand<In>... in) {
        for (size_t row = 0; row < rows; ++row) {
            if constexpr (can_miss) {
                Returned value = f(in[row]...);
                if (!value) [[unlikely]] result.misses.add(row);
                out[row] = value.value_or(placeholder);
            } else {
                out[row] = f(in[row]...);
            }
        }
    };
    [&](const auto&... columns) { loop(result.column.template values<Out>().data(), Operand<In>(columns)...); }(
        first, rest...);
    if constexpr (can_miss) return result;
    else return std::move(result.column);
}

// A list column of `rows` rows. `fill(row, items)` appends the items of each to an Array<Item>.
template <class Item, class Fill>
Column build_lists(size_t rows, Kind item_kind, Fill fill, size_t expected_items = 0) {
    Array<Range> ranges(rows);
    Array<Item> items;
    items.reserve(std::min(expected_items, kMaxItems));
    for (size_t row = 0; row < rows; ++row) {
        size_t start = items.size();
        fill(row, items);
        limit_items(items.size());
        ranges[row] = {uint32_t(start), uint32_t(items.size() - start)};
    }
    return make_list(std::move(ranges), make_column(item_kind, std::move(items)));
}

// As `build_lists`, where `fill` appends rows of `source` and the lists hold the values in those rows.
template <class Fill>
Column pick_lists(size_t rows, const Column& source, Fill fill) {
    Column lists = build_lists<int64_t>(rows, Kind::Int, fill);
    lists.children[0] = gather(source, lists.child().values<int64_t>());
    return lists;
}

// A text column of `rows` rows. `write(row, builder)` appends the bytes of each.
template <class Write>
Column build_text(size_t rows, Kind kind, bool ascii, Write write) {
    TextBuilder builder;
    for (size_t row = 0; row < rows; ++row) {
        write(row, builder);
        limit_bytes(builder.bytes());
        builder.end_row();
    }
    return builder.finish(kind, ascii);
}

// Where the bound of a slice falls in a sequence of `size` items.
inline size_t clamp_bound(int64_t bound, size_t size) {
    return size_t(std::clamp<int64_t>(bound < 0 ? bound + int64_t(size) : bound, 0, int64_t(size)));
}

}  // namespace thresher::kernels

template <>
struct nanobind::detail::type_caster<thresher::kernels::Partial> {
    NB_TYPE_CASTER(thresher::kernels::Partial, const_name("tuple"))
    static handle from_cpp(Value&& result, rv_policy, cleanup_list*) {
        return nanobind::make_tuple(std::move(result.column), result.misses.release()).release();
    }
};
