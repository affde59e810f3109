// Characters within valid UTF-8. Like everything that reads a Text, these may look at its padding.
#pragma once

#include "columns/column.hpp"
#include "columns/simd.hpp"

namespace thresher::kernels {

inline bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// The lowest `count` bytes of a word, or all of them from 8 up.
inline uint64_t low_bytes(size_t count) {
    static constexpr uint64_t masks[] = {
        0, 0xFF, 0xFFFF, 0xFFFFFF, 0xFFFFFFFF, 0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF, ~uint64_t{0}};
    return masks[std::min<size_t>(count, 8)];
}

// The first 8 bytes of `text`, with zeros after its end.
inline uint64_t first_word(Text text) { return load<uint64_t>(text.data()) & low_bytes(text.size()); }

inline size_t count_chars(Text text) {
    // Sixteen bytes at a time, so that ordinary words all take the same branches.
    auto continuations = [](uint64_t word) { return (word & ~(word << 1)) >> 7 & 0x0101010101010101; };
    size_t count = text.size(), at = 0;
    do {
        size_t left = text.size() - at;
        uint64_t found =
            continuations(load<uint64_t>(text.data() + at) & low_bytes(left)) +
            continuations(load<uint64_t>(text.data() + at + 8) & low_bytes(left - std::min<size_t>(left, 8)));
        count -= found * 0x0101010101010101 >> 56;
        at += 16;
    } while (at < text.size());
    return count;
}

// The byte at which character `index` starts, counting from the end if it is negative, and clamped like the
// bound of a slice.
inline size_t char_offset(Text text, int64_t index) {
    if (index >= int64_t(text.size())) return text.size();
    if (index >= 0 && is_ascii({text.data(), size_t(index)})) return size_t(index);
    size_t at = index < 0 ? text.size() : 0;
    for (; index > 0 && at < text.size(); --index) {
        do ++at;
        while (at < text.size() && is_continuation(text[at]));
    }
    for (; index < 0 && at > 0; ++index) {
        do --at;
        while (is_continuation(text[at]));
    }
    return at;
}

struct Char {
    char32_t code;
    size_t size;
};

inline Char decode_char(const char* from) {
    uint8_t lead = *from;
    if (lead < 0x80) return {lead, 1};
    size_t size = std::countl_one(lead);
    char32_t code = lead & (0x7F >> size);
    for (size_t i = 1; i < size; ++i) code = code << 6 | (from[i] & 0x3F);
    return {code, size};
}

// The first and last characters of a text that is not empty. In narrow text they are bytes.
inline Char first_char(Text text, bool narrow) { return narrow ? Char{uint8_t(text[0]), 1} : decode_char(text.data()); }

inline Char last_char(Text text, bool narrow) {
    size_t at = text.size() - 1;
    while (!narrow && is_continuation(text[at])) --at;
    return first_char(text.substr(at), narrow);
}

// The spaces of `bytes`, which are also those that `int` and `float` ignore in ASCII text.
inline bool is_ascii_space(char32_t code) { return code == ' ' || code - '\t' < 5; }

inline bool equal_text(Text a, Text b) {
    return a.size() == b.size() && first_word(a) == first_word(b) &&
           (a.size() <= 8 || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

}  // namespace thresher::kernels
