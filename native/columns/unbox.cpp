// From Python objects to columns.
#include <utility>

#include "columns/any.hpp"
#include "columns/boxing.hpp"
#include "columns/record.hpp"

namespace thresher {
namespace {

// Deeper or wider tuples are not worth a column per field.
constexpr int kMaxDepth = 8;
constexpr size_t kMaxFields = 64;
// Nor are nests of records with more fields than this in all.
constexpr size_t kMaxRecordFields = 2048;

bool is_atom(PyObject* value) {
    if (PyUnicode_CheckExact(value) || PyLong_CheckExact(value) || PyFloat_CheckExact(value)) return true;
    return value == Py_None || PyBool_Check(value) || PyBytes_CheckExact(value);
}

// Lists of these can be taken apart and put together again without anyone telling the difference.
bool is_plain(PyObject* value, int depth) {
    if (is_atom(value)) return true;
    return PyTuple_CheckExact(value) && depth < kMaxDepth &&
           std::ranges::all_of(items_of(value), [=](PyObject* item) { return is_plain(item, depth + 1); });
}

// What the builders of one column share.
struct Totals {
    size_t bytes = 0;  // about what the values take
    size_t record_fields = 0;
};

// Takes its kind from the first value that is not None, and widens to Any at the first that differs.
class Builder {
public:
    // `separate` promises that no value will hold a mutable object twice, as a builder further out has checked.
    Builder(Totals& totals, int depth, bool separate) : totals_(totals), depth_(depth), separate_(separate) {}

    void append(PyObject* value) {
        totals_.bytes += 8;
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
        } else if ((type_ = type_for(value)) && (totals_.record_fields += type_->fields) <= kMaxRecordFields) {
            kind_ = Kind::Record, children = type_->fields;
        }
        children_.reserve(children);
        while (children_.size() < children)
            children_.emplace_back(totals_, depth_ + 1, separate_ || kind_ != Kind::Tuple);
    }

    template <class T>
    bool append_fixed(T value) {
        std::memcpy(fixed_.extend(sizeof value), &value, sizeof value);
        return true;
    }

    bool append_text(std::string_view text) {
        text_.append(text);
        text_.end_row();
        totals_.bytes += 8 + text.size();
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
            case Kind::Record: return type_->is_scalar() ? append_scalar(value) : append_record(value);
            default: return PyList_CheckExact(value) && append_list(value);
        }
    }

    bool append_scalar(PyObject* value) {
        Parts parts;
        if (!take_parts(*type_, value, parts)) return false;
        for (size_t i = 0; i < children_.size(); ++i) {
            children_[i].kind_ = Kind::Int;
            children_[i].rows_ += children_[i].append_fixed(parts[i]);
        }
        totals_.bytes += 8 * children_.size();
        return true;
    }

    bool append_record(PyObject* value) {
        if (!take_fields(*type_, value, fields_) || !(separate_ || has_separate_fields(value))) return false;
        for (size_t i = 0; i < children_.size(); ++i) children_[i].append(fields_[i].ptr());
        fields_.clear();
        return true;
    }

    bool has_separate_fields(PyObject* record) {
        others_.clear();
        for (size_t i = 0; i < fields_.size(); ++i) {
            PyObject* field = fields_[i].ptr();
            if (!is_plain(field, depth_ + 1) && !children_[i].is_like_its_scalars(field)) others_.push_back(fields_[i]);
        }
        return others_.empty() || are_separate(record, std::exchange(others_, {}));
    }

    // Whether a value is of the class of the scalars so far, and holds no object of a user's.
    bool is_like_its_scalars(PyObject* value) const {
        if (kind_ != Kind::Record || !type_->is_scalar() || !nb::handle(value).type().is(type_->cls)) return false;
        Parts parts;
        if (type_->form == Form::AwareDateTime) return take_parts(*type_, value, parts);
        return type_->form != Form::DateTime || !has_time_zone(value);
    }

    bool has_separate_records(PyObject* list) {
        nb::object items = checked(PyList_AsTuple(list));
        if (items_of(items.ptr()).empty() || !type_for(items_of(items.ptr())[0])) return false;
        return separate_ || are_separate(list, {&items, 1});
    }

    bool append_list(PyObject* list) {
        auto plain = [this](PyObject* item) { return is_plain(item, depth_ + 1); };
        if (!std::ranges::all_of(items_of(list), plain) && !has_separate_records(list)) return false;
        if (items_ + items_of(list).size() > UINT32_MAX) return false;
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
        totals_.bytes += 8 + text_.bytes() - before;
    }

    Column finish_values() {
        if (width(kind_) == sizeof(Text)) return text_.finish(kind_, kind_ == Kind::Str && ascii_);
        Column column = make_column(kind_, std::move(fixed_));
        column.size = rows_;
        if (kind_ == Kind::Record) column.record = type_;
        for (Builder& child : children_) column.children.push_back(child.finish());
        return column;
    }

    Totals& totals_;
    int depth_;
    bool separate_;
    Kind kind_ = Kind::Any;
    RecordTypePtr type_;
    std::vector<nb::object> fields_, others_;  // of the record being added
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
    Totals taken;
    Builder builder(taken, 0, false);
    for (; rows && taken.bytes < bytes; --rows) {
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
