// The ways that str and bytes are split.
#include "kernels/pieces.hpp"

namespace thresher::kernels {
namespace {

void cut_at_byte(Text text, char separator, Pieces& pieces) {
    const char* start = text.data();
    size_t at = 0;
    do {
        Text* next = room(pieces);
        const char* block = text.data() + at;
        for (uint64_t found = Bytes64(block).equal(separator) & low_bits(text.size() - at); found; found &= found - 1) {
            const char* end = block + std::countr_zero(found);
            *next++ = {start, size_t(end - start)};
            start = end + 1;
        }
        at += 64;
        if (at >= text.size()) *next++ = {start, size_t(text.data() + text.size() - start)};
        pieces.resize(next - pieces.data());
    } while (at < text.size());
}

uint64_t ascii_spaces(const Bytes64& block) { return block.within('\t', '\r') | block.equal(' '); }

// `split(None, limit)`, a character at a time.
void cut_words(Text text, Kind kind, int64_t limit, Pieces& pieces) {
    auto skip = [&](bool spaces) {
        while (!text.empty()) {
            Char next = first_char(text, kind == Kind::Bytes);
            if (spaces != (kind == Kind::Bytes ? is_ascii_space(next.code) : bool(Py_UNICODE_ISSPACE(next.code))))
                break;
            text.remove_prefix(next.size);
        }
    };
    for (skip(true); !text.empty() && limit != 0; skip(true), limit -= limit > 0) {
        const char* start = text.data();
        skip(false);
        limit_items(pieces.size());
        pieces.push_back({start, size_t(text.data() - start)});
    }
    if (!text.empty()) pieces.push_back(text);
}

Column split_words(const Column& texts, int64_t limit) {
    if (limit >= 0) return split_rows(texts, [&](Text text, Pieces& to) { cut_words(text, texts.kind, limit, to); });
    if (texts.kind == Kind::Bytes) {
        return split_rows(texts, [](Text text, Pieces& pieces) {
            cut_tokens(text, pieces, [](const char* block, uint64_t) { return ascii_spaces(Bytes64(block)); });
        });
    }
    return split_rows(texts, [](Text text, Pieces& pieces) {
        size_t before = pieces.size();
        uint64_t suspects = 0;
        cut_tokens(text, pieces, [&](const char* from, uint64_t valid) {
            Bytes64 block(from);
            // Every space outside ASCII begins with one of these bytes.
            suspects |= (block.equal(0xC2) | block.within(0xE1, 0xE3)) & valid;
            return block.within('\t', '\r') | block.within(0x1C, ' ');
        });
        if (!suspects) return;
        pieces.resize(before);
        cut_words(text, Kind::Str, -1, pieces);
    });
}

Column split_on(const Column& texts, const nb::bytes& delimiters) {
    Text all(delimiters.c_str(), delimiters.size());
    return split_rows(texts, [=](Text text, Pieces& pieces) {
        cut_tokens(text, pieces, [=](const char* from, uint64_t) {
            Bytes64 block(from);
            uint64_t found = 0;
            for (char delimiter : all) found |= block.equal(delimiter);
            return found;
        });
    });
}

Text separator_of(const nb::bytes& separator) {
    if (!separator.size()) throw nb::value_error("empty separator");
    return {separator.c_str(), separator.size()};
}

Column split(const Column& texts, const nb::bytes& separator_bytes, int64_t limit) {
    Text separator = separator_of(separator_bytes);
    if (separator.size() == 1 && limit < 0) {
        return split_rows(texts, [byte = separator[0]](Text text, Pieces& to) { cut_at_byte(text, byte, to); });
    }
    return split_rows(texts, [=](Text text, Pieces& pieces) {
        for (size_t left = size_t(limit), at; left && (at = text.find(separator)) != Text::npos; --left) {
            limit_items(pieces.size());
            pieces.push_back(text.substr(0, at));
            text.remove_prefix(at + separator.size());
        }
        pieces.push_back(text);
    });
}

Column rsplit(const Column& texts, const nb::bytes& separator_bytes, int64_t limit) {
    Text separator = separator_of(separator_bytes);
    return split_rows(texts, [=](Text text, Pieces& pieces) {
        size_t before = pieces.size();
        for (size_t left = size_t(limit), at; left && (at = text.rfind(separator)) != Text::npos; --left) {
            limit_items(pieces.size());
            pieces.push_back(text.substr(at + separator.size()));
            text = text.substr(0, at);
        }
        pieces.push_back(text);
        std::reverse(pieces.data() + before, pieces.end());
    });
}

Column partition(const Column& texts, const nb::bytes& separator_bytes, bool from_right) {
    Text separator = separator_of(separator_bytes);
    auto find = [=](Text text) {
        size_t at = from_right ? text.rfind(separator) : text.find(separator);
        return at == Text::npos ? text.substr(from_right ? 0 : text.size(), 0) : text.substr(at, separator.size());
    };
    auto before = [](Text text, Text found) { return text.substr(0, found.data() - text.data()); };
    auto after = [](Text text, Text found) { return text.substr(found.data() + found.size() - text.data()); };
    Column found = map_rows<Text>(find, texts);
    return make_tuple({map_rows<Text, Text>(before, texts, found), found, map_rows<Text, Text>(after, texts, found)},
                      texts.size);
}

void cut_characters(Text text, Pieces& pieces) {
    limit_items(pieces.size() + text.size());
    for (size_t at = 0, size; at < text.size(); at += size) {
        size = decode_char(text.data() + at).size;
        pieces.push_back(text.substr(at, size));
    }
}

Column characters(const Column& texts) { return split_rows(expect(texts, Kind::Str), cut_characters); }

const Bindings bindings("kernels", [](nb::module_& m) {
    m.def("split_words", split_words);
    m.def("split_on", split_on);
    m.def("split", split);
    m.def("rsplit", rsplit);
    m.def("partition", partition);
    m.def("characters", characters);
});

}  // namespace
}  // namespace thresher::kernels
