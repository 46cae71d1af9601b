#pragma once

#ifdef __CUDACC__
#define MDMINI_HD __host__ __device__ __forceinline__
#define MDMINI_HD_CALL __host__ __device__ __noinline__
#else
#define MDMINI_HD_CALL MDMINI_HD
#define MDMINI_HD [[gnu::always_inline]] inline
#endif

namespace mdmini {

template <class T>
struct Vec3 {
  T x, y, z;

  MDMINI_HD constexpr T& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  MDMINI_HD constexpr const T& operator[](int axis) const {
    return axis == 0 ? x : axis == 1 ? y : z;
  }
  template <class U>
  [[nodiscard]] MDMINI_HD constexpr Vec3<U> as() const {
    return {U(x), U(y), U(z)};
  }
  [[nodiscard]] MDMINI_HD constexpr T product() const { return x * y * z; }
};

template <class T>
MDMINI_HD constexpr Vec3<T> operator+(Vec3<T> a, Vec3<T> b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}
template <class T>
MDMINI_HD constexpr Vec3<T> operator-(Vec3<T> a, Vec3<T> b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}
template <class T>
MDMINI_HD constexpr Vec3<T> operator*(Vec3<T> a, T factor) {
  return {a.x * factor, a.y * factor, a.z * factor};
}
template <class T>
MDMINI_HD constexpr bool operator==(Vec3<T> a, Vec3<T> b) {
  return a.x == b.x && a.y == b.y && a.z == b.z;
}

constexpr double cube(double x) { return x * x * x; }

using Vec3d = Vec3<double>;
using Vec3i = Vec3<int>;

}  // namespace mdmini
