#include "io/gsd/gsd.hpp"

#include <algorithm>
#include <cstring>
#include <variant>

#include "physics/math/vec3.hpp"
#include "util/format_error.hpp"

namespace mdmini::io::gsd {
namespace {

template <class T>
T load(std::string_view bytes, std::size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

/// A zero of the C++ type of a chunk, for dispatch with std::visit.
auto get_element(Type type) {
  using Element =
      std::variant<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t,
                   std::int16_t, std::int32_t, std::int64_t, float, double>;
  constexpr std::array<Element, 11> kElements{uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{},
                                              int8_t{},  int16_t{},  int32_t{},  int64_t{},
                                              float{},   double{},   uint8_t{}};
  const std::size_t code = static_cast<std::size_t>(type);
  if (code < 1 || code > kElements.size()) throw_format_error("corrupt chunk type {}", code);
  return kElements[code - 1];
}

}  // namespace

File::File(std::string_view bytes) : bytes_(bytes) {
  header_ = load<Header>(get_block(0, 1, sizeof(Header), "the header"), 0);
  if (header_.magic != kMagic) throw_format_error("not a GSD file");
  const std::uint32_t layer = header_.layer_version >> 16;
  if (layer < 1 || layer > 2) throw_format_error("GSD file layer version {} is not 1 or 2", layer);

  std::string_view list =
      get_block(header_.names_location, header_.name_blocks, kNameBlockBytes, "the list of names");
  while (!list.empty() && list.front() != '\0' && names_.size() <= UINT16_MAX) {
    names_.push_back(list.substr(0, list.find('\0')));
    const std::size_t used = layer == 1 ? kNameBlockBytes : names_.back().size() + 1;
    list.remove_prefix(std::min(used, list.size()));
  }

  const std::string_view entries =
      get_block(header_.index_location, header_.index_entries, sizeof(Entry), "the index");
  for (std::size_t i = 0; i < header_.index_entries; ++i) {
    const auto entry = load<Entry>(entries, i);
    if (entry.location == 0) break;
    if (entry.name >= names_.size() || entry.frame >= header_.index_entries ||
        entry.frame + 1 < get_frame_count()) {
      throw_format_error("damaged: entry {} of the index has no name or is out of order", i);
    }
    index_.push_back(entry);
  }
}

std::string_view File::get_block(std::uint64_t location, std::uint64_t count,
                                 std::uint64_t element_bytes, std::string_view what) const {
  if (location > bytes_.size() ||
      (element_bytes > 0 && count > (bytes_.size() - location) / element_bytes)) {
    throw_format_error("truncated: {} at byte {} runs past the end of the file at byte {}", what,
                       location, bytes_.size());
  }
  return bytes_.substr(location, count * element_bytes);
}

std::optional<Entry> File::find(std::size_t frame, std::string_view name) const {
  auto entry = std::ranges::lower_bound(index_, frame, {}, &Entry::frame);
  for (; entry != index_.end() && entry->frame == frame; ++entry) {
    if (names_[entry->name] == name) return *entry;
  }
  return std::nullopt;
}

std::string_view File::get_data(const Entry& entry) const {
  const std::size_t width =
      std::visit([](auto zero) { return sizeof zero; }, get_element(entry.type));
  return get_block(entry.location, entry.rows, entry.columns * width,
                   fmt::format("{} of frame {}", quote(names_[entry.name]), entry.frame));
}

template <class T>
std::vector<T> File::read_values(const Entry& entry, std::size_t rows) const {
  constexpr std::uint32_t kColumns = std::is_same_v<T, Vec3d> ? 3 : 1;
  const std::string_view bytes = get_data(entry);
  if (entry.rows != rows || entry.columns != kColumns) {
    throw_format_error("{} of frame {} is {} x {}, not {} x {}", quote(names_[entry.name]),
                       entry.frame, entry.rows, entry.columns, rows, kColumns);
  }
  std::vector<T> values(rows);
  const auto convert = [&]<class Stored>(Stored /*zero*/) {
    for (std::size_t row = 0; row < rows; ++row) {
      if constexpr (kColumns == 3) {
        values[row] = load<Vec3<Stored>>(bytes, row).template as<double>();
      } else {
        values[row] = static_cast<double>(load<Stored>(bytes, row));
      }
    }
  };
  std::visit(convert, get_element(entry.type));
  return values;
}
template std::vector<double> File::read_values(const Entry&, std::size_t) const;
template std::vector<Vec3d> File::read_values(const Entry&, std::size_t) const;

std::int64_t File::read_step(std::size_t frame) const {
  std::optional<Entry> entry = find(frame, "configuration/step");
  if (!entry) entry = find(0, "configuration/step");
  if (!entry) return 0;
  const double step = read_values<double>(*entry, 1)[0];
  if (!(step >= 0 && step < 0x1p63)) throw_format_error("frame {} has the step {}", frame, step);
  // Steps above 2^53 are not exact as doubles.
  return entry->type == Type::U64 ? load<std::int64_t>(get_data(*entry), 0)
                                  : static_cast<std::int64_t>(step);
}

}  // namespace mdmini::io::gsd
