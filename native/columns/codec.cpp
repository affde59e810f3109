// A column as bytes: a marker and the row count, then each part of the column, parents before children.
// Numbers and lengths take as few bytes as the largest of their column needs. It is a scratch format, read only by
// the version that wrote it, so it may change freely.
#include "columns/record.hpp"
#include "columns/simd.hpp"
#include "module.hpp"

namespace thresher {
namespace {

constexpr char kMarker = 'C';
constexpr int kMaxDepth = 1000;

class Writer {
public:
    template <class T>
    void put(T value) {
        store(out_.extend(sizeof value), value);
    }

    void column(const Column& column) {
        put(column.kind);
        if (column.kind == Kind::Int) {
            numbers(column.values<int64_t>(), [](int64_t value) { return value; });
        } else if (column.has_text()) {
            texts(column.values<Text>());
        } else if (column.kind == Kind::List) {
            put(column.flavor);
            numbers(column.values<Range>(), [](Range range) { return int64_t{range.size}; });
            return this->column(flatten(column));
        } else if (column.kind == Kind::Tuple) {
            put(uint32_t(column.children.size()));
        } else if (column.kind == Kind::Record) {
            TextBuilder type;
            write_type(*column.record, type);
            std::ranges::copy(type.written(), out_.extend(type.bytes()));
        } else if (size_t bytes = column.size * width(column.kind)) {
            std::memcpy(out_.extend(bytes), column.data, bytes);
        }
        for (const Column& child : column.children) this->column(child);
    }

    nb::bytes finish() const { return nb::bytes(out_.data(), out_.size()); }

private:
    template <class Narrow, class T, class Get>
    void narrowed(std::span<T> values, Get get) {
        put(uint8_t{sizeof(Narrow)});
        char* to = out_.extend(values.size() * sizeof(Narrow));
        for (size_t i = 0; i < values.size(); ++i) store(to + i * sizeof(Narrow), Narrow(get(values[i])));
    }

    template <class T, class Get>
    void numbers(std::span<T> values, Get get) {
        int64_t bits = 0;
        for (const T& value : values) bits |= get(value) ^ (get(value) >> 63);
        if (bits <= INT8_MAX) narrowed<int8_t>(values, get);
        else if (bits <= INT16_MAX) narrowed<int16_t>(values, get);
        else if (bits <= INT32_MAX) narrowed<int32_t>(values, get);
        else narrowed<int64_t>(values, get);
    }

    void texts(std::span<Text> values) {
        numbers(values, [](Text text) { return int64_t(text.size()); });
        size_t bytes = 0;
        for (Text text : values) bytes += text.size();
        char* to = out_.extend(bytes);
        for (size_t i = 0; i < values.size(); ++i) {
            // After a sort the texts lie all over memory.
            Text ahead = values[std::min(i + 16, values.size() - 1)];
            __builtin_prefetch(ahead.data());
            __builtin_prefetch(ahead.data() + ahead.size());
            to = copy_text(to, values[i]);
        }
    }

    Array<char> out_;
};

class Reader {
public:
    explicit Reader(std::string_view block) : rest_(block) {}

    Column whole() {
        if (get<char>() != kMarker) malformed();
        Column result = column(get<uint64_t>(), 0);
        if (!rest_.empty()) malformed();
        return result;
    }

private:
    [[noreturn]] static void malformed() { throw nb::value_error("malformed block"); }

    const char* take(size_t size) {
        if (size > rest_.size()) malformed();
        const char* start = rest_.data();
        rest_.remove_prefix(size);
        return start;
    }

    template <class T>
    T get() {
        return load<T>(take(sizeof(T)));
    }

    template <class Narrow>
    Array<int64_t> widened(size_t count) {
        const char* from = take(count * sizeof(Narrow));
        Array<int64_t> values(count);
        int64_t* __restrict to = values.data();
        for (size_t i = 0; i < count; ++i) to[i] = load<Narrow>(from + i * sizeof(Narrow));
        return values;
    }

    Array<int64_t> numbers(size_t count) {
        switch (get<uint8_t>()) {
            case 1: return widened<int8_t>(count);
            case 2: return widened<int16_t>(count);
            case 4: return widened<int32_t>(count);
            case 8: return widened<int64_t>(count);
            default: malformed();
        }
    }

    static size_t total(const Array<int64_t>& sizes) {
        uint64_t sum = 0, bits = 0;
        for (uint64_t size : sizes) sum += size, bits |= size | sum;
        if (bits >> 48) malformed();
        return sum;
    }

    Column texts(Kind kind, size_t rows) {
        Array<int64_t> sizes = numbers(rows);
        size_t bytes = total(sizes);
        const char* from = take(bytes);
        Column result = make_column(kind, rows);
        result.text = Buffer::allocate(bytes);
        char* at = static_cast<char*>(std::memcpy(result.text->data(), from, bytes));
        result.ascii = kind != Kind::Any && is_ascii({at, bytes});
        Text* to = result.values<Text>().data();
        for (size_t size : sizes) {
            *to++ = {at, size};
            at += size;
        }
        return result;
    }

    Column lists(size_t rows, int depth) {
        auto flavor = get<Flavor>();
        if (flavor > Flavor::Group) malformed();
        Array<int64_t> sizes = numbers(rows);
        Column items = column(total(sizes), depth + 1);
        Array<Range> ranges(rows);
        uint32_t start = 0;
        for (size_t i = 0; i < rows; start += uint32_t(sizes[i++])) ranges[i] = {start, uint32_t(sizes[i])};
        return make_list(std::move(ranges), std::move(items), flavor);
    }

    Column records(size_t rows, int depth) {
        Column result = make_record(read_type(rest_), {}, rows);
        while (result.children.size() < result.record->fields) result.children.push_back(column(rows, depth + 1));
        if (!is_valid_record(result)) malformed();
        return result;
    }

    Column column(size_t rows, int depth) {
        auto kind = get<Kind>();
        if (kind > Kind::Any || rows > UINT32_MAX || depth > kMaxDepth) malformed();
        if (kind == Kind::Int) return make_column(kind, numbers(rows));
        if (kind == Kind::Record) return records(rows, depth);
        if (kind == Kind::List) return lists(rows, depth);
        if (width(kind) == sizeof(Text)) return texts(kind, rows);
        size_t bytes = rows * width(kind);
        const char* from = take(bytes);
        Column result = make_column(kind, rows);
        if (bytes) std::memcpy(result.data, from, bytes);
        if (width(kind) == 1 && std::ranges::any_of(result.values<uint8_t>(), [](uint8_t b) { return b > 1; }))
            malformed();
        size_t children = kind == Kind::Tuple ? get<uint32_t>() : kind == Kind::Optional;
        while (result.children.size() < children) result.children.push_back(column(rows, depth + 1));
        return result;
    }

    std::string_view rest_;
};

const Bindings bindings("", [](nb::module_& core) {
    core.def("encode", [](const Column& column) {
        Writer writer;
        writer.put(kMarker);
        writer.put(uint64_t{column.size});
        writer.column(column);
        return writer.finish();
    });
    core.def("decode", [](nb::handle block) { return Reader(BytesView(block).bytes()).whole(); });
});

}  // namespace
}  // namespace thresher
