// The GSD file layer: a header, a list of names, and an index of the chunks of each frame.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace mdmini::io::gsd {

static_assert(std::endian::native == std::endian::little, "these structs are the bytes on disk");

constexpr std::uint64_t kMagic = 0x65DF65DF65DF65DF;
constexpr std::size_t kNameBlockBytes = 64;
constexpr std::string_view kForceChunk = "log/particles/force";

constexpr std::uint32_t make_version(int major, int minor) { return major << 16 | minor; }

struct Header {
  std::uint64_t magic;
  std::uint64_t index_location;
  std::uint64_t index_entries;  ///< a location of 0 ends the index earlier
  std::uint64_t names_location;
  std::uint64_t name_blocks;
  std::uint32_t schema_version;
  std::uint32_t layer_version;
  std::array<char, 64> application;
  std::array<char, 64> schema;
  std::array<char, 80> reserved;
};
static_assert(sizeof(Header) == 256);

enum class Type : std::uint8_t { U8 = 1, U16, U32, U64, I8, I16, I32, I64, F32, F64, Character };

struct Entry {
  std::uint64_t frame;
  std::uint64_t rows;
  std::uint64_t location;
  std::uint32_t columns;
  std::uint16_t name;
  Type type;
  std::uint8_t flags;
};
static_assert(sizeof(Entry) == 32);

/// A bounds-checked view of a file's bytes, which must outlive it. Throws FormatError.
class File {
 public:
  explicit File(std::string_view bytes);

  [[nodiscard]] const Header& get_header() const { return header_; }
  [[nodiscard]] const std::vector<std::string_view>& get_names() const { return names_; }
  [[nodiscard]] const std::vector<Entry>& get_index() const { return index_; }
  [[nodiscard]] std::size_t get_frame_count() const {
    return index_.empty() ? 0 : index_.back().frame + 1;
  }

  [[nodiscard]] std::optional<Entry> find(std::size_t frame, std::string_view name) const;
  [[nodiscard]] std::string_view get_data(const Entry& entry) const;
  /// Converts a chunk that must have this shape. `T` is double or Vec3d.
  template <class T>
  [[nodiscard]] std::vector<T> read_values(const Entry& entry, std::size_t rows) const;
  [[nodiscard]] std::int64_t read_step(std::size_t frame) const;

 private:
  [[nodiscard]] std::string_view get_block(std::uint64_t location, std::uint64_t count,
                                           std::uint64_t element_bytes,
                                           std::string_view what) const;

  std::string_view bytes_;
  Header header_{};
  std::vector<std::string_view> names_;
  std::vector<Entry> index_;
};

}  // namespace mdmini::io::gsd
