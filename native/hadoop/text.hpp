// What the Hadoop kernels share.
#pragma once

#include <algorithm>

#include "columns/column.hpp"
#include "module.hpp"

namespace thresher::hadoop {

// The rows of a Str or Bytes column. An empty column may be of any kind.
inline std::span<Text> texts_of(const Column& column) {
    if (column.size && column.kind != Kind::Str) expect(column, Kind::Bytes);
    return column.values<Text>();
}

inline Text separator_of(const nb::bytes& bytes) {
    if (!bytes.size()) throw nb::value_error("the separator is empty");
    return {bytes.c_str(), bytes.size()};
}

inline size_t find_separator(Text text, Text separator, size_t from) {
    return separator.size() == 1 ? text.find(separator[0], from) : text.find(separator, from);
}

// Continues Java's hash over signed bytes. Four at a time, so that the multiplications overlap.
inline uint32_t hash_bytes(uint32_t hash, Text text) {
    auto byte = [&](size_t at) { return uint32_t(int8_t(text[at])); };
    size_t at = 0;
    for (; at + 4 <= text.size(); at += 4) {
        hash = hash * (31 * 31 * 31 * 31) +
               (byte(at) * (31 * 31 * 31) + byte(at + 1) * (31 * 31) + byte(at + 2) * 31 + byte(at + 3));
    }
    for (; at < text.size(); ++at) hash = hash * 31 + byte(at);
    return hash;
}

inline int64_t non_negative(uint32_t hash) { return hash & 0x7FFFFFFF; }

}  // namespace thresher::hadoop
