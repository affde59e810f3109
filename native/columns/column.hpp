// A column: a batch of Python values of one shape, held without a Python object for each. Columns are immutable once
// built, and copies share their memory.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "columns/buffer.hpp"

namespace thresher {

// What `values<T>()` holds for each kind:
enum class Kind : uint8_t {
    None,      // nothing
    Bool,      // uint8_t, 0 or 1
    Int,       // int64_t
    Float,     // double
    Str,       // Text, always valid UTF-8, so byte order is code point order
    Bytes,     // Text
    Tuple,     // nothing; one child per field, each as long as the column
    List,      // Range into the one child; ranges may overlap, leave gaps or come in any order
    Optional,  // uint8_t, 0 for None; the one child has a harmless placeholder in those rows
    Record,    // nothing; one child per field, as for Tuple, and a type from `record.hpp`
    Any,       // Text in the encoding of `any.hpp`
};

// The Python type that a row of a List column stands for.
enum class Flavor : uint8_t { List, Tuple, Group };

// Always points into a Buffer, even when empty, so `kPadding` bytes past its end can be read.
using Text = std::string_view;

struct Range {
    uint32_t start;
    uint32_t size;
};

using Rows = std::span<const int64_t>;

struct RecordType;
using RecordTypePtr = std::shared_ptr<const RecordType>;

struct Column {
    Kind kind = Kind::None;
    Flavor flavor = Flavor::List;
    bool ascii = false;  // true promises that every Text is ASCII; false promises nothing
    size_t size = 0;
    char* data = nullptr;
    BufferPtr storage;  // owns `data`
    BufferPtr text;     // owns what the Texts point to
    std::vector<Column> children;
    RecordTypePtr record;  // set for a Record

    template <class T>
    std::span<T> values() const {
        return {reinterpret_cast<T*>(data), size};
    }
    const Column& child() const { return children[0]; }
    bool has_text() const { return kind == Kind::Str || kind == Kind::Bytes || kind == Kind::Any; }
};

// Bytes per row in `data`.
size_t width(Kind kind);

// A padded, empty Text for placeholders.
Text empty_text();

// A column whose `values` the caller fills in, along with its `text` or `children` if the kind has them.
Column make_column(Kind kind, size_t size);

template <class T>
Column make_column(Kind kind, Array<T>&& values) {
    Column column;
    column.kind = kind;
    column.size = values.size();
    column.data = reinterpret_cast<char*>(values.data());
    column.storage = values.buffer();
    return column;
}

Column make_tuple(std::vector<Column> fields, size_t size);
Column make_list(Array<Range>&& ranges, Column items, Flavor flavor = Flavor::List);
// `present` is a Bool column. Optional and None children are folded in, so Optionals never nest.
Column make_optional(const Column& present, Column values);

// Builds a Str, Bytes or Any column by copying bytes.
class TextBuilder {
public:
    size_t rows() const { return ends_.size(); }
    size_t bytes() const { return bytes_.size(); }
    // Valid until more is added.
    std::string_view written() const { return {bytes_.data(), bytes_.size()}; }
    // Room for `size` more bytes of the current row, valid until the next call.
    char* extend(size_t size) { return bytes_.extend(size); }
    // Gives back the last `size` bytes.
    void retract(size_t size) { bytes_.resize(bytes_.size() - size); }
    void append(std::string_view part) { std::memcpy(extend(part.size()), part.data(), part.size()); }
    void end_row() { ends_.push_back(bytes_.size()); }
    Column finish(Kind kind, bool ascii = false);

private:
    Array<char> bytes_;
    Array<size_t> ends_;
};

// Copies a Text to memory that has `kPadding` spare bytes after it, and returns the end of the copy.
inline char* copy_text(char* to, Text text) {
    if (text.size() <= 32) std::memcpy(to, text.data(), 32);
    else std::memcpy(to, text.data(), text.size());
    return to + text.size();
}

// Throws TypeError unless the column has this kind.
const Column& expect(const Column& column, Kind kind);

// Whether two columns have the same kinds, flavors, types and fields all the way down.
bool same_shape(const Column& a, const Column& b);

// Rows `start` to `stop`, at no cost per row.
Column slice(const Column& column, size_t start, size_t stop);
// The given rows, which must be in range. Text and list items are shared, not copied.
Column gather(const Column& column, Rows rows);
// `size` rows of harmless values (zero, empty, None) in the shape of `like`.
Column placeholders(const Column& like, size_t size);
// The items of a List column, row after row.
Column flatten(const Column& lists);
// One column after another. Where shapes differ they widen to Optional or Any; empty columns have no say.
Column concat(std::span<const Column> columns);
// The bytes that the rows need. It depends on the values and the shape alone, so spill points repeat.
size_t logical_bytes(const Column& column);
// How many leading rows, at least one, take about `bytes` at most.
size_t fitting(const Column& column, size_t bytes);
// The same rows, copied if they keep much more than `logical_bytes` alive.
Column compact(const Column& column);

}  // namespace thresher
