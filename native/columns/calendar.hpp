// The proleptic Gregorian calendar, in days and microseconds since 1970.
#pragma once

#include <chrono>
#include <cstdint>

namespace thresher {

inline constexpr int64_t kMicrosPerSecond = 1'000'000, kSecondsPerDay = 86'400;
inline constexpr int64_t kMicrosPerDay = kSecondsPerDay * kMicrosPerSecond;
// The first day of the year 1 and the last of 9999, which are the ends of Python's range.
inline constexpr int64_t kFirstDay = -719'162, kLastDay = 2'932'896;

struct Civil {
    int year, month, day;
};

struct TimeOfDay {
    int hour, minute, second, microsecond;
};

constexpr int64_t floor_divide(int64_t a, int64_t positive) { return a / positive - (a % positive < 0); }
constexpr int64_t floor_modulo(int64_t a, int64_t positive) { return a % positive + (a % positive < 0 ? positive : 0); }

constexpr bool is_day(int64_t days) { return days >= kFirstDay && days <= kLastDay; }
constexpr bool is_moment(int64_t micros) { return is_day(floor_divide(micros, kMicrosPerDay)); }

constexpr bool is_civil(int64_t year, int64_t month, int64_t day) {
    if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31) return false;
    return (std::chrono::year(int(year)) / int(month) / int(day)).ok();
}

constexpr bool is_time(int64_t hour, int64_t minute, int64_t second, int64_t microsecond) {
    return uint64_t(hour) < 24 && uint64_t(minute) < 60 && uint64_t(second) < 60 && uint64_t(microsecond) < 1'000'000;
}

// Needs `is_civil`.
constexpr int64_t days_of(int year, int month, int day) {
    return std::chrono::sys_days(std::chrono::year(year) / month / day).time_since_epoch().count();
}

// Needs `is_day`.
constexpr Civil civil_of(int64_t days) {
    std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
    return {int(date.year()), int(unsigned(date.month())), int(unsigned(date.day()))};
}

constexpr int64_t micros_of(int64_t days, TimeOfDay time) {
    return days * kMicrosPerDay + ((time.hour * 60 + time.minute) * 60 + time.second) * kMicrosPerSecond +
           time.microsecond;
}

constexpr TimeOfDay time_of(int64_t micros) {
    int64_t within = floor_modulo(micros, kMicrosPerDay);
    int seconds = int(within / kMicrosPerSecond);
    return {seconds / 3600, seconds / 60 % 60, seconds % 60, int(within % kMicrosPerSecond)};
}

}  // namespace thresher
