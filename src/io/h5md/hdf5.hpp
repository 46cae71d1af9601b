// RAII wrappers over the HDF5 C API. Failures throw FormatError.
#pragma once

#include <hdf5.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "physics/math/vec3.hpp"

namespace mdmini::io::h5 {

using Shape = std::vector<hsize_t>;

/// Stops HDF5 from printing its errors. The setting is per thread.
void disable_error_printing();

[[noreturn]] void throw_last_error();

auto check(auto status) {
  if (status < 0) throw_last_error();
  return status;
}

/// Owns one reference to an HDF5 identifier of any kind.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): for the C calls

 private:
  hid_t id_ = -1;
};

/// The HDF5 memory type of T: `kWidth` numbers of `get_type()`.
template <class T>
struct Element {
  static constexpr hsize_t kWidth = 1;
  static hid_t get_type() {
    if constexpr (std::is_same_v<T, double>) return H5T_NATIVE_DOUBLE;
    if constexpr (std::is_same_v<T, std::uint8_t>) return H5T_NATIVE_UINT8;
    if constexpr (std::is_same_v<T, int>) return H5T_NATIVE_INT;
    if constexpr (std::is_same_v<T, std::int64_t>) return H5T_NATIVE_INT64;
    if constexpr (std::is_same_v<T, std::uint64_t>) return H5T_NATIVE_UINT64;
  }
};
template <class T>
struct Element<Vec3<T>> : Element<T> {
  static constexpr hsize_t kWidth = 3;
};

// Reading

bool has_signature(std::string_view bytes);
/// Opens a file for reading, without a lock, so that a run may be writing it.
Handle open_file(const std::filesystem::path& file);
/// Whether `path`, which may have several components, names a link.
bool exists(hid_t parent, const std::string& path);
Handle open(hid_t parent, const std::string& path);
bool is_dataset(hid_t object);
std::string get_path(hid_t object);
std::vector<std::string> list_children(hid_t group);
Shape get_shape(hid_t dataset);

/// The fill value that the writer defined, if any.
std::optional<double> read_fill_value(hid_t dataset);

bool has_attribute(hid_t object, const char* name);
/// These are empty if there is no such attribute.
std::vector<std::string> read_text_attribute(hid_t object, const char* name);
std::vector<double> read_number_attribute(hid_t object, const char* name);

/// A hyperslab: a whole dataset, or one index of its first axis. `read` verifies that the file
/// stores the data before it allocates, so a corrupt shape cannot exhaust memory.
class Slab {
 public:
  explicit Slab(Handle dataset, std::optional<hsize_t> row = {});

  [[nodiscard]] hid_t get_dataset() const { return dataset_; }
  [[nodiscard]] const Shape& get_shape() const { return shape_; }

  /// Converts the numbers to T. The slab must have the shape `expected`, plus an axis of 3 for
  /// Vec3.
  template <class T>
  [[nodiscard]] std::vector<T> read(Shape expected) const {
    if (Element<T>::kWidth > 1) expected.push_back(Element<T>::kWidth);
    std::vector<T> values(get_checked_count(expected) / Element<T>::kWidth);
    read_into(Element<T>::get_type(), values.data());
    return values;
  }

 private:
  [[nodiscard]] std::size_t get_checked_count(const Shape& expected) const;
  void read_into(hid_t type, void* data) const;

  Handle dataset_;
  Shape shape_;
  Handle selection_;
};

// Writing

/// Creation properties without timestamps, so that equal runs write equal files.
Handle make_untimed_properties(hid_t property_class);
/// An empty shape is a scalar.
Handle make_space(const Shape& shape);
/// The space of `dataset`, with one index of the first axis selected.
Handle select_row(hid_t dataset, hsize_t row);
Handle make_group(hid_t parent, const char* name);
void write_dataset(hid_t parent, const char* name, hid_t type, const Shape& shape,
                   const void* data);
void write_attribute(hid_t object, const char* name, hid_t type, const Shape& shape,
                     const void* data);
/// `count` copies of a fixed-length string, as H5MD requires for its metadata. One is a scalar.
void write_fixed_texts(hid_t object, const char* name, const std::string& text, hsize_t count = 1);
/// Text is variable-length UTF-8, which h5py reads as `str`. The default shape is scalar.
void write_texts(hid_t object, const char* name, const std::vector<std::string>& texts,
                 const Shape& shape = {});

template <class T>
void write_dataset(hid_t parent, const char* name, const std::vector<T>& values) {
  Shape shape{values.size()};
  if (Element<T>::kWidth > 1) shape.push_back(Element<T>::kWidth);
  write_dataset(parent, name, Element<T>::get_type(), shape, values.data());
}

}  // namespace mdmini::io::h5
