// Checking and repairing UTF-8.
#pragma once

#include "columns/column.hpp"

namespace thresher::lines {

enum class Content { Ascii, Utf8, Invalid };

// Reads up to `kPadding` bytes past the end of `text`.
Content classify(Text text);

// A Bytes column as a Str column. A row that is not UTF-8 is read as Latin-1 if `latin1` is set. Otherwise each of
// its malformed sequences becomes U+FFFD, counted as Java counts them, since that is what Spark gives.
Column repair(const Column& lines, bool latin1);

}  // namespace thresher::lines
