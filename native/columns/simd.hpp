// Sixty-four bytes compared at once, giving one bit per byte, lowest first. It uses only what every x86-64
// (SSE2) or 64-bit Arm (NEON) machine has, so one wheel runs on all of them.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#if defined(__SSE2__) && !defined(THRESHER_PORTABLE)
#include <emmintrin.h>
#define THRESHER_SSE2
#elif defined(__aarch64__) && !defined(THRESHER_PORTABLE)
#include <arm_neon.h>
#define THRESHER_NEON
#endif

namespace thresher {

static_assert(std::endian::native == std::endian::little);

template <class T>
inline T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
inline void store(void* to, T value) {
    std::memcpy(to, &value, sizeof value);
}

// The lowest `count` bits, or all of them from 64 up.
inline uint64_t low_bits(size_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

class Bytes64 {
public:
    explicit Bytes64(const char* from) { std::memcpy(lanes_, from, 64); }

    uint64_t equal(uint8_t byte) const {
        return bits([=](Lane lane) { return lane == byte; });
    }
    // Bytes from `low` to `high`, both included.
    uint64_t within(uint8_t low, uint8_t high) const {
        return bits([=](Lane lane) { return Lane(lane - low) <= uint8_t(high - low); });
    }
    uint64_t non_ascii() const {
        return bits([](Lane lane) { return lane >= uint8_t{0x80}; });
    }

private:
#if defined(THRESHER_SSE2) || defined(THRESHER_NEON)
    using Lane = uint8_t __attribute__((vector_size(16)));
#else
    using Lane = uint8_t;
#endif

    template <class Test>
    uint64_t bits(Test test) const {
#if defined(THRESHER_SSE2)
        auto lane = [&](int i) { return uint64_t(uint32_t(_mm_movemask_epi8(__m128i(test(lanes_[i]))))) << (16 * i); };
        return lane(0) | lane(1) | lane(2) | lane(3);
#elif defined(THRESHER_NEON)
        const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
        auto lane = [&](int i) { return vandq_u8(uint8x16_t(test(lanes_[i])), weights); };
        uint8x16_t sums = vpaddq_u8(vpaddq_u8(lane(0), lane(1)), vpaddq_u8(lane(2), lane(3)));
        return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#else
        uint64_t found = 0;
        for (int i = 0; i < 64; ++i) found |= uint64_t(test(lanes_[i])) << i;
        return found;
#endif
    }

    Lane lanes_[64 / sizeof(Lane)];
};

// Reads up to seven bytes past the end of `text`.
inline bool is_ascii(std::string_view text) {
    uint64_t seen = 0;
    size_t at = 0;
    for (; at + 8 <= text.size(); at += 8) seen |= load<uint64_t>(text.data() + at);
    seen |= load<uint64_t>(text.data() + at) & low_bits(8 * (text.size() - at));
    return !(seen & 0x8080808080808080);
}

}  // namespace thresher
