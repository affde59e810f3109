// Making records, dates and decimals from their fields.
#include "columns/record.hpp"
#include "kernels/kernel.hpp"

namespace thresher::kernels {
namespace {

Column records(const RecordTypeHandle& type, const nb::args& args) {
    auto [fields, rows] = Variadic(args);
    if (fields.size() != type.type->fields) throw nb::type_error("the fields do not fit the type");
    for (Column& field : fields) field = spread(type.type->is_scalar() ? expect(field, Kind::Int) : field, rows);
    return make_record(type.type, std::move(fields), rows);
}

Partial scalars(const RecordTypeHandle& type, const nb::args& args) {
    if (!type.type->is_scalar()) throw nb::type_error("the type of a scalar was expected");
    Partial result{records(type, args), {}};
    if (is_valid_record(result.column)) return result;
    const Column given = std::exchange(result.column, placeholders(result.column, result.column.size));
    for (size_t row = 0; row < given.size; ++row) {
        Parts parts = parts_at(given, row);
        if (!is_in_range(type.type->form, parts)) result.misses.add(row), parts = {};
        for (size_t i = 0; i < given.children.size(); ++i) result.column.children[i].values<int64_t>()[row] = parts[i];
    }
    return result;
}

const Bindings bindings("kernels", [](nb::module_& m) {
    m.def("records", [](const RecordTypeHandle& type, const nb::args& args) {
        if (type.type->is_scalar()) throw nb::type_error("a type with named fields was expected");
        return records(type, args);
    });
    m.def("scalars", scalars);
});

}  // namespace
}  // namespace thresher::kernels
