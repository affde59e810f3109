// The types of Record columns, and how their values are taken apart and put together.
#pragma once

#include <array>
#include <string>

#include "columns/column.hpp"
#include "module.hpp"

namespace thresher {

// The first four have named fields of any shape. The others are scalars, each held as a few Int fields.
enum class Form : uint8_t {
    Dict,
    Row,
    NamedTuple,
    Dataclass,
    Date,           // days since 1970
    DateTime,       // microseconds since 1970, with no time zone and no `fold`
    AwareDateTime,  // microseconds since 1970 in UTC, and the seconds east of UTC of a nameless `datetime.timezone`
    TimeDelta,      // microseconds
    Decimal,        // see `decimal.hpp`
};

// The forms as Python names them.
inline constexpr const char* kForms[] = {"dict",     "row",   "namedtuple", "dataclass", "date",
                                         "datetime", "aware", "timedelta",  "decimal"};

// The Int fields of a scalar.
using Parts = std::array<int64_t, 3>;

inline Parts parts_at(const Column& scalars, size_t row) {
    Parts parts{};
    for (size_t i = 0; i < scalars.children.size(); ++i) parts[i] = scalars.children[i].values<int64_t>()[row];
    return parts;
}

struct RecordType {
    Form form;
    size_t fields = 0;
    std::vector<std::string> names, quoted_names;  // the second as `repr` gives them
    // Whether `==` and `hash`, and whether `<`, are those of the tuple of the fields, or a scalar's own.
    bool hashable = false, ordered = false;
    // What `repr` puts before the fields of a named tuple or dataclass. Empty if the class has a `repr` of its own.
    std::string label;

    nb::object cls;
    nb::object keys;   // the names, as a tuple
    nb::object blank;  // the dict to copy for a new dict, or for a new Row's attributes
    std::string encoded_names;

    bool is_scalar() const { return form >= Form::Date; }
    bool is_tuple() const { return form == Form::Row || form == Form::NamedTuple; }
    bool has_own_class() const { return form == Form::NamedTuple || form == Form::Dataclass; }
};

// A type as Python holds it.
struct RecordTypeHandle {
    RecordTypePtr type;
};

// For any form but NamedTuple and Dataclass. Throws ValueError if a dict would have a name twice.
RecordTypePtr make_record_type(Form form, const std::vector<std::string>& names = {});
bool same_type(const RecordType& a, const RecordType& b);
Column make_record(RecordTypePtr type, std::vector<Column> fields, size_t size);
bool is_in_range(Form scalar, const Parts& parts);
// Whether a Record column has the fields that its type needs, and its scalars are all in range.
bool is_valid_record(const Column& column);

// A type as bytes, which name a class by its token. Reading consumes them, and throws ValueError if they are malformed.
void write_type(const RecordType& type, TextBuilder& out);
RecordTypePtr read_type(Text& rest);

// The only type that might hold `value`, or null.
RecordTypePtr type_for(PyObject* value);
// These are false unless `value` can be made again exactly from `type` and what they give.
bool take_fields(const RecordType& type, PyObject* value, std::vector<nb::object>& fields);
bool take_parts(const RecordType& type, PyObject* value, Parts& parts);

// A new record, which is whole once `set_field` has been called for each field.
nb::object new_record(const RecordType& type);
void set_field(const RecordType& type, nb::handle record, size_t at, nb::object value);
// Throws ValueError if the parts are out of range.
nb::object new_scalar(const RecordType& type, const Parts& parts);

// Of a `datetime`.
bool has_time_zone(PyObject* datetime);
// An instance of a subclass of tuple, with its items still null.
nb::object new_tuple(nb::handle cls, size_t size);
// The names of a Row as it stores them, in a tuple or a list. Null if it has none, or has any other attribute.
nb::object names_of_row(PyObject* row);

}  // namespace thresher
