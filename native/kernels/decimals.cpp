// Decimal arithmetic where it is exact. A result with more than the context's `digits`, or a negative zero, is a miss.
#include "columns/decimal.hpp"
#include "kernels/kernel.hpp"

namespace thresher::kernels {
namespace {

class Decimals {
public:
    // Of decimals or of ints.
    explicit Decimals(const Column& column) : column_(column) {
        if (column.kind != Kind::Int && expect(column, Kind::Record).record->form != Form::Decimal) {
            throw nb::type_error("decimals were expected");
        }
    }
    Decimal operator[](size_t row) const {
        if (column_.size == 1) row = 0;
        return column_.kind == Kind::Int ? Decimal{column_.values<int64_t>()[row], 0} : decimal_at(column_, row);
    }

private:
    const Column& column_;
};

template <class Make>
Partial build_decimals(size_t rows, Make make) {
    DecimalBuilder out;
    Partial result;
    for (size_t row = 0; row < rows; ++row) {
        std::optional<Decimal> value = make(row);
        if (!value) result.misses.add(row);
        out.push_back(value.value_or(Decimal()));
    }
    result.column = out.finish();
    return result;
}

std::optional<Decimal> subtract(Decimal a, Decimal b, int digits) {
    return add_decimals(a, {-b.coefficient, b.exponent}, digits);
}

std::optional<Decimal> multiply(Decimal a, Decimal b, int digits) {
    auto magnitude = [](__int128 value) { return __uint128_t(value < 0 ? -value : value); };
    __uint128_t product;
    if (__builtin_mul_overflow(magnitude(a.coefficient), magnitude(b.coefficient), &product) || product >> 127)
        return {};
    const bool negative = (a.coefficient < 0) != (b.coefficient < 0);
    Decimal result{negative ? -__int128(product) : __int128(product), a.exponent + b.exponent};
    return result.fits(digits) && !(negative && !product) ? std::optional(result) : std::nullopt;
}

// `quantize`, where a tie goes to the even neighbour or away from zero.
std::optional<Decimal> round_to(Decimal value, int64_t exponent, bool to_even, int digits) {
    std::optional<Decimal> result = value.with_exponent(exponent);
    if (!result && exponent > value.exponent && exponent - value.exponent <= kDecimalDigits) {
        const __int128 unit = kPowersOfTen[exponent - value.exponent], sign = value.coefficient < 0 ? -1 : 1;
        const __int128 whole = value.coefficient * sign / unit, rest = value.coefficient * sign % unit;
        const bool up = rest > unit / 2 || (rest == unit / 2 && (!to_even || whole % 2));
        if (sign > 0 || whole + up) result = {(whole + up) * sign, exponent};
    }
    return result && result->fits(digits) ? result : std::nullopt;
}

int checked_digits(int digits) {
    if (digits < 1 || digits > kDecimalDigits) throw nb::value_error("bad number of digits");
    return digits;
}

template <auto Operation>
Partial arithmetic(const Column& a, const Column& b, int digits) {
    return build_decimals(rows_of(a, b), [left = Decimals(a), right = Decimals(b), digits = checked_digits(digits)](
                                             size_t row) { return Operation(left[row], right[row], digits); });
}

const Bindings bindings("kernels", [](nb::module_& m) {
    m.def("add_decimals", arithmetic<add_decimals>);
    m.def("subtract_decimals", arithmetic<subtract>);
    m.def("multiply_decimals", arithmetic<multiply>);
    m.def("round_decimals", [](const Column& column, int exponent, bool to_even, int digits) {
        return build_decimals(column.size, [=, values = Decimals(column), digits = checked_digits(digits)](size_t row) {
            return round_to(values[row], exponent, to_even, digits);
        });
    });
    m.def("compare_decimals", [](const Column& a, const Column& b) {
        const Decimals left(a), right(b);
        Column signs = make_column(Kind::Int, rows_of(a, b));
        for (size_t row = 0; row < signs.size; ++row)
            signs.values<int64_t>()[row] = compare_decimals(left[row], right[row]);
        return signs;
    });
    m.def("parse_decimals", [](const Column& texts) {
        auto values = expect(texts, Kind::Str).values<Text>();
        return build_decimals(texts.size, [=](size_t row) { return parse_decimal(values[row]); });
    });
    m.def("decimal_texts", [](const Column& column) {
        return build_text(column.size, Kind::Str, true, [values = Decimals(column)](size_t row, TextBuilder& out) {
            out.append(DecimalText(values[row]).view());
        });
    });
});

}  // namespace
}  // namespace thresher::kernels
