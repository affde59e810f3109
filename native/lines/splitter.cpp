#include "lines/splitter.hpp"

#include <string.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <utility>

#include "columns/simd.hpp"
#include "lines/utf8.hpp"

namespace thresher::lines {
namespace {

constexpr Text kBom = "\xEF\xBB\xBF";

}  // namespace

Splitter::Splitter(Rules rules, int64_t origin) : rules_(std::move(rules)), origin_(origin) {
    if (!rules_.block) throw std::invalid_argument("a block must hold at least one byte");
    const Text separator = rules_.separator;
    if (!separator.empty() && (!rules_.delimiter.empty() || rules_.first > origin))
        throw std::invalid_argument("rows are cut at line ends, from a row's start");
    if (separator.size() > 1 && separator.substr(1) != " ")
        throw std::invalid_argument("a separator is one byte, or one byte and a space");
    buffer_ = Buffer::allocate(rules_.block);
}

std::span<char> Splitter::space() {
    if (filled_ == buffer_->size()) {
        if (probing_) forget_scanned();
        size_t unfinished = filled_ - start_;
        // Doubling keeps the copying of a long line linear. The limit keeps it from doubling far past what is allowed.
        size_t room = std::max(rules_.block - std::min(rules_.block, unfinished), std::min(unfinished, rules_.limit / 4));
        if (size_t length = std::exchange(expected_, 0); length > unfinished) room = length - unfinished + rules_.block;
        BufferPtr next = Buffer::allocate(unfinished + std::max(room, size_t{1}));
        std::memcpy(next->data(), buffer_->data() + start_, unfinished);
        buffer_ = std::move(next);
        origin_ += int64_t(start_);
        scanned_ -= start_;
        filled_ = unfinished;
        start_ = 0;
    }
    return {buffer_->data() + filled_, buffer_->size() - filled_};
}

Splitter Splitter::probe() const {
    Splitter copy = *this;
    copy.probing_ = true;
    copy.rules_.text = copy.rules_.strip_bom = copy.rules_.break_long = false;
    copy.rules_.limit = SIZE_MAX;
    copy.rules_.last = INT64_MAX;
    return copy;
}

// It keeps the last byte that could tell whether a quote opens a field.
void Splitter::forget_scanned() {
    Text scanned(buffer_->data() + start_, scanned_ - start_);
    size_t last = rules_.separator.size() > 1 ? scanned.find_last_not_of(' ') : scanned.size() - 1;
    if (last != Text::npos) start_ += last;
}

void Splitter::advance(size_t count) {
    if (count > buffer_->size() - filled_) throw std::invalid_argument("more bytes than there was space for");
    filled_ += count;
    ended_ |= count == 0;
}

void Splitter::find_line_ends(Array<Text>& lines) {
    const char* data = buffer_->data();
    const bool universal = rules_.delimiter.empty();
    const uint8_t delimiter = universal ? '\n' : uint8_t(rules_.delimiter[0]);
    const size_t stop = scan_stop();
    size_t start = start_, count = 0;
    for (size_t at = scanned_; at < stop; at += 64) {
        Bytes64 block(data + at);
        uint64_t inside = low_bits(stop - at);
        uint64_t returns = universal ? block.equal('\r') & inside : 0, ends = block.equal(delimiter) & inside;
        lines.resize(count);
        lines.reserve(count + 64);
        Text* out = lines.data();
        if (returns || start > at) [[unlikely]] {
            for (ends |= returns; ends; ends &= ends - 1) {
                size_t end = at + size_t(std::countr_zero(ends));
                if (end < start) continue;
                out[count++] = {data + start, end - start};
                start = past_line_end(end);
            }
            continue;
        }
        for (; ends; ends &= ends - 1) {
            size_t end = at + size_t(std::countr_zero(ends));
            out[count++] = {data + start, end - start};
            start = end + 1;
        }
    }
    lines.resize(count);
    start_ = start;
    scanned_ = std::max(start, stop);
}

// Follows quotes as Python's `csv` module does: one opens a field only at the field's start, or doubles the last.
void Splitter::find_row_ends(Array<Text>& rows) {
    const char* data = buffer_->data();
    const size_t stop = scan_stop();
    for (size_t at = scanned_; at < stop; at += 64) {
        Bytes64 block(data + at);
        uint64_t marks = (block.equal('"') | block.equal('\n') | block.equal('\r')) & low_bits(stop - at);
        for (; marks; marks &= marks - 1) {
            size_t mark = at + size_t(std::countr_zero(marks));
            if (mark < start_) continue;
            Text before(data + start_, mark - start_);
            if (data[mark] != '"') {
                if (quoted_) continue;
                rows.push_back(before);
                start_ = past_line_end(mark);
            } else if (quoted_) {
                quoted_ = false;
                quote_end_ = origin_ + int64_t(mark) + 1;
            } else {
                if (rules_.separator.size() > 1) before = before.substr(0, before.find_last_not_of(' ') + 1);
                quoted_ = before.empty() || before.back() == rules_.separator[0] ||
                          origin_ + int64_t(mark) == quote_end_ || (position() == 0 && before == kBom);
            }
        }
    }
    scanned_ = std::max(start_, stop);
}

void Splitter::find_delimiters(Array<Text>& lines) {
    const char* data = buffer_->data();
    const std::string& delimiter = rules_.delimiter;
    while (const void* found = memmem(data + scanned_, filled_ - scanned_, delimiter.data(), delimiter.size())) {
        size_t end = size_t(static_cast<const char*>(found) - data);
        lines.push_back({data + start_, end - start_});
        start_ = scanned_ = end + delimiter.size();
    }
    scanned_ = std::max(scanned_, filled_ - std::min(filled_, delimiter.size() - 1));
}

// A blank with something after it ends the piece, so the rest is never empty and the line still comes to an end.
void Splitter::break_long_line(Array<Text>& lines) {
    Text line(buffer_->data() + start_, scanned_ - start_);
    if (line.size() <= rules_.block / 2 || position() < rules_.first || position() > rules_.last) return;
    size_t blank = line.substr(0, line.size() - 1).find_last_of(" \t\f");
    if (blank == Text::npos) return;
    lines.push_back(line.substr(0, blank));
    start_ += blank + 1;
    rules_.last = std::max(rules_.last, position());  // the rest belongs to whoever has the line's start
    ++breaks_;
}

Column Splitter::take() {
    Array<Text> found;
    if (!done_) {
        found.reserve((filled_ - scanned_) / 32);
        if (!rules_.separator.empty()) find_row_ends(found);
        else if (rules_.delimiter.size() > 1) find_delimiters(found);
        else find_line_ends(found);
        if (rules_.break_long && !ended_) break_long_line(found);
        Text rest(buffer_->data() + start_, filled_ - start_);
        if (ended_ && !rest.empty() && !(rules_.strip_bom && position() == 0 && rest == kBom)) found.push_back(rest);
        // A line that starts before the range is dropped, so there is no need to keep what there is of it so far.
        if (position() < rules_.first && scanned_ > start_) {
            start_ = scanned_;
            rules_.first = std::max(rules_.first, position() + 1);
        }
        if (ended_) start_ = scanned_ = filled_;
        done_ = ended_ || position() > rules_.last;
        too_long_ = !done_ && scanned_ - start_ > rules_.limit;
    }

    Text* begin = std::ranges::partition_point(found, [&](Text line) { return offset_of(line) < rules_.first; });
    Text* end = std::partition_point(begin, found.end(), [&](Text line) { return offset_of(line) <= rules_.last; });
    if (filled_ > rules_.limit) {
        Text* over = std::find_if(begin, end, [&](Text line) { return line.size() > rules_.limit; });
        if (over != end) {
            too_long_ = true;
            start_ = scanned_ = size_t(over->data() - buffer_->data());
            end = over;
        }
    }
    done_ |= too_long_;
    bom_stripped_ = rules_.strip_bom && begin != end && offset_of(*begin) == 0 && begin->starts_with(kBom);
    if (bom_stripped_) begin->remove_prefix(kBom.size());

    Content content = Content::Ascii;
    if (begin != end) {
        Text all(begin->data(), size_t(end[-1].data() + end[-1].size() - begin->data()));
        content = rules_.text ? classify(all) : is_ascii(all) ? Content::Ascii : Content::Invalid;
        // A delimiter that is not ASCII could cut a character, and then the lines have to be judged one by one.
        if (std::ranges::any_of(rules_.delimiter, [](char byte) { return uint8_t(byte) >= 0x80; }) && rules_.text) {
            bool valid = std::none_of(begin, end, [](Text line) { return classify(line) == Content::Invalid; });
            content = valid ? Content::Utf8 : Content::Invalid;
        }
    }
    size_t from = size_t(begin - found.begin()), to = size_t(end - found.begin());
    Column lines = make_column(rules_.text && content != Content::Invalid ? Kind::Str : Kind::Bytes, std::move(found));
    lines.ascii = content == Content::Ascii;
    lines.text = buffer_;
    return slice(lines, from, to);
}

Column Splitter::offsets(const Column& lines) const {
    if (!lines.has_text() || lines.text != buffer_) throw std::invalid_argument("not the lines last taken");
    Array<int64_t> starts(lines.size);
    std::ranges::transform(lines.values<Text>(), starts.begin(), [&](Text line) { return offset_of(line); });
    if (bom_stripped_ && lines.size) starts[0] = 0;
    return make_column(Kind::Int, std::move(starts));
}

}  // namespace thresher::lines
