#include "tables/scalars.hpp"

#include "columns/calendar.hpp"
#include "columns/decimal.hpp"

namespace thresher::tables {
namespace {

void write_digits(char before, int64_t value, size_t count, TextBuilder& out) {
    if (before) *out.extend(1) = before;
    char* to = out.extend(count);
    for (; count; value /= 10) to[--count] = char('0' + value % 10);
}

const Bindings bindings("tables", [](nb::module_& module) {
    module.def("scalar_texts", [](const Column& column) {
        if (!has_text_form(column)) throw nb::type_error("dates, datetimes or decimals were expected");
        TextBuilder out;
        for (size_t row = 0; row < column.size; ++row) {
            write_scalar(column, row, ' ', out);
            out.end_row();
        }
        return out.finish(Kind::Str, true);
    });
});

}  // namespace

void write_scalar(const Column& column, size_t row, char separator, TextBuilder& out) {
    const Form form = column.record->form;
    if (form == Form::Decimal) return out.append(DecimalText(decimal_at(column, row)).view());
    const auto [since, east, unused] = parts_at(column, row);
    const int64_t local = since + east * kMicrosPerSecond;
    const Civil day = civil_of(form == Form::Date ? since : floor_divide(local, kMicrosPerDay));
    write_digits(0, day.year, 4, out);
    write_digits('-', day.month, 2, out);
    write_digits('-', day.day, 2, out);
    if (form == Form::Date) return;
    const TimeOfDay time = time_of(local);
    write_digits(separator, time.hour, 2, out);
    write_digits(':', time.minute, 2, out);
    write_digits(':', time.second, 2, out);
    if (time.microsecond) write_digits('.', time.microsecond, 6, out);
    if (form == Form::DateTime) return;
    const int64_t offset = std::abs(east);
    write_digits(east < 0 ? '-' : '+', offset / 3600, 2, out);
    write_digits(':', offset / 60 % 60, 2, out);
    if (offset % 60) write_digits(':', offset % 60, 2, out);
}

}  // namespace thresher::tables
