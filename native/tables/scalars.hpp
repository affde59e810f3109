// Dates, times and decimals as the text that CSV and JSON hold them in.
#pragma once

#include "columns/record.hpp"

namespace thresher::tables {

inline bool has_text_form(const Column& column) {
    return column.kind == Kind::Record && column.record->is_scalar() && column.record->form != Form::TimeDelta;
}

// As `isoformat(separator)` gives it, or for a decimal `str`. Needs `has_text_form`.
void write_scalar(const Column& column, size_t row, char separator, TextBuilder& out);

}  // namespace thresher::tables
