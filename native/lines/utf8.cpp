#include "lines/utf8.hpp"

#include "columns/simd.hpp"

namespace thresher::lines {
namespace {

// What the lead bytes of one block demand of the first bytes of the next.
struct Carry {
    uint64_t continuations = 0;
    uint64_t e0 = 0, ed = 0, f0 = 0, f4 = 0;
};

// `mask` moved to the following byte, with its top bit handed over through `carry`.
uint64_t following(uint64_t mask, uint64_t& carry) {
    uint64_t moved = mask << 1 | carry;
    carry = mask >> 63;
    return moved;
}

// Judges the `inside` bytes of a block as bit masks, so that the cost does not depend on the script.
bool well_formed(const Bytes64& block, uint64_t inside, uint64_t high, Carry& carry) {
    uint64_t continuations = block.within(0x80, 0xBF) & inside;
    uint64_t leads = high & ~continuations;
    uint64_t long_leads = leads & ~block.within(0xC2, 0xDF);
    uint64_t expected = carry.continuations | leads << 1;
    uint64_t wrong = 0;
    carry.continuations = leads >> 63;
    if (long_leads | carry.e0 | carry.ed | carry.f0 | carry.f4) {
        uint64_t leads_of_four = long_leads & block.within(0xF0, 0xF4);
        expected |= long_leads << 2 | leads_of_four << 3;
        carry.continuations |= long_leads >> 62 | leads_of_four >> 61;
        // The second byte rules out overlong forms, surrogates and anything past U+10FFFF.
        uint64_t below_a0 = block.within(0x80, 0x9F), below_90 = block.within(0x80, 0x8F);
        wrong = long_leads & ~block.within(0xE0, 0xF4);
        wrong |= following(block.equal(0xE0) & inside, carry.e0) & below_a0;
        wrong |= following(block.equal(0xED) & inside, carry.ed) & ~below_a0;
        wrong |= following(block.equal(0xF0) & inside, carry.f0) & below_90;
        wrong |= following(block.equal(0xF4) & inside, carry.f4) & ~below_90;
    }
    return !wrong && expected == continuations;
}

// How many bytes of `text`, which starts outside ASCII, belong together, and whether they make a character.
// Unlike CPython, Java takes an encoded surrogate for one malformed sequence rather than three.
std::pair<size_t, bool> sequence(Text text) {
    auto byte = [&](size_t i) { return uint8_t(i < text.size() ? text[i] : 0); };
    uint8_t lead = byte(0), second = byte(1);
    uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80, highest = lead == 0xF4 ? 0x8F : 0xBF;
    if (lead < 0xC2 || lead > 0xF4 || second < lowest || second > highest) return {1, false};
    size_t needed = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4, size = 2;
    while (size < needed && (byte(size) & 0xC0) == 0x80) ++size;
    return {size, size == needed && !(lead == 0xED && second >= 0xA0)};
}

void append_replacing(Text line, TextBuilder& out) {
    size_t copied = 0;
    for (size_t at = 0; at < line.size();) {
        auto [size, valid] = uint8_t(line[at]) < 0x80 ? std::pair<size_t, bool>{1, true} : sequence(line.substr(at));
        if (!valid) {
            out.append(line.substr(copied, at - copied));
            out.append("\xEF\xBF\xBD");
            copied = at + size;
        }
        at += size;
    }
    out.append(line.substr(copied));
}

void append_latin1(Text line, TextBuilder& out) {
    for (uint8_t byte : line) {
        if (byte >= 0x80) *out.extend(1) = char(0xC0 | byte >> 6);
        *out.extend(1) = char(byte < 0x80 ? byte : byte & 0xBF);
    }
}

}  // namespace

Content classify(Text text) {
    Content found = Content::Ascii;
    Carry carry;
    for (size_t at = 0; at < text.size(); at += 64) {
        Bytes64 block(text.data() + at);
        uint64_t inside = low_bits(text.size() - at), high = block.non_ascii() & inside;
        if (!(high | carry.continuations)) continue;
        if (!well_formed(block, inside, high, carry)) return Content::Invalid;
        found = Content::Utf8;
    }
    return carry.continuations ? Content::Invalid : found;
}

Column repair(const Column& lines, bool latin1) {
    TextBuilder out;
    for (Text line : lines.values<Text>()) {
        if (classify(line) != Content::Invalid) out.append(line);
        else if (latin1) append_latin1(line, out);
        else append_replacing(line, out);
        out.end_row();
    }
    return out.finish(Kind::Str);
}

}  // namespace thresher::lines
