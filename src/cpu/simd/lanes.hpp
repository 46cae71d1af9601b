// A Highway vector that the formulas of src/physics take as a number. Each lane gets the bits that
// the scalar code gives.
//
// A local struct of several Lanes is not declared const: GCC 12 would keep it in memory.
#pragma once

#include <hwy/highway.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "physics/math/strict.hpp"

// See target.hpp. Plain x86-64 needs no flattening, which would triple its compile time.
#if HWY_ARCH_X86 && !defined(__AVX2__)
#define MDMINI_FLATTEN
#else
#define MDMINI_FLATTEN gnu::flatten
#endif

namespace mdmini::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The lanes of T in a whole vector.
template <class T>
constexpr int kLanes = hn::MaxLanes(hn::CappedTag<T, 16>());

template <class T, int N>
struct Lanes {
  using Tag = hn::CappedTag<T, N>;
  struct Mask {
    hn::Mask<Tag> raw;

    /// From the mask of another type of the same size.
    template <class Other>
    static Mask from(Other other) {
      return {hn::RebindMask(Tag(), other.raw)};
    }
    friend Mask operator&(Mask a, Mask b) { return {hn::And(a.raw, b.raw)}; }
    [[nodiscard]] bool any() const { return !hn::AllFalse(Tag(), raw); }
  };

  hn::Vec<Tag> raw;

  Lanes() = default;
  Lanes(hn::Vec<Tag> vector) : raw(vector) {}
  Lanes(Arithmetic auto each) : raw(hn::Set(Tag(), T(each))) {}

  static Lanes load(const T* from) { return hn::LoadU(Tag(), from); }
  void store(T* to) const { hn::StoreU(raw, Tag(), to); }

  /// Lane k is value(k).
  static Lanes of(const auto& value) {
    T values[N];
    for (int lane = 0; lane < N; ++lane) values[lane] = value(lane);
    return load(values);
  }

  [[nodiscard]] std::array<T, N> values() const {
    std::array<T, N> result;
    store(result.data());
    return result;
  }

  /// The same bits, as another type of that size.
  template <class U>
  [[nodiscard]] Lanes<U, N> bits_as() const {
    return hn::BitCast(typename Lanes<U, N>::Tag(), raw);
  }

  friend Lanes operator+(Lanes a, Lanes b) { return hn::Add(a.raw, b.raw); }
  friend Lanes operator-(Lanes a, Lanes b) { return hn::Sub(a.raw, b.raw); }
  friend Lanes operator*(Lanes a, Lanes b) { return hn::Mul(a.raw, b.raw); }
  friend Lanes operator/(Lanes a, Lanes b) { return hn::Div(a.raw, b.raw); }
  friend Mask operator<(Lanes a, Lanes b) { return {hn::Lt(a.raw, b.raw)}; }
  friend Mask operator!=(Lanes a, Lanes b) { return {hn::Ne(a.raw, b.raw)}; }
  friend Lanes sqrt_rn(Lanes a) { return hn::Sqrt(a.raw); }
  friend Lanes magnitude(Lanes a) { return hn::Abs(a.raw); }
  friend Lanes minimum(Lanes a, Lanes b) { return hn::Min(a.raw, b.raw); }
  friend Lanes choose(Mask mask, Lanes yes, Lanes no) {
    return hn::IfThenElse(mask.raw, yes.raw, no.raw);
  }
  friend Lanes replace_if(Mask mask, Lanes value, const auto& other) {
    return mask.any() ? choose(mask, other(), value) : value;
  }
  friend Lanes or_zero(Mask mask, Lanes yes) { return hn::IfThenElseZero(mask.raw, yes.raw); }

  /// Where the processor has no fused multiply-add, Highway's rounds twice.
  friend Lanes mul_add(Lanes a, Lanes b, Lanes c) {
#if HWY_NATIVE_FMA
    return hn::MulAdd(a.raw, b.raw, c.raw);
#else
    return of([&](int k) { return std::fma(a.values()[k], b.values()[k], c.values()[k]); });
#endif
  }
};

/// To float or double, from a signed integer or from a type that is no wider.
template <class To, class From, int N>
Lanes<To, N> to_real(Lanes<From, N> x) {
  const typename Lanes<To, N>::Tag tag;
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (sizeof(To) == sizeof(From)) {
    return hn::ConvertTo(tag, x.raw);
  } else {
    return hn::PromoteTo(tag, x.raw);
  }
}

/// The mask of the lanes below `count`, which may be negative.
template <class T, int N>
typename Lanes<T, N>::Mask get_first_lanes(std::int32_t count) {
  return Lanes<T, N>::Mask::from(Lanes<std::int32_t, N>::of([](int lane) { return lane; }) < count);
}

constexpr int kWordLanes = kLanes<std::uint32_t>;
using WordLanes = Lanes<std::uint32_t, kWordLanes>;
using FloatLanes = Lanes<float, kWordLanes>;

inline WordLanes make_indices(std::uint32_t first) {
  return first + WordLanes::of([](int lane) { return lane; });
}

/// Minimum-image offsets from `origin`, of the 32-bit fractions of the box at `from`.
inline FloatLanes load_offsets(const std::uint32_t* from, WordLanes origin,
                               FloatLanes length_per_count) {
  return to_real<float>((WordLanes::load(from) - origin).bits_as<std::int32_t>()) *
         length_per_count;
}

/// round_to<int> of each lane. Highway's NearestInt also saturates, in three more instructions.
template <int N>
Lanes<std::int32_t, N> round_to_int(Lanes<float, N> x) {
  using Result = Lanes<std::int32_t, N>;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return decltype(Result::raw){_mm512_cvtps_epi32(x.raw.raw)};
#elif HWY_TARGET == HWY_AVX2
  return decltype(Result::raw){_mm256_cvtps_epi32(x.raw.raw)};
#else
  return Result::of([&](int lane) { return round_to<int>(x.values()[lane]); });
#endif
}

/// For each mask of eight lanes, the lanes that it chooses.
inline constexpr auto kChosenLanes = [] {
  std::array<std::array<std::uint8_t, 8>, 256> table{};
  for (int mask = 0; mask < 256; ++mask) {
    for (int lane = 0, used = 0; lane < 8; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][used++] = lane;
    }
  }
  return table;
}();

/// Compress-store: writes the selected lanes contiguously, and returns their count. Overwrites N
/// words.
template <int N>
std::size_t append(typename Lanes<std::uint32_t, N>::Mask chosen, Lanes<std::uint32_t, N> x,
                   std::uint32_t* to) {
  const typename Lanes<std::uint32_t, N>::Tag tag;
#if HWY_TARGET == HWY_AVX2
  // Here the Compress of Highway 1.0 copies its table to the stack at each call.
  std::uint8_t bits[8];
  hn::StoreMaskBits(tag, chosen.raw, bits);
  const auto lanes = hn::LoadU(hn::CappedTag<std::uint8_t, 8>(), kChosenLanes[bits[0]].data());
  x = hn::TableLookupLanes(x.raw, hn::IndicesFromVec(tag, hn::PromoteTo(tag, lanes)));
#else
  x = hn::Compress(x.raw, chosen.raw);  // not CompressStore, which Zen 4 runs in microcode
#endif
  x.store(to);
  return hn::CountTrue(tag, chosen.raw);
}

#if HWY_TARGET != HWY_SCALAR
/// A vector whose 16-byte block b comes from address(first + b * stride).
template <class Tag>
hn::Vec<Tag> load_blocks(Tag tag, const auto& address, int first, int stride) {
  constexpr int kBlocks = hn::MaxLanes(Tag()) * sizeof(hn::TFromD<Tag>) / 16;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(tag, address(first));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, address, first + kBlocks / 2 * stride, stride),
                       load_blocks(half, address, first, stride));
  }
}

/// Adds block b of `vector` to the 16 bytes at address(first + b * stride). Addresses may repeat.
template <class Tag>
void add_blocks(Tag /*tag*/, hn::Vec<Tag> vector, const auto& address, int first, int stride) {
  constexpr int kBlocks = hn::MaxLanes(Tag()) * sizeof(hn::TFromD<Tag>) / 16;
  if constexpr (kBlocks == 1) {
    auto* to = address(first);
    hn::StoreU(hn::Add(vector, hn::LoadU(Tag(), to)), Tag(), to);
  } else {
    const hn::Half<Tag> half;
    add_blocks(half, hn::LowerHalf(half, vector), address, first, stride);
    add_blocks(half, hn::UpperHalf(half, vector), address, first + kBlocks / 2 * stride, stride);
  }
}

/// Transposes the square that each 16-byte block of `rows` forms.
template <class T, int N, std::size_t kRows>
std::array<Lanes<T, N>, kRows> transpose_blocks(std::array<Lanes<T, N>, kRows> rows) {
  const typename Lanes<T, N>::Tag tag;
  const hn::Repartition<std::uint64_t, decltype(tag)> pairs;
  const auto zip = [&](auto by, Lanes<T, N> a, Lanes<T, N> b, Lanes<T, N>* to) {
    const auto x = hn::BitCast(by, a.raw);
    const auto y = hn::BitCast(by, b.raw);
    to[0] = hn::BitCast(tag, hn::InterleaveLower(by, x, y));
    to[1] = hn::BitCast(tag, hn::InterleaveUpper(by, x, y));
  };
  std::array<Lanes<T, N>, kRows> columns;
  if constexpr (kRows == 2) {
    zip(tag, rows[0], rows[1], &columns[0]);
  } else {
    Lanes<T, N> low[2];
    Lanes<T, N> high[2];
    zip(tag, rows[0], rows[1], low);
    zip(tag, rows[2], rows[3], high);
    zip(pairs, low[0], high[0], &columns[0]);
    zip(pairs, low[1], high[1], &columns[2]);
  }
  return columns;
}
#endif

/// Adds each lane of `fields` to the four words at address(lane). Addresses may repeat.
inline void add_fields(std::array<WordLanes, 4> fields, const auto& address) {
#if HWY_TARGET == HWY_SCALAR
  for (int k = 0; k < 4; ++k) address(0)[k] += fields[k].values()[0];
#else
  fields = transpose_blocks(fields);
  for (int k = 0; k < 4; ++k) add_blocks(WordLanes::Tag(), fields[k].raw, address, k, 4);
#endif
}

/// Adds all lanes of `fields` to the four words at `to`.
inline void add_field_totals(std::array<WordLanes, 4> fields, std::uint32_t* to) {
  const auto address = [to](int /*lane*/) { return to; };
#if HWY_TARGET == HWY_SCALAR
  add_fields(fields, address);
#else
  auto [a, b, c, d] = transpose_blocks(fields);
  add_blocks(WordLanes::Tag(), ((a + b) + (c + d)).raw, address, 0, 0);
#endif
}

/// The 16 bytes at record(lane), as a vector for each field. Loads and a transpose are several
/// times faster than gather instructions.
template <class T, int N>
std::array<Lanes<T, N>, 16 / sizeof(T)> load_fields(const auto& record) {
  constexpr int kFields = 16 / sizeof(T);
  const auto address = [&](int lane) { return reinterpret_cast<const T*>(record(lane)); };
  std::array<Lanes<T, N>, kFields> fields;
  if constexpr (N < kFields) {
    for (int k = 0; k < kFields; ++k) {
      fields[k] = Lanes<T, N>::of([&](int lane) {
        T value;
        std::memcpy(&value, address(lane) + k, sizeof(T));
        return value;
      });
    }
  } else {
#if HWY_TARGET != HWY_SCALAR
    const typename Lanes<T, N>::Tag tag;
    for (int k = 0; k < kFields; ++k) fields[k] = load_blocks(tag, address, k, kFields);
    fields = transpose_blocks(fields);
#endif
  }
  return fields;
}

/// The first four fields at record(lane).
template <class T, int N>
std::array<Lanes<T, N>, 4> load_four(const auto& record) {
  if constexpr (sizeof(T) == 4) {
    return load_fields<T, N>(record);
  } else {
    auto [a, b] = load_fields<T, N>(record);
    auto [c, d] = load_fields<T, N>(
        [&](int lane) { return reinterpret_cast<const char*>(record(lane)) + 16; });
    return {a, b, c, d};
  }
}

}  // namespace mdmini::cpu::HWY_NAMESPACE
