// Text that a spreadsheet would compute rather than show is saved with an apostrophe in front. Saved files depend on
// exactly which text that is, so the rule cannot change.
#include <algorithm>

#include "kernels/utf8.hpp"
#include "module.hpp"

namespace thresher::tables {
namespace {

// Removes the leading characters that pass the test, and says whether there were any.
template <class Test>
bool skip(Text& text, Test test) {
    const size_t before = text.size();
    for (kernels::Char next; !text.empty() && test((next = kernels::decode_char(text.data())).code);)
        text.remove_prefix(next.size);
    return text.size() < before;
}

// Such as `1.5e+10`.
bool is_exponent_form(Text text) {
    if (!skip(text, [](char32_t code) { return code == '.' || Py_UNICODE_ISDECIMAL(code); })) return false;
    if (!text.starts_with("e+") && !text.starts_with("E+")) return false;
    text.remove_prefix(2);
    return skip(text, [](char32_t code) { return Py_UNICODE_ISDECIMAL(code); }) && text.empty();
}

// `-5`, `+44 20 7946` and `@name` call nothing, and are no formulas. Apostrophes in front are passed over, so that
// escaping can be undone exactly.
bool is_formula(Text text) {
    if (text.empty() || uint8_t((text[0] | 0x20) - 'a') < 26 || uint8_t(text[0] - '0') < 10) return false;
    skip(text, [](char32_t code) { return code == '\''; });
    skip(text, [](char32_t code) { return Py_UNICODE_ISSPACE(code); });
    if (text.starts_with('=')) return true;
    const bool has_sign = text.starts_with('-') || text.starts_with('+');
    if (!has_sign && !text.starts_with('@')) return false;
    return text.find_first_of("(|!+*/^&=<>", 1) != Text::npos && !(has_sign && is_exponent_form(text.substr(1)));
}

bool is_escaped(Text text) { return text.starts_with('\'') && is_formula(text); }

// Replaces the text within a column of str, of optionals or of lists. None if `change` leaves it as it is.
template <class Change>
nb::object changed(Column column, Change change) {
    Column* texts = &column;
    while (texts->kind == Kind::Optional || texts->kind == Kind::List) texts = &texts->children[0];
    return texts->kind == Kind::Str && change(*texts) ? nb::cast(std::move(column)) : nb::none();
}

nb::object escape_formulas(const Column& cells, bool reversibly) {
    auto needs_escape = [=](Text text) { return is_formula(text) && (reversibly || text[0] != '\''); };
    return changed(cells, [&](Column& texts) {
        if (std::ranges::none_of(texts.values<Text>(), needs_escape)) return false;
        TextBuilder out;
        for (Text text : texts.values<Text>()) {
            if (needs_escape(text)) out.append("'");
            out.append(text);
            out.end_row();
        }
        texts = out.finish(Kind::Str, texts.ascii);
        return true;
    });
}

nb::object unescape_formulas(const Column& cells) {
    return changed(cells, [](Column& texts) {
        if (std::ranges::none_of(texts.values<Text>(), is_escaped)) return false;
        Column plain = make_column(Kind::Str, texts.size);
        std::ranges::transform(texts.values<Text>(), plain.values<Text>().begin(),
                               [](Text text) { return text.substr(is_escaped(text)); });
        plain.text = texts.text;
        plain.ascii = texts.ascii;
        texts = std::move(plain);
        return true;
    });
}

const Bindings bindings("tables", [](nb::module_& module) {
    module.def("escape_formulas", escape_formulas);
    module.def("unescape_formulas", unescape_formulas);
});

}  // namespace
}  // namespace thresher::tables
