// Finding where to split a CSV file. Whether a line break is quoted depends on all that comes before it, so the whole
// file goes through this; it stops only at quotes, and at line ends once it has reached a target.
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "columns/column.hpp"
#include "columns/simd.hpp"
#include "module.hpp"

namespace thresher::tables {
namespace {

constexpr Text kBom = "\xEF\xBB\xBF";

// Follows quotes as `Splitter` does.
class RowFinder {
public:
    RowFinder(char delimiter, bool spaced, bool quotes, std::vector<int64_t> targets)
        : delimiter_(delimiter), spaced_(spaced), quotes_(quotes), targets_(std::move(targets)) {}

    std::vector<int64_t> starts;

    bool done() const { return next_ == targets_.size(); }

    void feed(Text data) {
        if (!origin_ && data.starts_with(kBom)) data.remove_prefix(size_t(origin_ = kBom.size()));
        for (size_t at = 0; at < data.size() && !done(); at += 64) {
            char tail[64] = {};
            const bool is_whole = data.size() - at >= 64;
            const Bytes64 block(is_whole ? data.data() + at : (data.copy(tail, 64, at), tail));
            uint64_t marks = quotes_ ? block.equal('"') : 0;
            if (origin_ + int64_t(at + 64) > targets_[next_]) marks |= block.equal('\n') | block.equal('\r');
            for (; marks; marks &= marks - 1) visit(data, at + size_t(std::countr_zero(marks)));
        }
        at_field_start_ = starts_field(data, data.size());
        origin_ += int64_t(data.size());
    }

private:
    void visit(Text data, size_t at) {
        const int64_t offset = origin_ + int64_t(at);
        if (data[at] == '"') {
            if (quoted_) quote_end_ = offset + 1;
            quoted_ = !quoted_ && (offset == quote_end_ || starts_field(data, at));
        } else if (!quoted_ && (data[at] == '\n' || (at + 1 < data.size() && data[at + 1] != '\n'))) {
            if (!done() && targets_[next_] <= offset) starts.push_back(offset + 1);
            while (!done() && targets_[next_] <= offset) ++next_;
        }
    }

    bool starts_field(Text data, size_t at) const {
        while (spaced_ && at && data[at - 1] == ' ') --at;
        return at ? data[at - 1] == delimiter_ || data[at - 1] == '\n' || data[at - 1] == '\r' : at_field_start_;
    }

    const char delimiter_;
    const bool spaced_, quotes_;
    const std::vector<int64_t> targets_;
    size_t next_ = 0;
    int64_t origin_ = 0;      // the offset of the next byte to come
    int64_t quote_end_ = -1;  // the offset just past the latest closing quote
    bool quoted_ = false, at_field_start_ = true;
};

const Bindings bindings("tables", [](nb::module_& module) {
    nb::class_<RowFinder>(module, "RowFinder")
        .def(nb::init<char, bool, bool, std::vector<int64_t>>())
        .def("feed", [](RowFinder& self, nb::handle data) { self.feed(BytesView(data).bytes()); })
        .def_prop_ro("done", &RowFinder::done)
        .def_ro("starts", &RowFinder::starts);
});

}  // namespace
}  // namespace thresher::tables
