#include "kernels/parse.hpp"

#include <string>

#include "kernels/kernel.hpp"

namespace thresher::kernels {
namespace {

bool is_digit(char byte) { return uint8_t(byte - '0') < 10; }

Text without_spaces(Text text) {
    while (!text.empty() && is_ascii_space(uint8_t(text.front()))) text.remove_prefix(1);
    while (!text.empty() && is_ascii_space(uint8_t(text.back()))) text.remove_suffix(1);
    return text;
}

// Removes a sign, and says whether it was a minus.
bool take_sign(Text& text) {
    bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    return negative;
}

// Removes leading digits, appending them to `value`, and counts them. Past 19 the value is meaningless.
size_t take_digits(Text& text, uint64_t& value) {
    size_t count = 0;
    for (; count < text.size() && is_digit(text[count]); ++count) value = value * 10 + (text[count] - '0');
    text.remove_prefix(count);
    return count;
}

// Whether CPython is sure to refuse a text that the parsers here have refused.
bool is_no_number(Text text, bool as_float) {
    auto is_usual = [](char byte) { return is_ascii_space(uint8_t(byte)) || (byte > ' ' && byte < 0x7F && byte != '_'); };
    if (!std::ranges::all_of(text, is_usual)) return false;
    take_sign(text = without_spaces(text));
    if (!as_float) return text.empty() || !std::ranges::all_of(text, is_digit);
    auto is_word = [=](Text word) { return std::ranges::equal(text, word, {}, [](char byte) { return char(byte | 0x20); }); };
    return !is_word("inf") && !is_word("infinity") && !is_word("nan");
}

// As the parser, but with None where CPython would raise a ValueError.
template <class Parse>
Partial try_parse(const Column& texts, bool as_float, Parse parse) {
    Column present = make_column(Kind::Bool, texts.size);
    uint8_t* next = present.values<uint8_t>().data();
    auto attempt = [&](Text text) {
        auto number = parse(text);
        if (!(*next++ = number || !is_no_number(text, as_float))) number = 0;
        return number;
    };
    Partial result = map_rows<Text>(attempt, texts);
    result.column = make_optional(present, result.column);
    return result;
}

const Bindings bindings("kernels", [](nb::module_& m) {
    m.def("parse_ints", [](const Column& texts) { return map_rows<Text>([](Text t) { return parse_int(t); }, texts); });
    m.def("try_ints", [](const Column& texts) { return try_parse(texts, false, [](Text t) { return parse_int(t); }); });
    m.def("try_floats", [](const Column& texts) { return try_parse(texts, true, parse_float); });
    m.def("parse_floats", [](const Column& texts) { return map_rows<Text>(parse_float, texts); });
});

}  // namespace

std::optional<int64_t> parse_long_int(Text text) {
    text = without_spaces(text);
    bool negative = take_sign(text);
    uint64_t value = 0;
    size_t digits = take_digits(text, value);
    if (!text.empty() || digits == 0 || digits > 19 || value > uint64_t(INT64_MAX) + negative) return {};
    return int64_t(negative ? -value : value);
}

std::optional<double> parse_float(Text text) {
    Text rest = text = without_spaces(text);
    bool negative = take_sign(rest);
    uint64_t mantissa = 0;
    size_t whole = take_digits(rest, mantissa), fraction = 0;
    if (rest.starts_with('.')) fraction = take_digits(rest = rest.substr(1), mantissa);
    if (whole + fraction == 0) return {};
    if (rest.empty() && whole + fraction <= 19 && mantissa < uint64_t{1} << 53) {
        // Both numbers are exact floats, so their quotient is correctly rounded.
        static constexpr double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                            1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
        double value = double(mantissa) / powers[fraction];
        return negative ? -value : value;
    }
    if (rest.starts_with('e') || rest.starts_with('E')) {
        take_sign(rest = rest.substr(1));
        if (!take_digits(rest, mantissa)) return {};
    }
    if (!rest.empty()) return {};
    double value = PyOS_string_to_double(std::string(text).c_str(), nullptr, nullptr);
    if (!PyErr_Occurred()) return value;
    PyErr_Clear();
    return {};
}

}  // namespace thresher::kernels
