// Which partition each row goes to.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <utility>

#include "columns/boxing.hpp"
#include "columns/record.hpp"
#include "columns/simd.hpp"

namespace thresher {
namespace {

constexpr int64_t kTupleSeed = 0x345678;

int64_t mix_item(int64_t so_far, int64_t item) { return int64_t(uint64_t(so_far ^ item) * 1000003 & INT64_MAX); }

// CPython reserves -1 for errors.
int64_t valid_hash(int64_t hash) { return hash == -1 ? -2 : hash; }

int64_t hash_int(int64_t value) {
    constexpr int64_t kModulus = (int64_t{1} << 61) - 1;
    return valid_hash(value > -kModulus && value < kModulus ? value : value % kModulus);
}

int64_t hash_object(PyObject* key) {
    if (key == Py_None) return 0;
    // A NaN hashes by its address, which would place it differently in every attempt.
    if (PyFloat_Check(key) && std::isnan(PyFloat_AS_DOUBLE(key))) return 0;
    // So does a class, whose address differs between workers.
    if (PyType_Check(key)) return hash_object(checked(PyType_GetName(reinterpret_cast<PyTypeObject*>(key))).ptr());
    if (!PyTuple_Check(key)) {
        Py_hash_t hash = PyObject_Hash(key);
        if (hash == -1) throw nb::python_error();
        // As a float does, a NaN of Decimal or NumPy hashes by its address.
        if (PyLong_Check(key) || PyFloat_Check(key) || !PyNumber_Check(key)) return hash;
        return nb::bool_(checked(PyObject_RichCompare(key, key, Py_NE))) ? 0 : hash;
    }
    int64_t hash = kTupleSeed;
    for (PyObject* item : items_of(key)) hash = mix_item(hash, hash_object(item));
    return hash ^ PyTuple_GET_SIZE(key);
}

Array<int64_t> portable_hashes(const Column& keys) {
    Array<int64_t> hashes(keys.size);
    auto each = [&](auto hash) {
        for (size_t row = 0; row < keys.size; ++row) hashes[row] = hash(row);
    };
    auto boxed = [&](size_t row) { return hash_object(box(keys, row).ptr()); };
    if (keys.kind == Kind::Int) {
        each([&](size_t row) { return hash_int(keys.values<int64_t>()[row]); });
    } else if (keys.kind == Kind::Str || keys.kind == Kind::Bytes) {
        // An ASCII str hashes as its bytes do. Any other is hashed in CPython's own fixed-width form.
        auto hash_bytes = PyHash_GetFuncDef()->hash;
        bool as_bytes = keys.ascii || keys.kind == Kind::Bytes;
        each([&](size_t row) {
            Text text = keys.values<Text>()[row];
            if (text.empty() || !(as_bytes || is_ascii(text))) return boxed(row);
            return valid_hash(hash_bytes(text.data(), text.size()));
        });
    } else if (keys.kind == Kind::Tuple || (keys.kind == Kind::Record && keys.record->is_tuple())) {
        each([](size_t) { return kTupleSeed; });
        for (const Column& field : keys.children) {
            Array<int64_t> items = portable_hashes(field);
            each([&](size_t row) { return mix_item(hashes[row], items[row]); });
        }
        each([&](size_t row) { return hashes[row] ^ int64_t(keys.children.size()); });
    } else {
        each(boxed);
    }
    return hashes;
}

using Piece = std::tuple<size_t, size_t, size_t>;

std::pair<Column, std::vector<Piece>> partition_rows(const Column& places, int64_t partitions) {
    if (partitions < 1 || partitions > INT32_MAX) throw nb::value_error("bad number of partitions");
    auto wanted = expect(places, Kind::Int).values<int64_t>();
    Array<uint32_t> targets(wanted.size());
    if (std::has_single_bit(uint64_t(partitions))) {
        for (size_t i = 0; i < wanted.size(); ++i) targets[i] = uint32_t(wanted[i] & (partitions - 1));
    } else {
        for (size_t i = 0; i < wanted.size(); ++i) {
            int64_t rest = wanted[i] % partitions;
            targets[i] = uint32_t(rest + (partitions & rest >> 63));
        }
    }
    Array<size_t> next(partitions, 0);
    for (uint32_t target : targets) ++next[target];
    std::vector<Piece> pieces;
    for (size_t partition = 0, start = 0; partition < next.size(); ++partition) {
        size_t stop = start + std::exchange(next[partition], start);
        if (stop > start) pieces.emplace_back(partition, start, stop);
        start = stop;
    }
    Array<int64_t> rows(wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i) rows[next[targets[i]]++] = int64_t(i);
    return {make_column(Kind::Int, std::move(rows)), std::move(pieces)};
}

const Bindings bindings("shuffle", [](nb::module_& shuffle) {
    shuffle.def("portable_hashes", [](const Column& keys) { return make_column(Kind::Int, portable_hashes(keys)); });
    shuffle.def("partition_rows", partition_rows);
});

}  // namespace
}  // namespace thresher
