// One unboxed running value per key, for the reducers `+`, `min`, `max` and "keep the last".
#include <nanobind/stl/string_view.h>

#include <map>
#include <string>
#include <utility>

#include "columns/boxing.hpp"

namespace thresher {
namespace {

enum class Fold { Add, ReversedAdd, Min, Max, ReversedMin, ReversedMax, KeepLe, KeepGe, TakeLe, TakeGe, Last };
constexpr const char* kFolds[] = {
    "add", "radd", "min", "max", "rmin", "rmax", "keep_le", "keep_ge", "take_le", "take_ge", "last"};

class Accumulators {
public:
    explicit Accumulators(std::string_view fold) {
        auto found = std::ranges::find(kFolds, fold);
        if (found == std::end(kFolds)) throw nb::value_error("unknown fold");
        fold_ = Fold(found - kFolds);
    }
    Accumulators(const Accumulators&) = delete;

    bool accepts(const Column& values) const {
        if (kind_ != Kind::None) return values.kind == kind_;
        if (values.kind == Kind::Str || values.kind == Kind::Bytes) return fold_ != Fold::ReversedAdd;
        return values.kind == Kind::Int || values.kind == Kind::Float;
    }

    void add(const Column& ids, const Column& values) {
        if (!accepts(values) || ids.size != values.size) throw nb::value_error("the values do not fit");
        kind_ = values.kind;
        Rows rows = expect(ids, Kind::Int).values<int64_t>();
        if (kind_ == Kind::Int) fold(ints_, rows, values.values<int64_t>());
        else if (kind_ == Kind::Float) fold(floats_, rows, values.values<double>());
        else fold(texts_, rows, values.values<Text>());
    }

    nb::object get(size_t id) const {
        check(id);
        if (kind_ == Kind::Float) return nb::float_(floats_[id]);
        if (kind_ == Kind::Str) return nb::str(texts_[id].data(), texts_[id].size());
        if (kind_ == Kind::Bytes) return nb::bytes(texts_[id].data(), texts_[id].size());
        nb::object low = nb::int_(ints_[id]);
        return carries_.contains(id) ? low + carries_.at(id) : low;
    }

    bool set(size_t id, nb::handle value) {
        check(id);
        if (kind_ == Kind::Int && PyLong_CheckExact(value.ptr())) {
            std::optional<int64_t> small = int64_of(value.ptr());
            if (!small && fold_ != Fold::Add && fold_ != Fold::ReversedAdd) return false;
            ints_[id] = small.value_or(0);
            if (small) carries_.erase(id);
            else carries_[id] = nb::borrow(value);
            return true;
        }
        if (kind_ != Kind::Float || !PyFloat_CheckExact(value.ptr())) return false;
        floats_[id] = PyFloat_AS_DOUBLE(value.ptr());
        return true;
    }

    size_t bytes() const { return 8 * (ints_.size() + floats_.size()) + 96 * carries_.size() + 48 * texts_.size() + text_bytes_; }

    Column finish() {
        if (kind_ == Kind::Float) return make_column(kind_, std::exchange(floats_, {}));
        if (kind_ == Kind::Int) {
            Column sums = make_column(kind_, std::exchange(ints_, {}));
            return carries_.empty() ? sums : with_carries(sums);
        }
        TextBuilder out;
        for (const std::string& text : std::exchange(texts_, {})) {
            out.append(text);
            out.end_row();
        }
        return out.finish(kind_);
    }

private:
    template <class Held, class Value, class Merge>
    void each(Held& held, Rows ids, std::span<Value> values, Merge merge) {
        constexpr bool kText = std::is_same_v<Value, Text>;
        for (size_t i = 0; i < ids.size(); ++i) {
            size_t id = ids[i];
            if (id < held.size()) {
                if constexpr (kText) text_bytes_ -= held[id].size();
                merge(held[id], values[i], id);
            } else if (id == held.size()) {
                held.push_back(std::remove_reference_t<decltype(held[0])>(values[i]));
            } else {
                throw nb::value_error("ids must come in first-seen order");
            }
            if constexpr (kText) text_bytes_ += held[id].size();
        }
    }

    // Python's min and max keep their first argument unless the second is strictly better.
    template <class Held, class Value>
    void fold(Held& held, Rows ids, std::span<Value> values) {
        auto replace_if = [&](auto better) {
            each(held, ids, values, [=](auto& a, Value b, size_t) {
                if (better(Value(a), b)) a = b;
            });
        };
        switch (fold_) {
            case Fold::Min: return replace_if([](Value a, Value b) { return b < a; });
            case Fold::Max: return replace_if([](Value a, Value b) { return b > a; });
            case Fold::ReversedMin: return replace_if([](Value a, Value b) { return !(a < b); });
            case Fold::ReversedMax: return replace_if([](Value a, Value b) { return !(a > b); });
            case Fold::KeepLe: return replace_if([](Value a, Value b) { return !(a <= b); });
            case Fold::KeepGe: return replace_if([](Value a, Value b) { return !(a >= b); });
            case Fold::TakeLe: return replace_if([](Value a, Value b) { return a <= b; });
            case Fold::TakeGe: return replace_if([](Value a, Value b) { return a >= b; });
            case Fold::Last: return replace_if([](Value, Value) { return true; });
            case Fold::Add:
            case Fold::ReversedAdd:
                each(held, ids, values, [this](auto& a, Value b, [[maybe_unused]] size_t id) {
                    if constexpr (!std::is_same_v<Value, int64_t>) a += b;
                    else if (__builtin_add_overflow(a, b, &a)) [[unlikely]] carry(id, b < 0 ? -1 : 1);
                });
        }
    }

    void check(size_t id) const {
        if (id >= ints_.size() + floats_.size() + texts_.size()) throw nb::index_error("id out of range");
    }

    [[gnu::noinline]] void carry(size_t id, int sign) {
        nb::object& carried = carries_.try_emplace(id, nb::int_(0)).first->second;
        carried = carried + (nb::object(nb::int_(sign)) << nb::int_(64));
    }

    Column with_carries(const Column& sums) {
        nb::list exact(box_all(sums));
        for (auto [id, carried] : std::exchange(carries_, {})) exact[id] = nb::object(exact[id]) + carried;
        return unbox(exact);
    }

    Fold fold_;
    Kind kind_ = Kind::None;
    Array<int64_t> ints_;
    std::map<size_t, nb::object> carries_;  // what a sum past 64 bits has beyond its entry in `ints_`
    Array<double> floats_;
    std::vector<std::string> texts_;
    size_t text_bytes_ = 0;
};

const Bindings bindings("shuffle", [](nb::module_& shuffle) {
    nb::class_<Accumulators>(shuffle, "Accumulators")
        .def(nb::init<std::string_view>())
        .def("accepts", &Accumulators::accepts)
        .def("add", &Accumulators::add)
        .def("get", &Accumulators::get)
        .def("set", &Accumulators::set, nb::arg(), nb::arg().none())
        .def("finish", &Accumulators::finish)
        .def_prop_ro("nbytes", &Accumulators::bytes);
});

}  // namespace
}  // namespace thresher
