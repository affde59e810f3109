// `int` and `float` of plain decimal text. Underscores, other scripts' digits, "inf" and "nan" are left to CPython.
#pragma once

#include <charconv>
#include <optional>

#include "kernels/utf8.hpp"

namespace thresher::kernels {

std::optional<int64_t> parse_long_int(Text text);
std::optional<double> parse_float(Text text);

inline std::optional<int64_t> parse_int(Text text) {
    // Up to eight digits are checked and summed together, in one word.
    if (text.size() - 1 < 8) {
        uint64_t digits = (load<uint64_t>(text.data()) ^ 0x3030303030303030) << (64 - 8 * text.size());
        if (!(((digits + 0x7676767676767676) | digits) & 0x8080808080808080)) [[likely]] {
            digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF;
            digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF;
            return int64_t((digits * 10000 + (digits >> 32)) & 0xFFFFFFFF);
        }
    }
    return parse_long_int(text);
}

}  // namespace thresher::kernels
