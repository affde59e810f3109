// `repr` of numbers, strings, and tuples and lists of them, and floats with a fixed number of decimals.
#include "kernels/repr.hpp"

#include <charconv>
#include <cmath>

#include "columns/calendar.hpp"
#include "columns/decimal.hpp"
#include "kernels/kernel.hpp"
#include "kernels/parse.hpp"
#include "kernels/utf8.hpp"

namespace thresher::kernels {

void write_float(double value, TextBuilder& out) {
    if (std::isnan(value)) return out.append("nan");
    if (std::isinf(value)) return out.append(value < 0 ? "-inf" : "inf");
    bool plain = value == 0 || (std::fabs(value) >= 1e-4 && std::fabs(value) < 1e16);
    char digits[32];
    auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
    out.append(Text(digits, std::to_chars(digits, std::end(digits), value, format).ptr));
    if (plain && value == std::trunc(value)) out.append(".0");
}

namespace {

void write_escape(char32_t code, TextBuilder& out) {
    if (code == '\t') return out.append("\\t");
    if (code == '\n') return out.append("\\n");
    if (code == '\r') return out.append("\\r");
    int digits = code < 0x100 ? 2 : code < 0x10000 ? 4 : 8;
    out.append(digits == 2 ? "\\x" : digits == 4 ? "\\u" : "\\U");
    while (digits--) *out.extend(1) = "0123456789abcdef"[code >> 4 * digits & 15];
}

bool needs_no_escapes(Text text) {
    for (size_t at = 0; at < text.size(); at += 64) {
        Bytes64 block(text.data() + at);
        if ((~block.within(' ', '~') | block.equal('\'') | block.equal('\\')) & low_bits(text.size() - at))
            return false;
    }
    return true;
}

void write_quoted(Text text, bool bytes, TextBuilder& out) {
    if (bytes) out.append("b");
    if (needs_no_escapes(text)) {
        char* to = out.extend(text.size() + 2);
        *to = '\'';
        *copy_text(to + 1, text) = '\'';
        return;
    }
    char quote = text.find('\'') != Text::npos && text.find('"') == Text::npos ? '"' : '\'';
    *out.extend(1) = quote;
    while (!text.empty()) {
        auto [code, size] = first_char(text, bytes);
        if (code == char32_t(quote) || code == '\\') out.append("\\");
        if (code < 0x80 ? code >= ' ' && code != 0x7F : !bytes && Py_UNICODE_ISPRINTABLE(code)) {
            out.append(text.substr(0, size));
        } else {
            write_escape(code, out);
        }
        text.remove_prefix(size);
    }
    *out.extend(1) = quote;
}

void write_repr(const Column& column, size_t row, TextBuilder& out);

template <class WriteItem>
void write_sequence(size_t size, bool tuple, TextBuilder& out, WriteItem write_item) {
    out.append(tuple ? "(" : "[");
    for (size_t i = 0; i < size; ++i) {
        if (i) out.append(", ");
        write_item(i);
        limit_bytes(out.bytes());
    }
    if (tuple && size == 1) out.append(",");
    out.append(tuple ? ")" : "]");
}

void write_repr(const Column& column, size_t row, TextBuilder& out);

void write_moment(int64_t micros, bool with_time, TextBuilder& out) {
    auto [year, month, day] = civil_of(floor_divide(micros, kMicrosPerDay));
    auto [hour, minute, second, microsecond] = time_of(micros);
    const int fields[] = {year, month, day, hour, minute, second, microsecond};
    const size_t shown = !with_time ? 3 : microsecond ? 7 : second ? 6 : 5;
    out.append(with_time ? "datetime.datetime" : "datetime.date");
    write_sequence(shown, true, out, [&](size_t i) { write_int(fields[i], out); });
}

void write_record(const Column& column, size_t row, TextBuilder& out) {
    const RecordType& type = *column.record;
    if (type.form == Form::Date) return write_moment(parts_at(column, row)[0] * kMicrosPerDay, false, out);
    if (type.form == Form::DateTime) return write_moment(parts_at(column, row)[0], true, out);
    if (type.form == Form::Decimal) {
        out.append("Decimal('");
        out.append(DecimalText(decimal_at(column, row)).view());
        return out.append("')");
    }
    const bool is_dict = type.form == Form::Dict;
    out.append(type.form == Form::Row ? "Row" : type.label);
    out.append(is_dict ? "{" : "(");
    for (size_t i = 0; i < type.fields; ++i) {
        if (i) out.append(", ");
        out.append(is_dict ? type.quoted_names[i] : type.names[i]);
        out.append(is_dict ? ": " : "=");
        write_repr(column.children[i], row, out);
    }
    out.append(is_dict ? "}" : ")");
}

// False if only CPython knows the repr of some part.
bool has_repr(const Column& column) {
    if (column.kind == Kind::Any || (column.kind == Kind::List && column.flavor == Flavor::Group)) return false;
    if (const RecordType* type = column.record.get()) {
        if (type->form == Form::AwareDateTime || type->form == Form::TimeDelta) return false;
        if (type->has_own_class() && type->label.empty()) return false;
    }
    return std::ranges::all_of(column.children, has_repr);
}

void write_repr(const Column& column, size_t row, TextBuilder& out) {
    switch (column.kind) {
        case Kind::None: return out.append("None");
        case Kind::Bool: return out.append(column.values<uint8_t>()[row] ? "True" : "False");
        case Kind::Int: return write_int(column.values<int64_t>()[row], out);
        case Kind::Float: return write_float(column.values<double>()[row], out);
        case Kind::Str:
        case Kind::Bytes: return write_quoted(column.values<Text>()[row], column.kind == Kind::Bytes, out);
        case Kind::Optional:
            return column.values<uint8_t>()[row] ? write_repr(column.child(), row, out) : out.append("None");
        case Kind::Tuple:
            return write_sequence(column.children.size(), true, out,
                                  [&](size_t i) { write_repr(column.children[i], row, out); });
        case Kind::List:
            return write_sequence(column.values<Range>()[row].size, column.flavor == Flavor::Tuple, out, [&](size_t i) {
                write_repr(column.child(), column.values<Range>()[row].start + i, out);
            });
        case Kind::Record: return write_record(column, row, out);
        case Kind::Any: break;
    }
}

bool has_ascii_repr(const Column& column) {
    auto narrow = [](const std::string& text) {
        return std::ranges::all_of(text, [](uint8_t byte) { return byte < 0x80; });
    };
    if (column.record && !(narrow(column.record->label) && std::ranges::all_of(column.record->names, narrow)))
        return false;
    return (column.kind != Kind::Str || column.ascii) && std::ranges::all_of(column.children, has_ascii_repr);
}

Column repr(const Column& column) {
    if (!has_repr(column)) throw nb::type_error("only CPython knows the repr of these values");
    bool ascii = has_ascii_repr(column);
    return build_text(column.size, Kind::Str, ascii,
                      [&](size_t row, TextBuilder& out) { write_repr(column, row, out); });
}

// Rounded correctly, from the float's exact value, as CPython does. There is room for the largest float.
struct FixedPoint {
    FixedPoint(double value, int decimals) {
        if (decimals < 0 || decimals > 20) throw nb::value_error("too many decimals");
        end =
            std::to_chars(digits, std::end(digits), std::isnan(value) ? NAN : value, std::chars_format::fixed, decimals)
                .ptr;
    }
    char digits[340];
    char* end;
};

Column fixed_point(const Column& floats, int decimals) {
    return build_text(floats.size, Kind::Str, true,
                      [&, values = Operand<double>(floats)](size_t row, TextBuilder& out) {
                          FixedPoint text(values[row], decimals);
                          out.append(Text(text.digits, text.end));
                      });
}

Partial round_floats(const Column& floats, int decimals) {
    auto rounded = [=](double value) {
        FixedPoint text(value, decimals);
        return parse_float(Text(text.digits, text.end));
    };
    return map_rows<double>(rounded, floats);
}

const Bindings bindings("kernels", [](nb::module_& m) {
    m.def("repr", repr);
    m.def("fixed_point", fixed_point);
    m.def("round_floats", round_floats);
});

}  // namespace
}  // namespace thresher::kernels
