// Cutting text into lists of pieces. The pieces are views of the input: no text is copied.
#pragma once

#include "kernels/kernel.hpp"
#include "kernels/utf8.hpp"

namespace thresher::kernels {

using Pieces = Array<Text>;

template <class Cut>
Column split_rows(const Column& texts, Cut cut) {
    Operand<Text> values(texts);
    auto fill = [&](size_t row, Pieces& pieces) { cut(values[row], pieces); };
    // The first row is a fair guess at the others, and a good guess saves growing the array.
    size_t expected = texts.size ? texts.size * (4 + std::min<size_t>(values[0].size(), 4096) / 4) : 0;
    Column lists = build_lists<Text>(texts.size, texts.kind, fill, std::min(expected, size_t{1} << 16));
    lists.children[0].text = texts.text;
    lists.children[0].ascii = texts.ascii;
    return lists;
}

// Room for all that 64 bytes can hold.
inline Text* room(Pieces& pieces) {
    limit_items(pieces.size());
    pieces.reserve(pieces.size() + 65);
    return pieces.end();
}

// The non-empty runs between the bytes that `gaps(block, valid)` marks.
template <class Gaps>
void cut_tokens(Text text, Pieces& pieces, Gaps gaps) {
    const char* open = nullptr;  // the start of a token that ran to the end of the last block
    for (size_t at = 0; at <= text.size(); at += 64) {
        Text* next = room(pieces);
        const char* block = text.data() + at;
        uint64_t valid = low_bits(text.size() - at);
        uint64_t inside = ~gaps(block, valid) & valid;
        uint64_t after = inside << 1 | (open != nullptr);
        uint64_t starts = inside & ~after, ends = ~inside & after;
        if (open && ends) {
            *next++ = {open, size_t(block + std::countr_zero(ends) - open)};
            ends &= ends - 1;
            open = nullptr;
        }
        for (; ends; starts &= starts - 1, ends &= ends - 1) {
            int start = std::countr_zero(starts);
            *next++ = {block + start, size_t(std::countr_zero(ends) - start)};
        }
        if (starts) open = block + std::countr_zero(starts);
        pieces.resize(next - pieces.data());
    }
}

}  // namespace thresher::kernels
