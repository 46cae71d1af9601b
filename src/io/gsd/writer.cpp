// GSD trajectories. The header claims only the index entries that are in use, so a frame's chunks
// and entries are invisible until one write of the header adds the frame, or drops several.
#include <algorithm>

#include "io/gsd/gsd.hpp"
#include "io/readers.hpp"
#include "io/writers.hpp"
#include "util/file.hpp"

namespace mdmini::io {
namespace {

using gsd::Type;

/// Every chunk. The index of a frame must be sorted by position in this list.
constexpr std::array<std::string_view, 10> kNames = {
    "configuration/step", "configuration/box", "particles/N",        "particles/types",
    "particles/typeid",   "particles/mass",    "particles/position", "particles/velocity",
    "particles/image",    gsd::kForceChunk};

/// Readers take every name under log/ for a logged quantity, so an unused one is not listed.
std::vector<std::string_view> get_chunk_names(const FrameFormat& format) {
  return {kNames.begin(), kNames.end() - (format.has_force ? 0 : 1)};
}

/// Schema 1.4 allows only float32. It has more readers than 2.0, which allows float64 too.
std::uint32_t get_schema_version(const FrameFormat& format) {
  return format.is_float64 ? gsd::make_version(2, 0) : gsd::make_version(1, 4);
}

class GsdWriter final : public TrajectoryWriter {
 public:
  explicit GsdWriter(const TrajectorySpec& spec)
      : file_(spec.file, OutputFile::Mode::New), format_(spec.format) {
    std::string names;
    for (const std::string_view name : get_chunk_names(format_)) names.append(name).push_back('\0');
    header_.magic = gsd::kMagic;
    header_.names_location = sizeof header_;
    header_.name_blocks = names.size() / gsd::kNameBlockBytes + 1;
    header_.schema_version = get_schema_version(format_);
    header_.layer_version = gsd::make_version(2, 0);
    header_.application = {"mdmini " MDMINI_VERSION};
    header_.schema = {"hoomd"};
    names.resize(header_.name_blocks * gsd::kNameBlockBytes);
    file_.write(header_.names_location, names);
    end_ = header_.names_location + names.size();
    add_composition(spec.composition);
  }

  /// Keeps the first `frames` of `old`.
  GsdWriter(const TrajectorySpec& spec, const gsd::File& old, std::size_t frames)
      : file_(spec.file, OutputFile::Mode::Existing),
        format_(spec.format),
        header_(old.get_header()),
        frame_count_(frames) {
    for (const gsd::Entry& entry : old.get_index()) {
      if (entry.frame >= frames) break;
      index_.push_back(entry);
      end_ = std::max(end_, entry.location + old.get_data(entry).size());
    }
    header_.schema_version = std::max(header_.schema_version, get_schema_version(format_));
    header_.index_entries = index_.size();
    end_ = std::max({end_, header_.index_location + view_bytes(index_).size(),
                     header_.names_location + header_.name_blocks * gsd::kNameBlockBytes});
    file_.write(0, view_bytes(header_));
    file_.resize(end_);
  }

  void append(const Frame& frame) override {
    if (has_failed_)
      throw MachineError(file_.path().string() + ": cannot write after a failed write");
    pack(frame, format_, packed_);
    has_failed_ = true;
    add_chunk("configuration/step", Type::U64, 1, 1, view_bytes(frame.step));
    const Vec3d side = packed_.box.length;
    add_chunk("configuration/box", get_real_type(), 6, 1,
              pack({side.x, side.y, side.z, 0, 0, 0}, format_));
    add_chunk("particles/position", get_real_type(), format_.particle_count, 3, packed_.position);
    if (format_.has_velocity)
      add_chunk("particles/velocity", get_real_type(), format_.particle_count, 3, packed_.velocity);
    add_chunk("particles/image", Type::I32, format_.particle_count, 3, view_bytes(packed_.image));
    if (format_.has_force)
      add_chunk(gsd::kForceChunk, get_real_type(), format_.particle_count, 3, packed_.force);
    commit();
    has_failed_ = false;
  }

  void sync() override { file_.sync(); }

 private:
  [[nodiscard]] Type get_real_type() const { return format_.is_float64 ? Type::F64 : Type::F32; }

  void add_chunk(std::string_view name, Type type, std::size_t rows, std::uint32_t columns,
                 std::string_view data) {
    const auto name_index = std::uint16_t(std::ranges::find(kNames, name) - kNames.begin());
    file_.write(end_, data);
    index_.push_back({frame_count_, rows, end_, columns, name_index, type, 0});
    end_ += data.size();
  }

  /// Stored in frame 0 only: readers fall back to it.
  void add_composition(const Composition& composition) {
    add_chunk("particles/N", Type::U32, 1, 1,
              view_bytes(static_cast<std::uint32_t>(composition.size())));
    std::size_t width = 0;
    for (const std::string& name : composition.type_names) width = std::max(width, name.size() + 1);
    std::string names;
    for (const std::string& name : composition.type_names) {
      names.append(name).append(width - name.size(), '\0');
    }
    add_chunk("particles/types", Type::I8, composition.type_names.size(), width, names);
    const std::vector<std::uint32_t> types(composition.type.begin(), composition.type.end());
    add_chunk("particles/typeid", Type::U32, types.size(), 1, view_bytes(types));
    add_chunk("particles/mass", get_real_type(), types.size(), 1,
              pack(get_particle_masses(composition), format_));
  }

  void commit() {
    std::size_t written = header_.index_entries;
    std::ranges::sort(index_.begin() + std::ptrdiff_t(written), index_.end(), {},
                      &gsd::Entry::name);
    if (index_.size() > capacity_) {
      capacity_ = 2 * index_.size();
      header_.index_location = (end_ + 7) / 8 * 8;  // aligned, because readers mmap it
      end_ = header_.index_location + capacity_ * sizeof(gsd::Entry);
      written = 0;
    }
    const std::size_t offset = written * sizeof(gsd::Entry);
    file_.write(header_.index_location + offset, view_bytes(index_).substr(offset));
    file_.resize(end_);
    header_.index_entries = index_.size();
    file_.write(0, view_bytes(header_));
    file_.publish();
    ++frame_count_;
  }

  OutputFile file_;
  FrameFormat format_;
  PackedFrame packed_;
  gsd::Header header_{};
  std::vector<gsd::Entry> index_;
  std::size_t capacity_ = 0;  ///< of the index block, in entries; 0 forces a relocation
  std::uint64_t end_ = 0;
  std::size_t frame_count_ = 0;
  bool has_failed_ = false;
};

}  // namespace

WriterPointer start_gsd(const TrajectorySpec& spec) { return std::make_unique<GsdWriter>(spec); }

WriterPointer continue_gsd(const TrajectorySpec& spec, const CountKeptFrames& count_kept_frames) {
  const MappedFile mapped(spec.file);
  const gsd::File old(mapped.bytes());
  const Snapshot first = read_gsd(mapped.bytes(), 0, {});
  const std::optional<gsd::Entry> position = old.find(0, "particles/position");
  require_continuable(first, position && position->type == Type::F64, spec);
  if (old.get_names() != get_chunk_names(spec.format) ||
      old.get_header().layer_version < gsd::make_version(2, 0)) {
    throw_cannot_continue("it is not as mdmini wrote it");
  }
  std::vector<std::int64_t> steps(old.get_frame_count());
  for (std::size_t frame = 0; frame < steps.size(); ++frame) steps[frame] = old.read_step(frame);
  const std::size_t frames = count_kept_frames(steps);
  return frames == 0 ? nullptr : std::make_unique<GsdWriter>(spec, old, frames);
}

}  // namespace mdmini::io
