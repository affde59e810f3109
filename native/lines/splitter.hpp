// Cutting a byte stream into lines where it lies: the caller reads straight into the splitter's buffer, and the
// columns that come out point into it. Only the unfinished last line of each buffer is copied.
#pragma once

#include <string>

#include "columns/column.hpp"

namespace thresher::lines {

struct Rules {
    std::string delimiter;  // empty for LF, CR or CRLF
    // One byte, for CSV: a line end within a quoted field is then no line end. With a space after it, a field's
    // opening quote may follow spaces.
    std::string separator;
    bool text;              // whether a batch that is valid UTF-8 comes as a Str column
    bool strip_bom;         // at offset 0
    bool break_long;        // a line that outgrows a buffer comes in pieces, cut at a space, TAB or form feed
    size_t limit;           // the longest line, in bytes
    size_t block;           // the size of a buffer, unless a line needs more
    // Only the lines that start at these offsets or between them are wanted.
    int64_t first, last;
};

class Splitter {
public:
    // The stream's first byte has the offset `origin`.
    Splitter(Rules rules, int64_t origin);

    // Where the next bytes go; never empty. It lies in `buffer()`.
    std::span<char> space();
    const BufferPtr& buffer() const { return buffer_; }
    // Takes note of `count` bytes written to `space()`. Zero ends the stream.
    void advance(size_t count);
    // Whether the buffer is full or the stream has ended. Taking only then makes batches independent of read sizes.
    bool ready() const { return ended_ || filled_ == buffer_->size(); }

    // The lines completed since the last call. It stops short of a line that is over the limit.
    Column take();
    // Where each of the lines last taken starts. Call it before `space()`.
    Column offsets(const Column& lines) const;

    // Whether no more lines will come: the stream or the wanted range has ended, or a line is too long.
    bool done() const { return done_; }
    bool too_long() const { return too_long_; }
    // How many more pieces than lines have been taken.
    size_t breaks() const { return breaks_; }
    // The offset of the first line not yet taken.
    int64_t position() const { return origin_ + int64_t(start_); }
    // How many bytes of that line it holds.
    size_t held() const { return filled_ - start_; }

    // A copy that finds where the unfinished line ends without keeping it. Feed it the bytes that follow. Its first
    // line is the last part of that one.
    Splitter probe() const;
    // Makes the next buffer large enough for a line that is known to be so long.
    void expect(size_t length) { expected_ = length; }

private:
    void forget_scanned();
    void find_line_ends(Array<Text>& lines);
    void find_row_ends(Array<Text>& rows);
    void find_delimiters(Array<Text>& lines);
    void break_long_line(Array<Text>& lines);
    // How far line ends can be told: a final CR may be the first half of a CRLF.
    size_t scan_stop() const {
        return filled_ - (rules_.delimiter.empty() && !ended_ && filled_ > scanned_ && buffer_->data()[filled_ - 1] == '\r');
    }
    size_t past_line_end(size_t end) const {
        const char* data = buffer_->data();
        return end + 1 + (data[end] == '\r' && end + 1 < filled_ && data[end + 1] == '\n');
    }
    int64_t offset_of(Text line) const { return origin_ + (line.data() - buffer_->data()); }

    Rules rules_;
    BufferPtr buffer_;
    int64_t origin_;      // the offset of the buffer's first byte
    size_t start_ = 0;    // of the unfinished line
    size_t scanned_ = 0;  // no line end begins between `start_` and here
    size_t filled_ = 0, breaks_ = 0;
    size_t expected_ = 0;
    bool probing_ = false;
    bool quoted_ = false;        // whether `scanned_` lies within a quoted field
    int64_t quote_end_ = -1;     // the offset just past the latest closing quote
    bool bom_stripped_ = false;  // from the first of the lines last taken
    bool ended_ = false, done_ = false, too_long_ = false;
};

}  // namespace thresher::lines
