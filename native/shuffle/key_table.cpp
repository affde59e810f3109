// Numbers keys 0, 1, 2... in the order first seen.
//
// The table is flat, with linear probing. A short key lies in its slot, so a lookup costs one cache miss, and
// slots are prefetched a stride of rows before they are probed.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <array>
#include <variant>

#include "columns/simd.hpp"
#include "module.hpp"
#include "shuffle/key_bytes.hpp"

namespace thresher {
namespace {

uint64_t fold_multiply(uint64_t a, uint64_t b) {
    __uint128_t product = __uint128_t(a ^ 0x2d358dccaa6c78a5) * (b ^ 0x8bb84b93962eacc9);
    return uint64_t(product) ^ uint64_t(product >> 64);
}

uint64_t hash_long(Text text) {
    uint64_t hash = text.size();
    const char* last = text.data() + text.size() - 8;
    for (const char* at = text.data(); at < last; at += 8) hash = fold_multiply(load<uint64_t>(at), hash) + hash;
    return fold_multiply(load<uint64_t>(last), hash);
}

// A slot is `Words` words. Its last four bytes are the key's id plus one, or zero if the slot is free. The byte
// before is the key's length, and the rest is the key, padded with zeros. For a longer key the length is `kLong`,
// the first word is its hash, and its bytes are kept aside.
template <size_t Words>
class Table {
public:
    static constexpr size_t kInline = 8 * Words - 5;

    size_t size() const { return size_; }
    size_t bytes() const { return slots_.size() * sizeof(Slot) + long_bytes_.size() + long_starts_.size() * 8; }

    // Writes each key's id, and lists the rows whose keys are new.
    template <class Key>
    void number(std::span<const Key> keys, int64_t* ids, Array<int64_t>& fresh) {
        for (size_t start = 0; start < keys.size(); start += kStride) {
            size_t count = std::min(kStride, keys.size() - start);
            if (2 * (size_ + count) > slots_.size()) grow();
            Slot* const slots = slots_.data();
            const size_t mask = slots_.size() - 1;
            Slot wanted[kStride];
            size_t homes[kStride];
            for (size_t i = 0; i < count; ++i) {
                wanted[i] = pack(keys[start + i]);
                homes[i] = hash(wanted[i]) & mask;
                __builtin_prefetch(slots + homes[i]);
            }
            for (size_t i = 0; i < count; ++i) {
                size_t row = start + i, at = homes[i];
                while (id_plus_one(slots[at]) && !holds(slots[at], wanted[i], keys[row])) at = (at + 1) & mask;
                if (!id_plus_one(slots[at])) {
                    insert(slots[at], wanted[i], keys[row]);
                    fresh.push_back(int64_t(row));
                }
                ids[row] = id_plus_one(slots[at]) - 1;
            }
        }
    }

private:
    using Slot = std::array<uint64_t, Words>;
    static constexpr size_t kStride = 128;
    static constexpr uint64_t kLong = 255;

    // For each length, the bytes of a slot that such a key fills.
    static constexpr auto kMasks = [] {
        std::array<Slot, kInline + 1> masks{};
        for (size_t length = 0; length <= kInline; ++length) {
            for (size_t i = 0; i < length; ++i) masks[length][i / 8] |= uint64_t{0xff} << i % 8 * 8;
        }
        return masks;
    }();

    static uint32_t id_plus_one(const Slot& slot) { return uint32_t(slot.back() >> 32); }

    static Slot pack(int64_t key) { return {uint64_t(key)}; }

    static Slot pack(Text key) {
        Slot slot{};
        if (key.size() > kInline) [[unlikely]] {
            slot[0] = hash_long(key);
            slot.back() = kLong << 24;
            return slot;
        }
        for (size_t i = 0; i < Words; ++i) slot[i] = load<uint64_t>(key.data() + 8 * i) & kMasks[key.size()][i];
        slot.back() |= key.size() << 24;
        return slot;
    }

    static uint64_t hash(const Slot& slot) {
        uint64_t hash = fold_multiply(slot[0], uint32_t(slot.back()));
        if constexpr (Words == 4) hash += fold_multiply(slot[2], slot[1]);
        return hash * 0x9e3779b97f4a7c15 >> 30;
    }

    template <class Key>
    bool holds(const Slot& slot, const Slot& wanted, Key key) const {
        uint64_t difference = uint32_t(slot.back() ^ wanted.back());
        for (size_t i = 0; i + 1 < Words; ++i) difference |= slot[i] ^ wanted[i];
        if constexpr (std::is_same_v<Key, Text>) {
            if (key.size() > kInline && !difference) [[unlikely]] {
                const char* stored = long_bytes_.data() + long_starts_[id_plus_one(slot) - 1];
                return key == Text(stored + 8, load<uint64_t>(stored));
            }
        }
        return !difference;
    }

    template <class Key>
    void insert(Slot& slot, const Slot& wanted, Key key) {
        slot = wanted;
        slot.back() |= uint64_t(++size_) << 32;
        if constexpr (std::is_same_v<Key, Text>) {
            if (key.size() > kInline) {
                long_starts_.resize(size_);
                long_starts_[size_ - 1] = long_bytes_.size();
                char* stored = long_bytes_.extend(8 + key.size());
                store<uint64_t>(stored, key.size());
                copy_text(stored + 8, key);
            }
        }
    }

    [[gnu::noinline]] void grow() {
        if (size_ >> 31) throw std::length_error("more than 2 billion keys in one table");
        // Small tables grow faster: rehashing costs more than the memory is worth.
        size_t capacity = std::max(4 * kStride, slots_.size() * (slots_.size() * sizeof(Slot) < (2 << 20) ? 4 : 2));
        Array<Slot> larger(capacity);
        std::memset(larger.data(), 0, capacity * sizeof(Slot));
        // Moving the used slots to the front first takes an unpredictable branch out of the loop.
        size_t used = 0;
        for (Slot slot : slots_) {
            slots_[used] = slot;
            used += id_plus_one(slot) != 0;
        }
        for (const Slot& slot : std::span(slots_.data(), used)) {
            size_t at = hash(slot) & (capacity - 1);
            while (id_plus_one(larger[at])) at = (at + 1) & (capacity - 1);
            larger[at] = slot;
        }
        slots_ = std::move(larger);
    }

    Array<Slot> slots_;
    size_t size_ = 0;
    Array<char> long_bytes_;     // each long key's length, then its bytes
    Array<size_t> long_starts_;  // by id; set for long keys only
};

// Small ints, such as the numbers of pages or users, index an array directly, which is far smaller than a table.
class DenseTable {
public:
    size_t bytes() const { return slots_.size() * sizeof(uint32_t); }

    // Makes room for these keys, unless that would take more than `limit` bytes or leave the array too empty.
    bool reach(Rows keys, size_t limit) {
        uint64_t bits = 0;
        for (uint64_t key : keys) bits |= key;
        if (bits < slots_.size()) return true;
        if (bits >> 30) return false;
        size_t before = slots_.size(), slots = std::bit_ceil(bits + 1), keys_at_most = size_ + keys.size();
        if (slots > std::max(16 * keys_at_most, std::min<size_t>(1024 * keys_at_most, 1 << 20))) return false;
        if (slots * sizeof(uint32_t) > limit) return false;
        slots_.resize(slots);
        std::fill(slots_.begin() + before, slots_.end(), 0);
        return true;
    }

    // Whether a key is new is a coin toss, so this has no branch on it.
    void number(Rows keys, int64_t* ids, Array<int64_t>& fresh) {
        uint32_t* const slots = slots_.data();
        int64_t* const rows = fresh.data();
        uint32_t size = size_;
        for (size_t row = 0; row < keys.size(); ++row) {
            __builtin_prefetch(slots + keys[std::min(row + 16, keys.size() - 1)]);
            uint32_t held = slots[keys[row]], is_new = !held;
            rows[size - size_] = int64_t(row);
            size += is_new;
            ids[row] = (slots[keys[row]] = held | (size & -is_new)) - 1;
        }
        fresh.resize(size - size_);
        size_ = size;
    }

    Table<2> hashed() const {
        Array<int64_t> keys(size_), ids(size_), fresh;
        for (size_t key = 0; key < slots_.size(); ++key) {
            if (slots_[key]) keys[slots_[key] - 1] = int64_t(key);
        }
        Table<2> table;
        table.number(Rows(keys), ids.data(), fresh);
        return table;
    }

private:
    Array<uint32_t> slots_;  // each key's id plus one, or zero
    uint32_t size_ = 0;
};

class KeyTable {
public:
    explicit KeyTable(size_t dense_limit) : dense_limit_(dense_limit) {}
    KeyTable(const KeyTable&) = delete;

    std::optional<std::pair<Column, Column>> number(const Column& keys) {
        if (shape_ && !same_shape(*shape_, keys)) return std::nullopt;
        std::optional<Column> comparable = comparable_keys(keys);
        if (!comparable) return std::nullopt;
        if (!shape_) start(keys, *comparable);
        Array<int64_t> ids(keys.size), fresh;
        fresh.reserve(keys.size);
        Rows ints = comparable->values<const int64_t>();
        if (auto* dense = std::get_if<DenseTable>(&table_); dense && !dense->reach(ints, dense_limit_)) {
            table_ = dense->hashed();
        }
        std::visit(
            [&](auto& table) {
                if constexpr (!std::is_same_v<decltype(table), DenseTable&>) {
                    if (comparable->has_text()) return table.number(comparable->values<const Text>(), ids.data(), fresh);
                }
                table.number(ints, ids.data(), fresh);
            },
            table_);
        return std::pair(make_column(Kind::Int, std::move(ids)), make_column(Kind::Int, std::move(fresh)));
    }

    size_t bytes() const {
        return std::visit([](auto& table) { return table.bytes(); }, table_);
    }

private:
    // Wider slots pay when more than a fifth of the keys need them.
    void start(const Column& keys, const Column& comparable) {
        shape_ = placeholders(keys, 0);
        if (!comparable.has_text()) return void(table_.emplace<DenseTable>());
        auto needs_wide = [](Text key) { return key.size() > Table<2>::kInline && key.size() <= Table<4>::kInline; };
        if (5 * size_t(std::ranges::count_if(comparable.values<Text>(), needs_wide)) > keys.size) table_.emplace<1>();
    }

    size_t dense_limit_;
    std::optional<Column> shape_;
    std::variant<Table<2>, Table<4>, DenseTable> table_;
};

const Bindings bindings("shuffle", [](nb::module_& shuffle) {
    nb::class_<KeyTable>(shuffle, "KeyTable")
        .def(nb::init<size_t>())
        .def("number", &KeyTable::number)
        .def_prop_ro("nbytes", &KeyTable::bytes);
});

}  // namespace
}  // namespace thresher
