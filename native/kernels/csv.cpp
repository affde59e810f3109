// The fields that Python's `csv.reader` finds in a line that is a whole row.
#include "kernels/kernel.hpp"

namespace thresher::kernels {
namespace {

// Misses a line that has a line break in it, ends within quotes, or is long enough to pass the limit on a field.
Partial csv_fields(const Column& lines, uint8_t delimiter, uint8_t quote, bool skip_spaces, size_t limit) {
    Operand<Text> line_at(expect(lines, Kind::Str));
    Array<Range> ranges(lines.size);
    TextBuilder fields;
    Partial result;
    for (size_t row = 0; row < lines.size; ++row) {
        const Text line = line_at[row];
        const size_t first = fields.rows();
        bool is_whole = line.size() <= limit && line.find('\n') == Text::npos && line.find('\r') == Text::npos;
        for (const char *at = line.begin(), *end = line.end(); is_whole && !line.empty(); ++at) {
            while (skip_spaces && at < end && *at == ' ') ++at;
            const size_t room = end - at;
            char *const start = fields.extend(room), *to = start;
            if (at < end && *at == char(quote)) {
                for (is_whole = false; !is_whole && ++at < end;) {
                    if (*at != char(quote) || (++at < end && *at == char(quote))) *to++ = *at;
                    else is_whole = true;
                }
            }
            // A quote anywhere else is an ordinary character.
            while (at < end && *at != char(delimiter)) *to++ = *at++;
            fields.retract(room - (to - start));
            fields.end_row();
            if (at == end) break;
        }
        if (!is_whole) result.misses.add(row);
        limit_items(fields.rows());
        limit_bytes(fields.bytes());
        ranges[row] = {uint32_t(first), uint32_t(fields.rows() - first)};
    }
    result.column = make_list(std::move(ranges), fields.finish(Kind::Str, lines.ascii));
    return result;
}

const Bindings bindings("kernels", [](nb::module_& m) { m.def("csv_fields", csv_fields); });

}  // namespace
}  // namespace thresher::kernels
