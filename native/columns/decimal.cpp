#include "columns/decimal.hpp"

#include <charconv>

namespace thresher {

std::optional<Decimal> Decimal::with_exponent(int64_t wanted) const {
    if (wanted == exponent) return *this;
    Decimal result{0, wanted};
    if (int64_t places = std::abs(exponent - wanted); coefficient) {
        if (places > kDecimalDigits) return {};
        if (wanted > exponent) {
            if (coefficient % kPowersOfTen[places]) return {};
            result.coefficient = coefficient / kPowersOfTen[places];
        } else {
            if (!fits(kDecimalDigits - int(places))) return {};
            result.coefficient = coefficient * kPowersOfTen[places];
        }
    }
    return result.fits() ? std::optional(result) : std::nullopt;
}

Decimal Decimal::reduced() const {
    if (!coefficient) return {};
    Decimal result = *this;
    for (; result.coefficient % 10 == 0; ++result.exponent) result.coefficient /= 10;
    return result;
}

int compare_decimals(Decimal a, Decimal b) {
    if (a.exponent < b.exponent) return -compare_decimals(b, a);
    // A number that has too many digits at the other's exponent is the further from zero.
    std::optional<Decimal> scaled = a.with_exponent(b.exponent);
    if (!scaled) return a.coefficient < 0 ? -1 : 1;
    return (scaled->coefficient > b.coefficient) - (scaled->coefficient < b.coefficient);
}

std::optional<Decimal> add_decimals(Decimal a, Decimal b, int digits) {
    if (a.exponent < b.exponent) std::swap(a, b);
    std::optional<Decimal> sum = a.with_exponent(b.exponent);
    if (!sum || __builtin_add_overflow(sum->coefficient, b.coefficient, &sum->coefficient) || !sum->fits(digits))
        return {};
    return sum;
}

std::optional<Decimal> parse_decimal(std::string_view text) {
    auto take_sign = [&] {
        bool negative = text.starts_with('-');
        if (negative || text.starts_with('+')) text.remove_prefix(1);
        return negative;
    };
    auto take_digits = [&](__int128& value) {
        int64_t count = 0;
        for (; !text.empty() && unsigned(text[0] - '0') < 10 && value < kPowersOfTen[kDecimalDigits - 1]; ++count) {
            value = value * 10 + (text[0] - '0');
            text.remove_prefix(1);
        }
        return count;
    };
    Decimal value;
    bool negative = take_sign();
    int64_t whole = take_digits(value.coefficient);
    if (text.starts_with('.')) text.remove_prefix(1), value.exponent = -take_digits(value.coefficient);
    if (!whole && !value.exponent) return {};
    if (text.starts_with('e') || text.starts_with('E')) {
        text.remove_prefix(1);
        bool down = take_sign();
        __int128 power = 0;
        if (!take_digits(power) || power > INT32_MAX) return {};
        value.exponent += int64_t(down ? -power : power);
    }
    if (!text.empty() || (negative && !value.coefficient) || !value.fits()) return {};
    if (negative) value.coefficient = -value.coefficient;
    return value;
}

DecimalText::DecimalText(Decimal value) {
    char buffer[48];
    char* first = std::end(buffer);
    __uint128_t wide = value.coefficient < 0 ? -value.coefficient : value.coefficient;
    for (; wide >> 64; wide /= 10) *--first = char('0' + wide % 10);
    uint64_t narrow = uint64_t(wide);
    do *--first = char('0' + narrow % 10);
    while (narrow /= 10);
    const std::string_view digits(first, std::end(buffer));

    if (value.coefficient < 0) append("-");
    const int64_t before_point = int64_t(digits.size()) + value.exponent;
    const bool scientific = value.exponent > 0 || before_point < -5;
    const size_t whole = scientific ? 1 : size_t(std::max<int64_t>(before_point, 0));
    append(whole ? digits.substr(0, whole) : "0");
    if (whole < digits.size()) append(".");
    if (!whole) append(std::string_view("00000", size_t(-before_point)));
    append(digits.substr(whole));
    if (scientific) {
        append(before_point > 0 ? "E+" : "E");
        append({buffer, std::to_chars(buffer, std::end(buffer), before_point - 1).ptr});
    }
}

Column DecimalBuilder::finish() {
    const size_t size = fields_[0].size();
    std::vector<Column> fields;
    for (Array<int64_t>& field : fields_) fields.push_back(make_column(Kind::Int, std::move(field)));
    return make_record(make_record_type(Form::Decimal), std::move(fields), size);
}

}  // namespace thresher
