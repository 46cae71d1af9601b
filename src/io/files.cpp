// Detects the format of a file, and dispatches to its reader or writer.
#include "io/files.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "io/gsd/gsd.hpp"
#include "io/h5md/hdf5.hpp"
#include "io/readers.hpp"
#include "io/text/text.hpp"
#include "io/writers.hpp"
#include "util/file.hpp"

namespace mdmini::io {
namespace {

namespace fs = std::filesystem;

/// Decompressed data may reach this multiple of the file size, or kMinGzipLimit if that is more.
constexpr std::size_t kMaxGzipExpansion = 200;
constexpr std::size_t kMinGzipLimit = 64 << 20;

std::string decompress_gzip(const fs::path& file, std::size_t file_size) {
  const std::size_t limit = std::max(kMinGzipLimit, kMaxGzipExpansion * file_size);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(file.c_str(), "rb"), gzclose);
  if (!stream) throw_format_error("cannot open the gzip stream");
  std::string bytes;
  std::vector<char> block(1 << 20);
  for (int count = 0; (count = gzread(stream.get(), block.data(), block.size())) > 0;) {
    if (bytes.size() + count > limit)
      throw_format_error("the gzip data expands beyond the limit of {} bytes; run gunzip", limit);
    bytes.append(block.data(), count);
  }
  int status = Z_OK;
  gzerror(stream.get(), &status);
  if (status != Z_OK) throw_format_error("the gzip data is truncated or corrupt");
  return bytes;
}

/// The suffix of `file` only selects the error message for content that matches no format.
Snapshot read_text(const fs::path& file, std::string_view bytes, std::int64_t frame,
                   const ReadOptions& options) {
  const std::string head = to_lower_case(bytes.substr(0, 1 << 16));
  LineReader lines(head);
  lines.advance();
  const bool is_text = !bytes.substr(0, kPageBytes).contains('\0');
  const bool has_data_header =
      head.contains("types") && (head.contains("xhi") || head.contains("avec"));
  // The title of a LAMMPS data file is free text, so it can be a number or start with "ITEM:".
  const bool has_count = lines.get_content().find_first_not_of("0123456789 \t") == head.npos;
  if (is_text && has_count &&
      (!has_data_header || head.contains("properties=") || head.contains("lattice=")))
    return read_xyz(bytes, frame, options);
  if (is_text && has_data_header) return read_lammps_data(bytes, frame, options);
  if (is_text && lines.get_line().starts_with("item:"))
    return read_lammps_dump(bytes, frame, options);

  const std::optional<FileFormat> format = find_format_by_suffix(file);
  if (format == FileFormat::Gsd) throw_format_error("truncated, or not a GSD file: no signature");
  if (format == FileFormat::H5md)
    throw_format_error("truncated, or not an HDF5 file: no signature");
  if (!is_text) {
    throw_format_error(
        "the file is binary or UTF-16; mdmini reads GSD, H5MD, and LAMMPS data, LAMMPS dumps or "
        "XYZ saved as UTF-8");
  }
  return (format == FileFormat::Xyz ? read_xyz : read_lammps_data)(bytes, frame, options);
}

Snapshot read_by_content(const fs::path& file, std::int64_t frame, const ReadOptions& options) {
  const MappedFile mapped(file);
  const bool is_gzip = mapped.bytes().starts_with("\x1f\x8b");
  const std::string decompressed = is_gzip ? decompress_gzip(file, mapped.bytes().size()) : "";
  const std::string_view bytes = is_gzip ? std::string_view(decompressed) : mapped.bytes();
  if (bytes.starts_with(view_bytes(gsd::kMagic))) return read_gsd(bytes, frame, options);
  if (!h5::has_signature(bytes)) return read_text(file, bytes, frame, options);
  if (is_gzip) throw_format_error("HDF5 cannot read a file inside gzip; run gunzip");
  return bytes.starts_with(kCheckpointSignature) ? read_checkpoint_frame(file, frame)
                                                 : read_h5md(file, frame, options);
}

/// Whether float32 would lose more than four bits of a position to the offset of the box.
bool is_far_from_origin(const Box& box) {
  return std::abs(box.lo.x) > 16 * box.length.x || std::abs(box.lo.y) > 16 * box.length.y ||
         std::abs(box.lo.z) > 16 * box.length.z;
}

}  // namespace

bool has_placeholder_rows(const Snapshot& snapshot) {
  return std::ranges::any_of(
      snapshot.notes, [](const std::string& note) { return note.contains(kPlaceholderNote); });
}

Snapshot read_snapshot(const fs::path& file, std::int64_t frame, const ReadOptions& options) {
  return with_file_context<InputError>(file, [&] {
    Snapshot snapshot = read_by_content(file, frame, options);
    check_snapshot(snapshot);
    const Vec3d length = snapshot.composition.box.length;
    for (int axis = 0; options.box && axis < 3; ++axis) {
      if (std::abs((*options.box)[axis] / length[axis] - 1) <= 1e-6) continue;
      throw_format_error(
          "the file has its own box, {} long along {}, and system.box or --box gives {}",
          length[axis], "xyz"[axis], (*options.box)[axis]);
    }
    for (std::string& note : snapshot.notes) note.insert(0, file.string() + ": ");
    return snapshot;
  });
}

std::unique_ptr<TrajectoryWriter> open_trajectory(const fs::path& file,
                                                  const TrajectoryConfig& config,
                                                  const Composition& composition,
                                                  Precision precision,
                                                  const CountKeptFrames& count_kept_frames) {
  const bool gsd = config.format == TrajectoryFormat::Gsd;
  const TrajectorySpec spec{file,
                            composition,
                            {.box = composition.box,
                             .particle_count = composition.size(),
                             .has_velocity = config.velocity,
                             .has_force = config.force,
                             .is_float64 = precision == Precision::Double ||
                                           (!gsd && is_far_from_origin(composition.box)),
                             .is_centered = gsd}};

  std::error_code ignored;  // the writer then fails too, and reports the cause
  if (count_kept_frames && fs::exists(file, ignored)) {
    auto writer = with_file_context<InputError>(
        file, [&] { return (gsd ? continue_gsd : continue_h5md)(spec, count_kept_frames); });
    if (writer) return writer;
  }
  fs::remove(file, ignored);
  return with_file_context<MachineError>(file,
                                         [&] { return (gsd ? start_gsd : start_h5md)(spec); });
}

}  // namespace mdmini::io
