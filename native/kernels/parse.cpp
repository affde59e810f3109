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

const Bindings bindings("kernels", [](nb::module_& m) {
    m.def("parse_ints", [](const Column& texts) { return map_rows<Text>([](Text t) { return parse_int(t); }, texts); });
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
