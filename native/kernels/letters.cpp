// Case and classes of characters. Outside ASCII the running interpreter is asked, so its Unicode version holds.
#include <string>
#include <unordered_map>

#include "columns/boxing.hpp"
#include "kernels/kernel.hpp"
#include "kernels/utf8.hpp"

namespace thresher::kernels {
namespace {

std::string ask_python(Text text, const char* method) {
    nb::object answer = box_str(text, false).attr(method)();
    Py_ssize_t size;
    const char* utf8 = PyUnicode_AsUTF8AndSize(answer.ptr(), &size);
    if (!utf8) throw nb::python_error();
    return {utf8, size_t(size)};
}

class CaseChange {
public:
    CaseChange(const char* method, char first_changed) : method_(method), first_changed_(first_changed) {}

    Column operator()(const Column& texts) {
        Operand<Text> values(texts);
        bool narrow = is_narrow(texts);
        return build_text(texts.size, texts.kind, texts.ascii, [&](size_t row, TextBuilder& out) {
            if (narrow) change_ascii(values[row], out);
            else change(values[row], out);
        });
    }

private:
    // Leaves other bytes as they are. Works in fixed blocks, which compilers turn into vector instructions.
    void change_ascii(Text text, TextBuilder& out) const {
        char* to = out.extend(text.size());
        for (size_t at = 0; at < text.size(); at += 16) {
            uint8_t block[16];
            std::memcpy(block, text.data() + at, 16);
            for (uint8_t& byte : block) byte ^= uint8_t(byte - first_changed_) < 26 ? 0x20 : 0;
            std::memcpy(to + at, block, 16);
        }
    }

    static size_t ascii_prefix(Text text) {
        for (size_t at = 0; at < text.size(); at += 64) {
            if (uint64_t found = Bytes64(text.data() + at).non_ascii()) {
                return std::min(text.size(), at + std::countr_zero(found));
            }
        }
        return text.size();
    }

    void change(const Text text, TextBuilder& out) {
        const size_t start = out.bytes();
        for (Text rest = text;;) {
            size_t plain = ascii_prefix(rest);
            change_ascii(rest.substr(0, plain), out);
            rest.remove_prefix(plain);
            if (rest.empty()) return;
            while (!rest.empty() && rest[0] & 0x80) {
                Char next = decode_char(rest.data());
                // Capital sigma is the one character whose mapping depends on its neighbours.
                if (next.code == U'\u03A3') {
                    out.retract(out.bytes() - start);
                    return out.append(ask_python(text, method_));
                }
                auto known = mapped_.find(next.code);
                if (known == mapped_.end()) {
                    known = mapped_.emplace(next.code, ask_python(rest.substr(0, next.size), method_)).first;
                }
                out.append(known->second);
                rest.remove_prefix(next.size);
            }
        }
    }

    const char* method_;
    char first_changed_;
    std::unordered_map<char32_t, std::string> mapped_;
};

// Whether a text is not empty and all its characters pass. In bytes, nothing outside ASCII does.
template <class Test>
void def_class(nb::module_& module, const char* name, Test test) {
    module.def(name, [test](const Column& texts) {
        bool bytes = texts.kind == Kind::Bytes, passes[128];
        for (Py_UCS4 code = 0; code < 128; ++code) passes[code] = test(code) && !(bytes && code - 0x1C < 4);
        auto all_pass = [&](Text text) {
            for (Text rest = text; !rest.empty();) {
                Char next = first_char(rest, bytes);
                if (!(next.code < 128 ? passes[next.code] : !bytes && test(next.code))) return false;
                rest.remove_prefix(next.size);
            }
            return !text.empty();
        };
        return map_rows<Text>(all_pass, texts);
    });
}

const Bindings bindings("kernels", [](nb::module_& m) {
    static CaseChange lower("lower", 'A'), upper("upper", 'a');
    m.def("lower", [](const Column& texts) { return lower(texts); });
    m.def("upper", [](const Column& texts) { return upper(texts); });
    def_class(m, "is_alpha", [](Py_UCS4 code) { return bool(Py_UNICODE_ISALPHA(code)); });
    def_class(m, "is_alnum", [](Py_UCS4 code) { return bool(Py_UNICODE_ISALNUM(code)); });
    def_class(m, "is_digit", [](Py_UCS4 code) { return bool(Py_UNICODE_ISDIGIT(code)); });
    def_class(m, "is_space", [](Py_UCS4 code) { return bool(Py_UNICODE_ISSPACE(code)); });
});

}  // namespace
}  // namespace thresher::kernels
