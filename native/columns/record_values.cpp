// Taking records and scalars apart, and making them. As in unpickling, no `__init__` or `__setattr__` runs.
#include "columns/boxing.hpp"
#include "columns/calendar.hpp"
#include "columns/decimal.hpp"
// After Python.h.
#include <datetime.h>

namespace thresher {
namespace {

void import_datetime() {
    if (!PyDateTimeAPI) PyDateTime_IMPORT;
    if (!PyDateTimeAPI) throw nb::python_error();
}

bool same_name(PyObject* found, PyObject* wanted) {
    return found == wanted || (PyUnicode_CheckExact(found) && PyUnicode_Compare(found, wanted) == 0);
}

bool take_entries(const RecordType& type, PyObject* dict, std::vector<nb::object>& fields) {
    if (size_t(PyDict_GET_SIZE(dict)) != type.fields) return false;
    PyObject *key, *item;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, &item);) {
        if (!same_name(key, PyTuple_GET_ITEM(type.keys.ptr(), fields.size()))) return false;
        fields.push_back(nb::borrow(item));
    }
    return true;
}

bool take_attributes(const RecordType& type, PyObject* value, std::vector<nb::object>& fields) {
    if (Py_TYPE(value)->tp_dictoffset)
        return take_entries(type, checked(PyObject_GenericGetDict(value, nullptr)).ptr(), fields);
    for (PyObject* name : items_of(type.keys.ptr())) {
        fields.push_back(nb::steal(PyObject_GenericGetAttr(value, name)));
        if (!fields.back().is_valid()) return PyErr_Clear(), false;
    }
    return true;
}

int64_t days_in(PyObject* date) {
    return days_of(PyDateTime_GET_YEAR(date), PyDateTime_GET_MONTH(date), PyDateTime_GET_DAY(date));
}

std::optional<int64_t> micros_in(PyObject* delta) {
    __int128 micros = __int128(PyDateTime_DELTA_GET_DAYS(delta)) * kMicrosPerDay +
                      PyDateTime_DELTA_GET_SECONDS(delta) * kMicrosPerSecond + PyDateTime_DELTA_GET_MICROSECONDS(delta);
    return micros == int64_t(micros) ? std::optional(int64_t(micros)) : std::nullopt;
}

// The seconds east of UTC, if that is all there is to a time zone.
std::optional<int64_t> offset_of(PyObject* zone) {
    static PyObject* const method = PyUnicode_InternFromString("__getinitargs__");
    if (zone == PyDateTime_TimeZone_UTC) return 0;
    if (Py_TYPE(zone) != Py_TYPE(PyDateTime_TimeZone_UTC)) return {};
    nb::object arguments = checked(PyObject_CallMethodNoArgs(zone, method));
    auto given = items_of(arguments.ptr());
    if (given.size() != 1 || !PyDelta_CheckExact(given[0]) || PyDateTime_DELTA_GET_MICROSECONDS(given[0])) return {};
    return *micros_in(given[0]) / kMicrosPerSecond;
}

nb::object zone_at(int64_t offset) {
    static int64_t last_offset = 0;
    static PyObject* last = Py_NewRef(PyDateTime_TimeZone_UTC);
    if (offset != last_offset) {
        nb::object zone = checked(PyTimeZone_FromOffset(checked(PyDelta_FromDSU(0, int(offset), 0)).ptr()));
        Py_SETREF(last, zone.release().ptr());
        last_offset = offset;
    }
    return nb::borrow(last);
}

nb::object new_datetime(int64_t micros, nb::handle zone) {
    auto [year, month, day] = civil_of(floor_divide(micros, kMicrosPerDay));
    auto [hour, minute, second, microsecond] = time_of(micros);
    return checked(PyDateTimeAPI->DateTime_FromDateAndTime(year, month, day, hour, minute, second, microsecond,
                                                           zone.ptr(), PyDateTimeAPI->DateTimeType));
}

}  // namespace

bool has_time_zone(PyObject* datetime) { return PyDateTime_DATE_GET_TZINFO(datetime) != Py_None; }

bool is_in_range(Form form, const Parts& parts) {
    switch (form) {
        case Form::Date: return is_day(parts[0]);
        case Form::DateTime: return is_moment(parts[0]);
        case Form::AwareDateTime:
            return parts[1] > -kSecondsPerDay && parts[1] < kSecondsPerDay &&
                   is_moment(int64_t(uint64_t(parts[0]) + uint64_t(parts[1] * kMicrosPerSecond)));
        case Form::Decimal: return Decimal::of(parts).fits();
        default: return true;
    }
}

bool is_valid_record(const Column& column) {
    const RecordType& type = *column.record;
    auto fits = [&](const Column& field) {
        return field.size == column.size && (!type.is_scalar() || field.kind == Kind::Int);
    };
    if (!type.fields || column.children.size() != type.fields || !std::ranges::all_of(column.children, fits))
        return false;
    for (size_t row = 0; type.is_scalar() && row < column.size; ++row) {
        if (!is_in_range(type.form, parts_at(column, row))) return false;
    }
    return true;
}

nb::object names_of_row(PyObject* row) {
    nb::object attributes = checked(PyObject_GenericGetDict(row, nullptr));
    static PyObject* const fields = PyUnicode_InternFromString("__fields__");
    PyObject *key, *names;
    Py_ssize_t at = 0;
    if (PyDict_GET_SIZE(attributes.ptr()) != 1 || !PyDict_Next(attributes.ptr(), &at, &key, &names)) return {};
    return same_name(key, fields) && (PyTuple_CheckExact(names) || PyList_CheckExact(names)) ? nb::borrow(names)
                                                                                             : nb::object();
}

bool take_fields(const RecordType& type, PyObject* value, std::vector<nb::object>& fields) {
    fields.clear();
    if (!nb::handle(value).type().is(type.cls)) return false;
    if (type.form == Form::Dict) return take_entries(type, value, fields);
    if (type.form == Form::Dataclass) return take_attributes(type, value, fields);
    if (items_of(value).size() != type.fields) return false;
    if (type.form == Form::NamedTuple && Py_TYPE(value)->tp_dictoffset) {
        if (nb::len(checked(PyObject_GenericGetDict(value, nullptr)))) return false;
    } else if (type.form == Form::Row) {
        nb::object names = names_of_row(value);
        if (!names.is_valid()) return false;
        if (!names.is(type.keys) && !std::ranges::equal(items_of(names.ptr()), items_of(type.keys.ptr()), same_name))
            return false;
    }
    for (PyObject* item : items_of(value)) fields.push_back(nb::borrow(item));
    return true;
}

bool take_parts(const RecordType& type, PyObject* value, Parts& parts) {
    if (!nb::handle(value).type().is(type.cls)) return false;
    if (type.form == Form::Decimal) {
        std::optional<Decimal> number = parse_decimal(*utf8_of(checked(PyObject_Str(value)).ptr()));
        return number && (parts = number->parts(), true);
    }
    if (type.form == Form::Date) return parts[0] = days_in(value), true;
    if (type.form == Form::TimeDelta) {
        std::optional<int64_t> micros = micros_in(value);
        return micros && (parts[0] = *micros, true);
    }
    if (PyDateTime_DATE_GET_FOLD(value) || has_time_zone(value) != (type.form == Form::AwareDateTime)) return false;
    import_datetime();
    std::optional<int64_t> offset = has_time_zone(value) ? offset_of(PyDateTime_DATE_GET_TZINFO(value)) : 0;
    if (!offset) return false;
    TimeOfDay time{PyDateTime_DATE_GET_HOUR(value), PyDateTime_DATE_GET_MINUTE(value),
                   PyDateTime_DATE_GET_SECOND(value), PyDateTime_DATE_GET_MICROSECOND(value)};
    parts = {micros_of(days_in(value), time) - *offset * kMicrosPerSecond, *offset};
    return true;
}

nb::object new_tuple(nb::handle cls, size_t size) {
    auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
    nb::object tuple = checked(type->tp_alloc(type, Py_ssize_t(size)));
#if PY_VERSION_HEX >= 0x030E0000
    reinterpret_cast<PyTupleObject*>(tuple.ptr())->ob_hash = -1;
#endif
    return tuple;
}

nb::object new_record(const RecordType& type) {
    if (type.form == Form::Dict) return checked(PyDict_Copy(type.blank.ptr()));
    if (type.form == Form::Dataclass) {
        return checked(
            PyBaseObject_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.cls.ptr()), nb::tuple().ptr(), nullptr));
    }
    nb::object tuple = new_tuple(type.cls, type.fields);
    if (type.form == Form::Row &&
        PyObject_GenericSetDict(tuple.ptr(), checked(PyDict_Copy(type.blank.ptr())).ptr(), nullptr) < 0) {
        throw nb::python_error();
    }
    return tuple;
}

void set_field(const RecordType& type, nb::handle record, size_t at, nb::object value) {
    if (type.is_tuple()) return PyTuple_SET_ITEM(record.ptr(), at, value.release().ptr());
    auto set = type.form == Form::Dict ? PyDict_SetItem : PyObject_GenericSetAttr;
    if (set(record.ptr(), PyTuple_GET_ITEM(type.keys.ptr(), at), value.ptr()) < 0) throw nb::python_error();
}

nb::object new_scalar(const RecordType& type, const Parts& parts) {
    if (!is_in_range(type.form, parts)) throw nb::value_error("a date or decimal is out of range");
    if (type.form == Form::Decimal) {
        DecimalText text(Decimal::of(parts));
        return checked(PyObject_CallOneArg(type.cls.ptr(), box_str(text.view(), true).ptr()));
    }
    import_datetime();
    if (type.form == Form::DateTime) return new_datetime(parts[0], Py_None);
    if (type.form == Form::AwareDateTime)
        return new_datetime(parts[0] + parts[1] * kMicrosPerSecond, zone_at(parts[1]));
    if (type.form == Form::Date) {
        auto [year, month, day] = civil_of(parts[0]);
        return checked(PyDate_FromDate(year, month, day));
    }
    int64_t within = floor_modulo(parts[0], kMicrosPerDay);
    return checked(PyDelta_FromDSU(int(floor_divide(parts[0], kMicrosPerDay)), int(within / kMicrosPerSecond),
                                   int(within % kMicrosPerSecond)));
}

}  // namespace thresher
