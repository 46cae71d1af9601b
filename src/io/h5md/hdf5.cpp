#include "io/h5md/hdf5.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "io/h5md/isolation.hpp"
#include "util/format_error.hpp"

namespace mdmini::io::h5 {
namespace {

/// A compressed dataset may expand to this many times the file's size (deflate stops at 1,032),
/// or to kSmallBytes if that is more.
constexpr double kMaxExpansion = 2000;
constexpr double kSmallBytes = 64 << 20;
constexpr hssize_t kMaxAttributeValues = 65536;

Shape get_extent(hid_t space) {
  Shape shape(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  return shape;
}

/// A double, because a damaged shape can overflow any integer.
double count_elements(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<>());
}

std::size_t count_values(hid_t attribute) {
  const hssize_t count = check(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))));
  if (count > kMaxAttributeValues) throw_format_error("an attribute claims {} values", count);
  return count;
}

Handle make_string_type(H5T_cset_t characters) {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, characters));
  return type;
}

/// Whether all storage is allocated. HDF5 returns the fill value for unallocated chunks.
bool is_written(hid_t dataset, hid_t properties) {
  Shape shape = get_shape(dataset);
  if (H5Pget_layout(properties) != H5D_CHUNKED) return H5Dget_storage_size(dataset) > 0;
  Shape chunk(shape.size());
  check(H5Pget_chunk(properties, static_cast<int>(chunk.size()), chunk.data()));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = (shape[axis] - 1) / std::max<hsize_t>(chunk[axis], 1) + 1;
  }
  hsize_t stored = 0;
  check(H5Dget_num_chunks(dataset, Handle(H5Dget_space(dataset)), &stored));
  return static_cast<double>(stored) >= count_elements(shape);
}

}  // namespace

void disable_error_printing() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

void throw_last_error() {
  // The stack's innermost entry has the cause, unless it is about the search for a filter's plugin.
  std::string cause;
  const auto visit = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    if (error->desc && error->maj_num != H5E_PLUGIN) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, visit, &cause);
  throw_format_error("HDF5 reports: {}", cause);
}

bool has_signature(std::string_view bytes) {
  // It follows the user block, whose size is 0 or a power of two from 512.
  for (std::size_t offset = 0; offset < bytes.size();
       offset = std::max<std::size_t>(512, 2 * offset)) {
    if (bytes.substr(offset, 8) == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

Handle open_file(const std::filesystem::path& file) {
  disable_error_printing();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  check(H5Pset_file_locking(access, false, true));
#endif
  return Handle(H5Fopen(file.c_str(), H5F_ACC_RDONLY, access));
}

bool exists(hid_t parent, const std::string& path) {
  const std::size_t slash = path.rfind('/');
  if (slash != std::string::npos && !exists(parent, path.substr(0, slash))) return false;
  return check(H5Lexists(parent, path.c_str(), H5P_DEFAULT)) > 0;
}

Handle open(hid_t parent, const std::string& path) {
  if (!exists(parent, path)) throw_format_error("{} has no {}", get_path(parent), quote(path));
  return Handle(H5Oopen(parent, path.c_str(), H5P_DEFAULT));
}

bool is_dataset(hid_t object) { return H5Iget_type(object) == H5I_DATASET; }

std::string get_path(hid_t object) {
  std::string path(check(H5Iget_name(object, nullptr, 0)), '\0');
  check(H5Iget_name(object, path.data(), path.size() + 1));
  return quote(path);
}

std::vector<std::string> list_children(hid_t group) {
  std::vector<std::string> names;
  const auto visit = [](hid_t /*group*/, const char* name, const H5L_info_t* /*link*/,
                        void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, visit, &names));
  return names;
}

Shape get_shape(hid_t dataset) { return get_extent(Handle(H5Dget_space(dataset))); }

std::optional<double> read_fill_value(hid_t dataset) {
  const Handle properties(H5Dget_create_plist(dataset));
  H5D_fill_value_t status{};
  check(H5Pfill_value_defined(properties, &status));
  if (status != H5D_FILL_VALUE_USER_DEFINED) return std::nullopt;
  double value = 0;
  check(H5Pget_fill_value(properties, H5T_NATIVE_DOUBLE, &value));
  return value;
}

bool has_attribute(hid_t object, const char* name) { return check(H5Aexists(object, name)) > 0; }

std::vector<std::string> read_text_attribute(hid_t object, const char* name) {
  if (!has_attribute(object, name)) return {};
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING) throw_format_error("attribute {} is not a string", name);
  std::vector<std::string> texts(count_values(attribute));
  if (texts.empty()) return texts;
  if (check(H5Tis_variable_str(type)) > 0) {
    std::vector<char*> pointers(texts.size());
    check(H5Aread(attribute, make_string_type(H5Tget_cset(type)),
                  static_cast<void*>(pointers.data())));
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (pointers[i] != nullptr) texts[i] = pointers[i];
      H5free_memory(pointers[i]);
    }
  } else {
    const std::size_t width = H5Tget_size(type);
    if (double(texts.size() * width) > kSmallBytes)
      throw_format_error("an attribute claims {} bytes a value", width);
    std::string padded(texts.size() * width, '\0');
    check(H5Aread(attribute, type, padded.data()));
    for (std::size_t i = 0; i < texts.size(); ++i) {
      texts[i] = padded.substr(i * width, width);
      texts[i].resize(std::min(texts[i].find('\0'), texts[i].find_last_not_of(' ') + 1));
    }
  }
  return texts;
}

std::vector<double> read_number_attribute(hid_t object, const char* name) {
  if (!has_attribute(object, name)) return {};
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  std::vector<double> values(count_values(attribute));
  if (!values.empty()) check(H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()));
  return values;
}

Slab::Slab(Handle dataset, std::optional<hsize_t> row)
    : dataset_(std::move(dataset)),
      shape_(h5::get_shape(dataset_)),
      selection_(H5Dget_space(dataset_)) {
  if (!row) return;
  if (shape_.empty() || *row >= shape_[0])
    throw_format_error("truncated: {} has no row {}", get_path(dataset_), *row);
  shape_.erase(shape_.begin());
  selection_ = select_row(dataset_, *row);
}

std::size_t Slab::get_checked_count(const Shape& expected) const {
  if (shape_ != expected) {
    throw_format_error("{} has the shape ({}) where ({}) is needed", get_path(dataset_),
                       fmt::join(shape_, ", "), fmt::join(expected, ", "));
  }
  const Handle type(H5Dget_type(dataset_));
  const H5T_class_t kind = H5Tget_class(type);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM)
    throw_format_error("{} does not hold real numbers", get_path(dataset_));
  hsize_t file_bytes = 0;
  check(H5Fget_filesize(Handle(H5Iget_file_id(dataset_)), &file_bytes));
  const Handle properties(H5Dget_create_plist(dataset_));
  auto max_bytes = static_cast<double>(file_bytes);
  if (check(H5Pget_nfilters(properties)) > 0)
    max_bytes = std::max(max_bytes * kMaxExpansion, kSmallBytes);
  const double count = count_elements(shape_);
  if (count == 0) throw_format_error("{} is empty", get_path(dataset_));
  if (count * static_cast<double>(H5Tget_size(type)) > max_bytes ||
      !is_written(dataset_, properties)) {
    throw_format_error("truncated or partly written: the file does not hold {} of shape ({})",
                       get_path(dataset_), fmt::join(h5::get_shape(dataset_), ", "));
  }
  extend_time_limit(count);
  return static_cast<std::size_t>(count);
}

void Slab::read_into(hid_t type, void* data) const {
  // HDF5 copies contiguous ranges, not single elements, only between dataspaces of equal rank.
  Shape in_memory = shape_;
  if (in_memory.size() < get_extent(selection_).size()) in_memory.insert(in_memory.begin(), 1);
  check(H5Dread(dataset_, type, make_space(in_memory), selection_, H5P_DEFAULT, data));
}

Handle make_untimed_properties(hid_t property_class) {
  disable_error_printing();
  Handle properties(H5Pcreate(property_class));
  check(H5Pset_obj_track_times(properties, false));
  return properties;
}

Handle make_space(const Shape& shape) {
  if (shape.empty()) return Handle(H5Screate(H5S_SCALAR));
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
}

Handle select_row(hid_t dataset, hsize_t row) {
  Handle space(H5Dget_space(dataset));
  Shape count = get_extent(space);
  Shape start(count.size());
  start[0] = row;
  count[0] = 1;
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  return space;
}

Handle make_group(hid_t parent, const char* name) {
  return Handle(H5Gcreate2(parent, name, H5P_DEFAULT, make_untimed_properties(H5P_GROUP_CREATE),
                           H5P_DEFAULT));
}

void write_dataset(hid_t parent, const char* name, hid_t type, const Shape& shape,
                   const void* data) {
  const Handle dataset(H5Dcreate2(parent, name, type, make_space(shape), H5P_DEFAULT,
                                  make_untimed_properties(H5P_DATASET_CREATE), H5P_DEFAULT));
  check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
}

void write_attribute(hid_t object, const char* name, hid_t type, const Shape& shape,
                     const void* data) {
  const Handle attribute(
      H5Acreate2(object, name, type, make_space(shape), H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute, type, data));
}

void write_fixed_texts(hid_t object, const char* name, const std::string& text, hsize_t count) {
  const Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, text.size() + 1));
  std::string bytes;
  for (hsize_t i = 0; i < count; ++i) bytes += text + '\0';
  write_attribute(object, name, type, count == 1 ? Shape{} : Shape{count}, bytes.data());
}

void write_texts(hid_t object, const char* name, const std::vector<std::string>& texts,
                 const Shape& shape) {
  if (texts.empty()) return;
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  write_attribute(object, name, make_string_type(H5T_CSET_UTF8), shape,
                  static_cast<void*>(pointers.data()));
}

}  // namespace mdmini::io::h5
