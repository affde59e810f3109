// The per-record loops of `RDD.stats` and `RDD.sample`. Each gives the very bits that its Python form would.
#include <nanobind/stl/tuple.h>

#include <bit>
#include <cmath>
#include <tuple>

#include "columns/column.hpp"
#include "module.hpp"

namespace thresher {
namespace {

// The count, the mean, the sum of squared distances from it, the least and the greatest.
using Moments = std::tuple<int64_t, double, double, double, double>;

template <class T>
Moments add_values(Moments moments, std::span<T> values) {
    auto [count, mean, squares, least, greatest] = moments;
    for (T given : values) {
        double value = double(given), step = value - mean;
        mean += step / double(++count);
        squares += step * (value - mean);
        if (value < least || std::isnan(value)) least = value;
        if (value > greatest || std::isnan(value)) greatest = value;
    }
    return {count, mean, squares, least, greatest};
}

Moments add_moments(Moments moments, const Column& numbers) {
    if (numbers.kind == Kind::Int) return add_values(moments, numbers.values<int64_t>());
    return add_values(moments, expect(numbers, Kind::Float).values<double>());
}

// `random.random` makes a float of the top 27 and 26 bits of two words, which `randbytes` gives in little-endian order.
Column draws_between(nb::handle random_bytes, double low, double high) {
    static_assert(std::endian::native == std::endian::little);
    BytesView view(random_bytes);
    std::string_view bytes = view.bytes();
    Array<int64_t> rows;
    for (size_t row = 0; row < bytes.size() / 8; ++row) {
        uint32_t words[2];
        std::memcpy(words, bytes.data() + 8 * row, 8);
        double draw = double(int64_t(words[0] >> 5) << 26 | words[1] >> 6) * 0x1p-53;
        if (low <= draw && draw < high) rows.push_back(int64_t(row));
    }
    return make_column(Kind::Int, std::move(rows));
}

const Bindings bindings("statistics", [](nb::module_& statistics) {
    statistics.def("add_moments", add_moments);
    statistics.def("draws_between", draws_between);
});

}  // namespace
}  // namespace thresher
