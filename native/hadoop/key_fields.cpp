// Hadoop's key-field partitioner and comparator. The comparator becomes a sort key: bytes whose plain order is
// the comparator's, so the shuffle needs to know nothing of it.
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "columns/simd.hpp"
#include "hadoop/text.hpp"
#include "module.hpp"

namespace thresher::hadoop {
namespace {

// One `-k` option. Fields and characters count from 1; an end of 0 is the end of the key, or of the field.
struct KeyRange {
    size_t start_field, start_char, end_field, end_char;
    bool numeric, reverse;
};
using RangeTuples = std::vector<std::tuple<size_t, size_t, size_t, size_t, bool, bool>>;

std::vector<KeyRange> ranges_of(const RangeTuples& tuples) {
    std::vector<KeyRange> ranges;
    for (auto [start_field, start_char, end_field, end_char, numeric, reverse] : tuples) {
        if (!start_field || !start_char) throw nb::value_error("fields and characters count from 1");
        ranges.push_back({start_field, start_char, end_field, end_char, numeric, reverse});
    }
    return ranges;
}

size_t field_start(Text key, Text separator, size_t field) {
    size_t start = 0;
    for (; field > 1; --field) {
        start = find_separator(key, separator, start);
        if (start == Text::npos) break;
        start += separator.size();
    }
    return start;
}

// False if the range starts beyond the key.
bool select(Text key, Text separator, const KeyRange& range, Text& selected) {
    size_t start = field_start(key, separator, range.start_field);
    if (start == Text::npos || range.start_char > key.size() - start) return false;
    size_t end = !range.end_field                      ? Text::npos
                 : range.end_field == range.start_field ? start
                                                        : field_start(key, separator, range.end_field);
    if (end != Text::npos) end = range.end_char ? end + range.end_char : find_separator(key, separator, end);
    start += range.start_char - 1;
    selected = key.substr(start, std::max(end, start) - start);
    return true;
}

// Java's partitioner sees a key as a string, in which invalid UTF-8 has been replaced.
nb::object decoded(Text key) { return checked(PyUnicode_DecodeUTF8(key.data(), key.size(), "replace")); }

uint32_t string_hash(Text key) {
    if (is_ascii(key)) return hash_bytes(0, key);
    const nb::object string = decoded(key);
    uint32_t hash = 0;
    for (Py_ssize_t at = 0; at < PyUnicode_GET_LENGTH(string.ptr()); ++at) {
        uint32_t unit = PyUnicode_READ_CHAR(string.ptr(), at);
        if (unit > 0xFFFF) {
            hash = hash * 31 + 0xD800 + ((unit - 0x10000) >> 10);
            unit = 0xDC00 + (unit & 0x3FF);
        }
        hash = hash * 31 + unit;
    }
    return hash;
}

uint32_t ranges_hash(Text key, Text separator, const std::vector<KeyRange>& ranges) {
    nb::object string;
    if (!is_ascii(key)) {
        string = decoded(key);
        Py_ssize_t size;
        const char* utf8 = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
        if (!utf8) throw nb::python_error();
        key = Text(utf8, size);
    }
    uint32_t hash = 0;
    for (const KeyRange& range : ranges) {
        if (Text selected; select(key, separator, range, selected)) hash = hash_bytes(hash, selected);
    }
    return hash;
}

Column key_field_hashes(const Column& keys, nb::bytes separator_bytes, const RangeTuples& tuples) {
    const Text separator = separator_of(separator_bytes);
    const auto ranges = ranges_of(tuples);
    Array<int64_t> hashes(keys.size);
    int64_t* to = hashes.data();
    for (Text key : texts_of(keys)) {
        *to++ = non_negative(ranges.empty() ? string_hash(key) : ranges_hash(key, separator, ranges));
    }
    return make_column(Kind::Int, std::move(hashes));
}

// No range's code is a prefix of another's, so codes can be concatenated, and inverted to reverse their order.
enum Tag : char { kMissing, kNegative, kZero, kPositive, kText };
// The most that a code needs beyond two bytes for each of the range's own.
constexpr size_t kOverhead = 16;

void invert(char* from, char* to) {
    for (; from != to; ++from) *from = ~*from;
}

char* put_text(char* to, Text text) {
    *to++ = kText;
    for (char byte : text) {
        *to++ = byte;
        if (!byte) *to++ = 1;
    }
    *to++ = 0;
    *to++ = 0;
    return to;
}

Text take_digits(Text& text) {
    const auto end = std::find_if(text.begin(), text.end(), [](char byte) { return byte < '0' || byte > '9'; });
    const Text digits = text.substr(0, end - text.begin());
    text.remove_prefix(digits.size());
    return digits;
}

// The sign, the count of whole digits, then all significant digits. As in Hadoop, the byte that ends a whole
// number breaks ties, which puts words in order of their first letter.
char* put_number(char* to, Text text) {
    const bool minus = text.starts_with('-');
    text.remove_prefix(minus);
    Text whole = take_digits(text), fraction = text.substr(0, 0);
    while (whole.starts_with('0')) whole.remove_prefix(1);
    char follower = text.empty() ? 0 : text[0];
    if (follower == '.') {
        follower = 0;
        text.remove_prefix(1);
        fraction = take_digits(text);
        while (fraction.ends_with('0')) fraction.remove_suffix(1);
    }
    const Tag tag = whole.empty() && fraction.empty() ? kZero : minus ? kNegative : kPositive;
    *to++ = tag;
    char* magnitude = to;
    *to++ = char(std::min<size_t>(whole.size(), 255));
    if (whole.size() >= 255) {
        for (int shift = 56; shift >= 0; shift -= 8) *to++ = char(uint64_t(whole.size()) >> shift);
    }
    to = std::copy(fraction.begin(), fraction.end(), std::copy(whole.begin(), whole.end(), to));
    *to++ = 0;
    *to++ = follower;
    if (tag == kNegative) invert(magnitude, to);
    return to;
}

Column sort_keys(const Column& keys, nb::bytes separator_bytes, const RangeTuples& tuples) {
    const Text separator = separator_of(separator_bytes);
    const auto ranges = ranges_of(tuples);
    TextBuilder codes;
    for (Text key : texts_of(keys)) {
        for (const KeyRange& range : ranges) {
            Text selected;
            const bool present = select(key, separator, range, selected);
            const size_t room = 2 * selected.size() + kOverhead;
            char* const start = codes.extend(room);
            char* end = start;
            if (present) end = range.numeric ? put_number(end, selected) : put_text(end, selected);
            else *end++ = kMissing;
            if (range.reverse) invert(start, end);
            codes.retract(start + room - end);
        }
        codes.end_row();
    }
    return codes.finish(Kind::Bytes);
}

Column remainders(const Column& hashes, int64_t divisor) {
    if (divisor < 1) throw nb::value_error("the divisor must be positive");
    Array<int64_t> left(hashes.size);
    int64_t* to = left.data();
    for (int64_t hash : expect(hashes, Kind::Int).values<int64_t>()) *to++ = hash % divisor;
    return make_column(Kind::Int, std::move(left));
}

Bindings bindings("hadoop", [](nb::module_& module) {
    module.def("key_field_hashes", key_field_hashes);
    module.def("sort_keys", sort_keys);
    module.def("remainders", remainders);
});

}  // namespace
}  // namespace thresher::hadoop
