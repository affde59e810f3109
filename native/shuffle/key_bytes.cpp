#include "shuffle/key_bytes.hpp"

#include <cmath>
#include <utility>

#include "columns/decimal.hpp"
#include "columns/simd.hpp"

namespace thresher {
namespace {

bool is_native(const Column& keys) {
    if (keys.kind == Kind::Any || (keys.kind == Kind::Record && !keys.record->hashable)) return false;
    if (keys.kind == Kind::List) return keys.flavor == Flavor::Tuple && is_native(flatten(keys));
    if (keys.kind == Kind::Float)
        return std::ranges::none_of(keys.values<double>(), [](double x) { return std::isnan(x); });
    return std::ranges::all_of(keys.children, is_native);
}

// Its length, then its significant bytes. Short keys fit in a slot of the table.
char* put_number(char* to, uint64_t value) {
    int bytes = (std::bit_width(value) + 7) / 8;
    *to = char(bytes);
    store(to + 1, value);
    return to + 1 + bytes;
}

char* put_int(char* to, int64_t value) { return put_number(to, uint64_t(value) << 1 ^ uint64_t(value >> 63)); }

char* put_key(char* to, const Column& keys, size_t row);

[[gnu::always_inline]] inline char* put_field(char* to, const Column& keys, size_t row) {
    if (keys.kind == Kind::Int) return put_int(to, keys.values<int64_t>()[row]);
    if (!keys.has_text()) return put_key(to, keys, row);
    Text text = keys.values<Text>()[row];
    *to++ = char(std::min<size_t>(text.size(), 255));
    if (text.size() >= 255) to = put_number(to, text.size());
    return copy_text(to, text);
}

char* put_key(char* to, const Column& keys, size_t row) {
    switch (keys.kind) {
        case Kind::None: return to;
        case Kind::Bool: *to = keys.data[row]; return to + 1;
        case Kind::Float: store(to, keys.values<double>()[row] + 0.0); return to + 8;  // -0.0 becomes 0.0
        case Kind::Optional: *to = keys.data[row]; return *to ? put_key(to + 1, keys.child(), row) : to + 1;
        case Kind::Record:
            // Moments are equal whatever their offsets, and decimals whatever their trailing zeros.
            if (keys.record->form == Form::AwareDateTime) return put_field(to, keys.child(), row);
            if (keys.record->form == Form::Decimal) {
                for (int64_t part : decimal_at(keys, row).reduced().parts()) to = put_int(to, part);
                return to;
            }
            [[fallthrough]];
        case Kind::Tuple:
            for (const Column& field : keys.children) to = put_field(to, field, row);
            return to;
        case Kind::List: {
            Range range = keys.values<Range>()[row];
            to = put_number(to, range.size);
            for (size_t i = 0; i < range.size; ++i) to = put_field(to, keys.child(), range.start + i);
            return to;
        }
        default: return put_field(to, keys, row);
    }
}

}  // namespace

std::optional<Column> comparable_keys(const Column& keys) {
    if (keys.kind == Kind::Int || keys.kind == Kind::Str || keys.kind == Kind::Bytes) return keys;
    if (keys.kind == Kind::Record && keys.record->is_scalar() && keys.record->form != Form::Decimal)
        return keys.child();
    if (!is_native(keys)) return std::nullopt;
    Column result = make_column(Kind::Bytes, keys.size);
    // No value grows by more than an eighth: an int, from eight bytes to nine.
    size_t bytes = logical_bytes(keys);
    result.text = Buffer::allocate(bytes + bytes / 8);
    char* to = result.text->data();
    for (size_t row = 0; row < keys.size; ++row) {
        char* start = std::exchange(to, put_key(to, keys, row));
        result.values<Text>()[row] = {start, size_t(to - start)};
    }
    return result;
}

}  // namespace thresher
