// Finite Decimals of up to 38 digits, other than a negative zero. A column holds each as three Int fields: the low and
// the high half of its signed coefficient, and its exponent. So 2.50 stays apart from 2.5.
#pragma once

#include <optional>

#include "columns/record.hpp"

namespace thresher {

inline constexpr int kDecimalDigits = 38;
inline constexpr int64_t kMaxDecimalExponent = 9999;

inline constexpr auto kPowersOfTen = [] {
    std::array<__int128, kDecimalDigits + 1> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
}();

struct Decimal {
    __int128 coefficient = 0;
    int64_t exponent = 0;

    static Decimal of(const Parts& parts) { return {__int128(parts[1]) << 64 | uint64_t(parts[0]), parts[2]}; }
    Parts parts() const { return {int64_t(coefficient), int64_t(coefficient >> 64), exponent}; }

    // Whether it has at most this many digits, and an exponent that a column holds.
    bool fits(int digits = kDecimalDigits) const {
        return coefficient < kPowersOfTen[digits] && coefficient > -kPowersOfTen[digits] &&
               exponent >= -kMaxDecimalExponent && exponent <= kMaxDecimalExponent;
    }
    // The same number with another exponent, if that loses no digit and fits.
    std::optional<Decimal> with_exponent(int64_t wanted) const;
    // The same number with no trailing zeros. Equal numbers give equal fields.
    Decimal reduced() const;
};

inline Decimal decimal_at(const Column& column, size_t row) {
    auto part = [&](size_t at) { return column.children[at].values<int64_t>()[row]; };
    return Decimal::of({part(0), part(1), part(2)});
}

// Negative, zero or positive, as `a` is less than, equal to or greater than `b`.
int compare_decimals(Decimal a, Decimal b);
// The exact sum, if it has at most `digits` digits.
std::optional<Decimal> add_decimals(Decimal a, Decimal b, int digits);

// `Decimal(text)`, for ASCII digits with perhaps a sign, a point and an exponent, and nothing else.
std::optional<Decimal> parse_decimal(std::string_view text);

// What `str` gives in the default context.
class DecimalText {
public:
    explicit DecimalText(Decimal value);
    std::string_view view() const { return {text_, size_}; }

private:
    void append(std::string_view part) { size_ += part.copy(text_ + size_, part.size()); }

    char text_[64];
    size_t size_ = 0;
};

class DecimalBuilder {
public:
    void push_back(Decimal value) {
        Parts parts = value.parts();
        for (size_t i = 0; i < parts.size(); ++i) fields_[i].push_back(parts[i]);
    }
    Column finish();

private:
    std::array<Array<int64_t>, 3> fields_;
};

}  // namespace thresher
