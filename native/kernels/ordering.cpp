// Sorting within lists, their least and greatest items, and comparing whole lists.
#include <cmath>
#include <compare>

#include "columns/decimal.hpp"
#include "kernels/kernel.hpp"
#include "kernels/utf8.hpp"

namespace thresher::kernels {
namespace {

// Orders the rows of columns of one shape. With a NaN, CPython's answer depends on object identity and on the
// order of its comparisons, so meeting one is noted and the caller misses the row.
class Comparer {
public:
    int operator()(const Column& a, size_t i, const Column& b, size_t j) {
        switch (a.kind) {
            case Kind::Bool: return sign(a.values<uint8_t>()[i], b.values<uint8_t>()[j]);
            case Kind::Int: return sign(a.values<int64_t>()[i], b.values<int64_t>()[j]);
            case Kind::Float: return sign(float_rank(a.values<double>()[i]), float_rank(b.values<double>()[j]));
            case Kind::Str:
            case Kind::Bytes: return a.values<Text>()[i].compare(b.values<Text>()[j]);
            case Kind::Record:
                if (a.record->form == Form::Decimal) return compare_decimals(decimal_at(a, i), decimal_at(b, j));
                if (a.record->is_scalar()) return (*this)(a.child(), i, b.child(), j);
                [[fallthrough]];
            case Kind::Tuple:
                for (size_t field = 0; field < a.children.size(); ++field) {
                    if (int order = (*this)(a.children[field], i, b.children[field], j)) return order;
                }
                return 0;
            case Kind::List: {
                Range x = a.values<Range>()[i], y = b.values<Range>()[j];
                for (size_t at = 0; at < std::min(x.size, y.size); ++at) {
                    if (int order = (*this)(a.child(), x.start + at, b.child(), y.start + at)) return order;
                }
                return sign(x.size, y.size);
            }
            default: throw nb::type_error("these values have no order");
        }
    }

    // A number that settles most comparisons: a smaller prefix means a smaller value.
    uint64_t prefix(const Column& column, size_t row) {
        switch (column.kind) {
            case Kind::Int: return uint64_t(column.values<int64_t>()[row]) ^ kSignBit;
            case Kind::Float: return float_rank(column.values<double>()[row]);
            case Kind::Str:
            case Kind::Bytes: return __builtin_bswap64(first_word(column.values<Text>()[row]));
            case Kind::Tuple: return column.children.empty() ? 0 : prefix(column.child(), row);
            case Kind::Record: return column.record->form == Form::Decimal ? 0 : prefix(column.child(), row);
            default: return 0;
        }
    }

    // Whether a NaN has been met since the last call.
    bool met_nan() { return std::exchange(met_nan_, false); }

private:
    static constexpr uint64_t kSignBit = uint64_t{1} << 63;

    static int sign(auto a, auto b) { return (a > b) - (a < b); }

    uint64_t float_rank(double value) {
        met_nan_ |= std::isnan(value);
        uint64_t bits = std::bit_cast<uint64_t>(value + 0.0);  // the two zeros are equal
        return bits & kSignBit ? ~bits : bits | kSignBit;
    }

    bool met_nan_ = false;
};

void expect_keys(const Column& lists, const Column& keys) {
    auto size = [](Range range) { return range.size; };
    auto a = expect(lists, Kind::List).values<Range>(), b = expect(keys, Kind::List).values<Range>();
    if (!std::ranges::equal(a, b, {}, size, size)) throw nb::value_error("each item needs one key");
}

struct Entry {
    uint64_t prefix;
    size_t key;  // the row in the column of keys
};

// Orders short runs by prefix, stably, by counting what precedes each entry. That has no unpredictable branch.
constexpr size_t kShortRun = 24;

void sort_short_run(std::span<Entry> entries) {
    Entry unsorted[kShortRun];
    std::ranges::copy(entries, unsorted);
    for (size_t i = 0; i < entries.size(); ++i) {
        size_t rank = 0;
        for (size_t j = 0; j < entries.size(); ++j) {
            rank += (unsorted[j].prefix < unsorted[i].prefix) | ((unsorted[j].prefix == unsorted[i].prefix) & (j < i));
        }
        entries[rank] = unsorted[i];
    }
}

// Orders long runs by prefix, stably, a byte at a time, skipping the bytes in which they all agree.
constexpr size_t kLongRun = 128;

void sort_long_run(std::span<Entry> entries) {
    uint64_t differing = 0;
    for (const Entry& entry : entries) differing |= entry.prefix ^ entries[0].prefix;
    Array<Entry> spare(entries.size());
    std::span<Entry> from = entries, to = spare;
    for (int shift = 0; shift < 64; shift += 8) {
        if (!uint8_t(differing >> shift)) continue;
        uint32_t next[256] = {}, total = 0;
        for (const Entry& entry : from) ++next[uint8_t(entry.prefix >> shift)];
        for (uint32_t& count : next) total += std::exchange(count, total);
        for (const Entry& entry : from) to[next[uint8_t(entry.prefix >> shift)]++] = entry;
        std::swap(from, to);
    }
    if (from.data() != entries.data()) std::ranges::copy(from, entries.begin());
}

Partial sort_lists(const Column& lists, const Column& keys, bool descending, bool distinct) {
    expect_keys(lists, keys);
    const Column& values = keys.child();
    Comparer compare;
    Array<Entry> entries;
    Partial result;
    auto before = [&](const Entry& a, const Entry& b) {
        int order = compare(values, a.key, values, b.key);
        return order ? (order < 0) != descending : a.key < b.key;
    };
    result.column = pick_lists(lists.size, lists.child(), [&](size_t row, Array<int64_t>& picked) {
        Range range = keys.values<Range>()[row];
        limit_items(range.size);
        entries.resize(range.size);
        for (size_t i = 0; i < range.size; ++i) {
            entries[i] = {compare.prefix(values, range.start + i) ^ -uint64_t(descending), range.start + i};
        }
        if (range.size <= kShortRun) sort_short_run(entries);
        else if (range.size >= kLongRun) sort_long_run(entries);
        else std::ranges::sort(entries, {}, &Entry::prefix);

        int64_t shift = int64_t(lists.values<Range>()[row].start) - range.start;
        for (Entry *tied = entries.begin(), *end; tied != entries.end(); tied = end) {
            for (end = tied + 1; end != entries.end() && end->prefix == tied->prefix;) ++end;
            if (end - tied > 1) std::sort(tied, end, before);
            for (Entry* entry = tied; entry != end; ++entry) {
                if (distinct && entry != tied && compare(values, entry[-1].key, values, entry->key) == 0) continue;
                picked.push_back(int64_t(entry->key) + shift);
            }
        }
        if (compare.met_nan()) result.misses.add(row);
    });
    return result;
}

Partial extreme_at(const Column& keys, bool greatest) {
    Comparer compare;
    auto find = [&](Range range) -> std::optional<int64_t> {
        size_t best = 0;
        for (size_t at = 1; at < range.size; ++at) {
            int order = compare(keys.child(), range.start + at, keys.child(), range.start + best);
            if (greatest ? order > 0 : order < 0) best = at;
        }
        if (compare.met_nan() || range.size == 0) return {};
        return int64_t(best);
    };
    return map_rows<Range>(find, keys);
}

Partial compare_rows(const Column& a, const Column& b) {
    if (!same_shape(a, b)) throw nb::type_error("the columns differ in shape");
    Comparer compare;
    Partial result{make_column(Kind::Int, rows_of(a, b)), {}};
    for (size_t row = 0; row < result.column.size; ++row) {
        result.column.values<int64_t>()[row] = compare(a, a.size == 1 ? 0 : row, b, b.size == 1 ? 0 : row);
        if (compare.met_nan()) result.misses.add(row);
    }
    return result;
}

Partial find_item(const Column& lists, const Column& wanted) {
    Operand<Range> ranges(lists);
    if (!same_shape(lists.child(), wanted)) throw nb::type_error("the columns differ in shape");
    Comparer compare;
    Partial result{make_column(Kind::Int, rows_of(lists, wanted)), {}};
    for (size_t row = 0; row < result.column.size; ++row) {
        auto [start, size] = ranges[row];
        size_t at = 0;
        while (at < size && compare(lists.child(), start + at, wanted, wanted.size == 1 ? 0 : row) != 0) ++at;
        result.column.values<int64_t>()[row] = at < size ? int64_t(at) : -1;
        if (compare.met_nan()) result.misses.add(row);
    }
    return result;
}

const Bindings bindings("kernels", [](nb::module_& m) {
    m.def("sort_lists", sort_lists);
    m.def("extreme_at", extreme_at);
    m.def("compare_rows", compare_rows);
    m.def("find_item", find_item);
});

}  // namespace
}  // namespace thresher::kernels
