// Regular expressions that are one class of characters, such as \w+ or [^a-z].
#include <unordered_map>

#include "columns/boxing.hpp"
#include "kernels/pieces.hpp"

namespace thresher::kernels {
namespace {

// Asks the compiled pattern about each character once, so flags and Unicode rules are CPython's own.
class CharClass {
public:
    explicit CharClass(nb::object matches) : matches_(std::move(matches)) {
        for (int code = 0; code < 128; ++code) {
            char byte = char(code);
            if (!ask({&byte, 1})) continue;
            if (!spans_.empty() && spans_.back().second + 1 == code) spans_.back().second = uint8_t(code);
            else spans_.emplace_back(code, code);
        }
    }

    // Which of the `valid` bytes from `block` on belong to characters of the class.
    uint64_t members(const char* block, uint64_t valid) {
        Bytes64 bytes(block);
        uint64_t found = 0;
        for (auto [low, high] : spans_) found |= bytes.within(low, high);
        for (uint64_t others = bytes.non_ascii() & valid; others; others &= others - 1) {
            const char* lead = block + std::countr_zero(others);
            while (is_continuation(*lead)) --lead;
            Char next = decode_char(lead);
            auto known = known_.find(next.code);
            if (known == known_.end()) known = known_.emplace(next.code, ask({lead, next.size})).first;
            if (known->second) found |= others & -others;
        }
        return found;
    }

private:
    bool ask(std::string_view character) const { return !matches_(nb::str(character.data(), character.size())).is_none(); }

    nb::object matches_;
    std::vector<std::pair<uint8_t, uint8_t>> spans_;
    std::unordered_map<char32_t, bool> known_;
};

// Appends each run of the class's characters, or if it is not `repeated`, each character.
void cut_matches(Text text, CharClass& chars, bool repeated, Pieces& pieces) {
    size_t first = pieces.size();
    cut_tokens(text, pieces, [&](const char* block, uint64_t valid) { return ~chars.members(block, valid); });
    if (repeated) return;
    std::vector<Text> runs(pieces.data() + first, pieces.end());
    pieces.resize(first);
    for (Text run : runs) cut_characters(run, pieces);
}

Column find_class(const Column& texts, CharClass& chars, bool repeated) {
    return split_rows(expect(texts, Kind::Str), [&](Text text, Pieces& to) { cut_matches(text, chars, repeated, to); });
}

Column split_class(const Column& texts, CharClass& chars, bool repeated) {
    return split_rows(expect(texts, Kind::Str), [&](Text text, Pieces& pieces) {
        size_t first = pieces.size();
        cut_matches(text, chars, repeated, pieces);
        // Each match gives way to the text before it.
        const char* start = text.data();
        for (Text& piece : std::span(pieces.data() + first, pieces.end())) {
            Text match = std::exchange(piece, Text(start, piece.data()));
            start = match.data() + match.size();
        }
        pieces.push_back(Text(start, text.data() + text.size()));
    });
}

const Bindings bindings("kernels", [](nb::module_& m) {
    nb::class_<CharClass>(m, "CharClass").def(nb::init<nb::object>());
    m.def("find_class", find_class);
    m.def("split_class", split_class);
});

}  // namespace
}  // namespace thresher::kernels
