// Making, comparing and storing the types of Record columns.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "columns/boxing.hpp"
#include "columns/record.hpp"
#include "columns/simd.hpp"

namespace thresher {
namespace {

using namespace nb::literals;

// A larger dict is more likely a table than a record.
constexpr size_t kMaxDictFields = 256;

std::shared_ptr<RecordType> named_type(Form form, nb::handle cls, const std::vector<std::string>& names) {
    auto type = std::make_shared<RecordType>();
    type->form = form;
    type->fields = names.size();
    type->names = names;
    type->hashable = type->ordered = type->is_tuple();
    type->cls = nb::borrow(cls);
    type->keys = checked(PyTuple_New(names.size()));
    type->blank = nb::dict();
    for (size_t i = 0; i < names.size(); ++i) {
        PyObject* key = checked(PyUnicode_DecodeUTF8(names[i].data(), names[i].size(), nullptr)).release().ptr();
        // The keys of dicts may be data, and some versions of Python never free what they have interned.
        if (form != Form::Dict) PyUnicode_InternInPlace(&key);
        PyTuple_SET_ITEM(type->keys.ptr(), i, key);
        if (form == Form::Dict) type->blank[nb::handle(key)] = nb::none();
        type->quoted_names.emplace_back(nb::repr(key).c_str());
        uint32_t size = uint32_t(names[i].size());
        type->encoded_names.append(reinterpret_cast<char*>(&size), sizeof size).append(names[i]);
    }
    if (form == Form::Dict && nb::len(type->blank) != names.size())
        throw nb::value_error("a dict has each key only once");
    if (form == Form::Row) type->blank["__fields__"] = type->keys;
    return type;
}

RecordTypePtr scalar_type(Form form) {
    static auto& known = *new std::array<RecordTypePtr, size_t(Form::Decimal) + 1>;
    if (!known[size_t(form)]) {
        auto type = std::make_shared<RecordType>();
        type->form = form;
        type->fields = form == Form::Decimal ? 3 : form == Form::AwareDateTime ? 2 : 1;
        type->hashable = type->ordered = true;
        const char* name = form == Form::Date ? "date" : form == Form::TimeDelta ? "timedelta" : "datetime";
        type->cls = form == Form::Decimal ? nb::module_::import_("decimal").attr("Decimal")
                                          : nb::module_::import_("_datetime").attr(name);
        if (!known[size_t(form)]) known[size_t(form)] = std::move(type);  // importing lets other threads run
    }
    return known[size_t(form)];
}

// The types of dicts and Rows that were made last, since a program uses the same few again and again.
class Recent {
public:
    template <class Test>
    RecordTypePtr find(Form form, Test test) const {
        auto found =
            std::ranges::find_if(types_, [&](auto& type) { return type && type->form == form && test(*type); });
        return found == types_.end() ? nullptr : *found;
    }
    RecordTypePtr add(RecordTypePtr type) { return types_[added_++ % types_.size()] = std::move(type); }

private:
    std::array<RecordTypePtr, 16> types_;
    size_t added_ = 0;
};

// Never destroyed, as that would be after the interpreter has gone.
Recent& recent = *new Recent;

RecordTypePtr type_named(Form form, std::span<PyObject* const> keys) {
    auto same_objects = [=](const RecordType& type) { return std::ranges::equal(items_of(type.keys.ptr()), keys); };
    if (RecordTypePtr known = recent.find(form, same_objects)) return known;
    std::vector<std::string> names;
    for (PyObject* key : keys) {
        auto name = PyUnicode_CheckExact(key) ? utf8_of(key) : std::nullopt;
        if (!name) return nullptr;
        names.emplace_back(*name);
    }
    return make_record_type(form, names);
}

[[noreturn]] void malformed() { throw nb::value_error("malformed record type"); }

Text take(Text& rest, size_t size) {
    if (size > rest.size()) malformed();
    return std::exchange(rest, rest.substr(size)).substr(0, size);
}

Text take_sized(Text& rest) { return take(rest, load<uint32_t>(take(rest, sizeof(uint32_t)).data())); }

Form form_named(std::string_view name) {
    auto found = std::ranges::find(kForms, name);
    if (found == std::end(kForms)) throw nb::value_error("unknown form");
    return Form(found - kForms);
}

RecordTypePtr class_type(nb::type_object cls, const std::vector<std::string>& names, bool hashable, bool ordered,
                         const std::string& label) {
    bool is_tuple = PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(cls.ptr()), &PyTuple_Type);
    auto type = named_type(is_tuple ? Form::NamedTuple : Form::Dataclass, cls, names);
    type->hashable = hashable;
    type->ordered = ordered;
    type->label = label;
    return type;
}

const Bindings bindings("", [](nb::module_& core) {
    using Handle = RecordTypeHandle;
    nb::class_<Handle>(core, "RecordType")
        .def(
            "__init__",
            [](Handle* self, std::string_view form, const std::vector<std::string>& names) {
                new (self) Handle{make_record_type(form_named(form), names)};
            },
            "form"_a, "names"_a = nb::tuple())
        .def_static(
            "of_class",
            [](nb::type_object cls, const std::vector<std::string>& names, bool hashable, bool ordered,
               const std::string& label) { return Handle{class_type(cls, names, hashable, ordered, label)}; },
            "cls"_a, "names"_a, "hashable"_a, "ordered"_a, "label"_a)
        .def_prop_ro("form", [](const Handle& self) { return kForms[int(self.type->form)]; })
        .def_prop_ro("cls", [](const Handle& self) { return self.type->cls; })
        .def_prop_ro("names", [](const Handle& self) { return self.type->is_scalar() ? nb::tuple() : self.type->keys; })
        .def_prop_ro("hashable", [](const Handle& self) { return self.type->hashable; })
        .def_prop_ro("ordered", [](const Handle& self) { return self.type->ordered; });
    core.def("records", [](const Handle& type, std::vector<Column> fields) {
        size_t size = fields.at(0).size;
        Column column = make_record(type.type, std::move(fields), size);
        if (!is_valid_record(column))
            throw nb::value_error("the fields do not fit the type, or a value is out of range");
        return column;
    });
});

}  // namespace

RecordTypePtr make_record_type(Form form, const std::vector<std::string>& names) {
    if (form >= Form::Date) return scalar_type(form);
    if (form != Form::Dict && form != Form::Row) throw nb::value_error("this form needs a class");
    if (RecordTypePtr known = recent.find(form, [&](const RecordType& type) { return type.names == names; }))
        return known;
    return recent.add(named_type(form, form == Form::Row ? hooks.row : nb::handle(&PyDict_Type), names));
}

bool same_type(const RecordType& a, const RecordType& b) {
    return &a == &b || (a.form == b.form && a.cls.is(b.cls) && a.encoded_names == b.encoded_names);
}

Column make_record(RecordTypePtr type, std::vector<Column> fields, size_t size) {
    Column column = make_column(Kind::Record, size);
    column.record = std::move(type);
    column.children = std::move(fields);
    return column;
}

void write_type(const RecordType& type, TextBuilder& out) {
    *out.extend(1) = char(type.form);
    if (type.has_own_class()) {
        auto token = nb::cast<uint64_t>(checked(PyObject_GetItem(hooks.tokens.ptr(), type.cls.ptr())));
        store(out.extend(sizeof token), token);
    } else if (!type.is_scalar()) {
        store(out.extend(sizeof(uint32_t)), uint32_t(type.encoded_names.size()));
        out.append(type.encoded_names);
    }
}

RecordTypePtr read_type(Text& rest) {
    const Form form = Form(take(rest, 1)[0]);
    if (form > Form::Decimal) malformed();
    if (form >= Form::Date) return scalar_type(form);
    if (form == Form::NamedTuple || form == Form::Dataclass) {
        nb::int_ token(load<uint64_t>(take(rest, sizeof(uint64_t)).data()));
        return nb::cast<RecordTypeHandle&>(checked(PyObject_GetItem(hooks.stored_types.ptr(), token.ptr()))).type;
    }
    Text encoded = take_sized(rest);
    if (RecordTypePtr known = recent.find(form, [=](auto& type) { return type.encoded_names == encoded; }))
        return known;
    std::vector<std::string> names;
    while (!encoded.empty()) names.emplace_back(take_sized(encoded));
    return make_record_type(form, names);
}

RecordTypePtr type_for(PyObject* value) {
    if (PyDict_CheckExact(value)) {
        if (!PyDict_GET_SIZE(value) || size_t(PyDict_GET_SIZE(value)) > kMaxDictFields) return nullptr;
        return type_named(Form::Dict, items_of(checked(PyDict_Keys(value)).ptr()));
    }
    nb::handle cls = nb::handle(value).type();
    if (cls.is(hooks.row)) {
        nb::object names = names_of_row(value);
        return names.is_valid() && !items_of(names.ptr()).empty() ? type_named(Form::Row, items_of(names.ptr()))
                                                                  : nullptr;
    }
    if (!PyType_CheckExact(cls.ptr())) return nullptr;
    nb::object found = checked(PyObject_GetItem(hooks.record_types.ptr(), cls.ptr()));
    if (found.is_none()) return nullptr;
    RecordTypePtr type = nb::cast<RecordTypeHandle&>(found).type;
    return type->form == Form::DateTime && has_time_zone(value) ? scalar_type(Form::AwareDateTime) : type;
}

}  // namespace thresher
