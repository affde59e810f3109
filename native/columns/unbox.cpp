// From Python objects to columns.
#include "columns/any.hpp"
#include "columns/boxing.hpp"

namespace thresher {
namespace {

// Deeper or wider tuples are not worth a column per field.
constexpr int kMaxDepth = 8;
constexpr size_t kMaxFields = 64;

// Lists of these can be taken apart and put together again without anyone telling the difference.
bool is_plain(PyObject* value, int depth) {
    if (PyUnicode_CheckExact(value) || PyLong_CheckExact(value) || PyFloat_CheckExact(value)) return true;
    if (value == Py_None || PyBool_Check(value) || PyBytes_CheckExact(value)) return true;
    return PyTuple_CheckExact(value) && depth < kMaxDepth &&
           std::ranges::all_of(items_of(value), [=](PyObject* item) { return is_plain(item, depth + 1); });
}

// Takes its kind from the first value that is not None, and widens to Any at the first that differs.
class Builder {
public:
    // `bytes` is raised by about what each value takes.
    Builder(size_t& bytes, int depth) : bytes_(bytes), depth_(depth) {}

    void append(PyObject* value) {
        bytes_ += 8;
        if (value == Py_None) return nones_.push_back(rows_ + nones_.size());
        if (!rows_) start(value);
        if (kind_ == Kind::Any || !append_native(value)) append_any(value);
        ++rows_;
    }

    Column finish() {
        if (!rows_) return make_column(Kind::None, nones_.size());
        Column values = finish_values();
        if (nones_.empty()) return values;
        Array<int64_t> rows(rows_ + nones_.size(), 0);
        for (size_t row : nones_) rows[row] = rows_;
        int64_t next = 0;
        for (int64_t& row : rows) row = row ? row : next++;
        Column both[] = {values, make_column(Kind::None, 1)};
        return gather(concat(both), rows);
    }

private:
    void start(PyObject* value) {
        size_t children = 0;
        if (PyUnicode_CheckExact(value)) kind_ = Kind::Str;
        else if (PyLong_CheckExact(value)) kind_ = Kind::Int;
        else if (PyFloat_CheckExact(value)) kind_ = Kind::Float;
        else if (PyBool_Check(value)) kind_ = Kind::Bool;
        else if (PyBytes_CheckExact(value)) kind_ = Kind::Bytes;
        else if (depth_ == kMaxDepth) kind_ = Kind::Any;
        else if (PyList_CheckExact(value)) kind_ = Kind::List, children = 1;
        else if (PyTuple_CheckExact(value) && items_of(value).size() <= kMaxFields) {
            kind_ = Kind::Tuple, children = items_of(value).size();
        }
        children_.reserve(children);
        while (children_.size() < children) children_.emplace_back(bytes_, depth_ + 1);
    }

    template <class T>
    bool append_fixed(T value) {
        std::memcpy(fixed_.extend(sizeof value), &value, sizeof value);
        return true;
    }

    bool append_text(std::string_view text) {
        text_.append(text);
        text_.end_row();
        bytes_ += 8 + text.size();
        return true;
    }

    bool append_native(PyObject* value) {
        switch (kind_) {
            case Kind::Str: {
                auto text = PyUnicode_CheckExact(value) ? utf8_of(value) : std::nullopt;
                ascii_ = ascii_ && text && PyUnicode_IS_ASCII(value);
                return text && append_text(*text);
            }
            case Kind::Int: {
                auto number = PyLong_CheckExact(value) ? int64_of(value) : std::nullopt;
                return number && append_fixed(*number);
            }
            case Kind::Float: return PyFloat_CheckExact(value) && append_fixed(PyFloat_AS_DOUBLE(value));
            case Kind::Bool: return PyBool_Check(value) && append_fixed(uint8_t(value == Py_True));
            case Kind::Bytes: return PyBytes_CheckExact(value) && append_text(bytes_of(value));
            case Kind::Tuple:
                if (!PyTuple_CheckExact(value) || size_t(PyTuple_GET_SIZE(value)) != children_.size()) return false;
                for (size_t i = 0; i < children_.size(); ++i) children_[i].append(PyTuple_GET_ITEM(value, i));
                return true;
            default: return PyList_CheckExact(value) && append_list(value);
        }
    }

    bool append_list(PyObject* list) {
        auto plain = [this](PyObject* item) { return is_plain(item, depth_ + 1); };
        if (!std::ranges::all_of(items_of(list), plain) || items_ + items_of(list).size() > UINT32_MAX) return false;
        Range range{uint32_t(items_), 0};
        // Pickling a huge int runs Python, and so perhaps another thread: look at the list afresh each time.
        for (; range.size < PyList_GET_SIZE(list); ++range.size) {
            children_[0].append(nb::borrow(PyList_GET_ITEM(list, range.size)).ptr());
        }
        items_ += range.size;
        return append_fixed(range);
    }

    void append_any(PyObject* value) {
        if (kind_ != Kind::Any) {
            Column earlier = to_any(finish_values());
            kind_ = Kind::Any;
            children_.clear();
            text_ = TextBuilder();
            for (Text encoded : earlier.values<Text>()) {
                text_.append(encoded);
                text_.end_row();
            }
        }
        size_t before = text_.bytes();
        encode_any(value, text_);
        bytes_ += 8 + text_.bytes() - before;
    }

    Column finish_values() {
        if (width(kind_) == sizeof(Text)) return text_.finish(kind_, kind_ == Kind::Str && ascii_);
        Column column = make_column(kind_, std::move(fixed_));
        column.size = rows_;
        for (Builder& child : children_) column.children.push_back(child.finish());
        return column;
    }

    size_t& bytes_;
    int depth_;
    Kind kind_ = Kind::Any;
    size_t rows_ = 0;  // not counting None
    size_t items_ = 0;
    bool ascii_ = true;
    Array<char> fixed_;
    TextBuilder text_;
    std::vector<Builder> children_;
    std::vector<size_t> nones_;
};

}  // namespace

Column pull(nb::handle iterator, size_t rows, size_t bytes, nb::handle as_pair) {
    if (!PyIter_Check(iterator.ptr())) throw nb::type_error("an iterator was expected");
    size_t taken = 0;
    Builder builder(taken, 0);
    for (; rows && taken < bytes; --rows) {
        nb::object record = nb::steal(PyIter_Next(iterator.ptr()));
        if (!record.is_valid()) {
            if (PyErr_Occurred()) throw nb::python_error();
            break;
        }
        if (!as_pair.is_none() && !(PyTuple_CheckExact(record.ptr()) && PyTuple_GET_SIZE(record.ptr()) == 2)) {
            record = as_pair(record);
        }
        builder.append(record.ptr());
    }
    return builder.finish();
}

Column unbox(nb::handle records) { return pull(nb::iter(records), SIZE_MAX, SIZE_MAX, nb::none()); }

}  // namespace thresher
