// H5MD 1.1 trajectories, laid out as MDAnalysis needs them.
#include <array>

#include "io/h5md/isolation.hpp"
#include "io/h5md/ordered_file.hpp"
#include "io/readers.hpp"
#include "io/writers.hpp"
#include "util/format_error.hpp"

namespace mdmini::io {
namespace {

using h5::check;
using h5::Handle;
using WriteFilter = h5::OrderedFile::WriteFilter;

constexpr const char* kParticles = "particles/trajectory";
/// MDAnalysis requires `unit` attributes, and applies no scaling to the ones used here.
constexpr const char* kLengthUnit = "Angstrom";
constexpr hsize_t kFramesPerSmallChunk = 256;
constexpr hsize_t kMaxParticlesPerChunk = 1 << 20;

/// A dataset with one row for each frame.
struct Series {
  std::string path;  ///< from kParticles
  hid_t type;
  h5::Shape row;
  const char* unit;
};

/// In the order of the arrays in `append`.
std::vector<Series> list_series(const FrameFormat& format) {
  const hid_t real = format.is_float64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
  const h5::Shape vectors{format.particle_count, 3};
  std::vector<Series> series = {{"position/step", H5T_NATIVE_INT64, {}, nullptr},
                                {"position/time", H5T_NATIVE_DOUBLE, {}, "ps"},
                                {"box/edges/value", H5T_NATIVE_DOUBLE, {3}, kLengthUnit},
                                {"position/value", real, vectors, kLengthUnit},
                                {"image/value", H5T_NATIVE_INT, vectors, nullptr}};
  if (format.has_velocity) series.push_back({"velocity/value", real, vectors, "Angstrom ps-1"});
  if (format.has_force) series.push_back({"force/value", real, vectors, "kJ mol-1 Angstrom-1"});
  return series;
}

h5::Shape get_shape(const Series& series, hsize_t frames) {
  h5::Shape shape = series.row;
  shape.insert(shape.begin(), frames);
  return shape;
}

Handle create_anonymous_dataset(hid_t file, const Series& series) {
  const bool per_particle = series.row.size() == 2;
  h5::Shape chunk = get_shape(series, per_particle ? 1 : kFramesPerSmallChunk);
  if (per_particle) {  // equal chunks, because a partial chunk occupies its full size on disk
    const hsize_t pieces = (chunk[1] - 1) / kMaxParticlesPerChunk + 1;
    chunk[1] = (chunk[1] - 1) / pieces + 1;
  }
  const auto rank = static_cast<int>(chunk.size());
  const Handle properties = h5::make_untimed_properties(H5P_DATASET_CREATE);
  check(H5Pset_chunk(properties, rank, chunk.data()));
  check(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER));
  const Handle space(
      H5Screate_simple(rank, get_shape(series, 0).data(), get_shape(series, H5S_UNLIMITED).data()));
  return Handle(H5Dcreate_anon(file, series.type, space, properties, H5P_DEFAULT));
}

void write_version(hid_t group, std::array<int, 2> version) {
  h5::write_attribute(group, "version", H5T_NATIVE_INT, {2}, version.data());
}

void write_metadata(hid_t file) {
  const Handle root = h5::make_group(file, "h5md");
  write_version(root, {1, 1});
  h5::write_fixed_texts(h5::make_group(root, "author"), "name", "unknown");
  const Handle creator = h5::make_group(root, "creator");
  h5::write_fixed_texts(creator, "name", "mdmini");
  h5::write_fixed_texts(creator, "version", MDMINI_VERSION);
  h5::make_group(root, "modules");
  const Handle module = h5::make_group(file, kH5mdModule);
  write_version(module, {kH5mdModuleVersion, 0});
  h5::write_texts(module, "units",
                  {"Numbers are in the config's units; unit attributes are nominal."});
}

void write_composition(hid_t particles, const Composition& composition) {
  const Handle box = h5::make_group(particles, "box");
  const int dimension = 3;
  h5::write_attribute(box, "dimension", H5T_NATIVE_INT, {}, &dimension);
  h5::write_fixed_texts(box, "boundary", "periodic", 3);
  h5::write_attribute(box, "origin", H5T_NATIVE_DOUBLE, {3}, &composition.box.lo);

  const Handle species(H5Tenum_create(H5T_NATIVE_UINT8));
  for (std::size_t index = 0; index < composition.type_names.size(); ++index) {
    const std::uint8_t value = index;
    check(H5Tenum_insert(species, composition.type_names[index].c_str(), &value));
  }
  h5::write_dataset(particles, "species", species, {composition.size()}, composition.type.data());
  h5::write_dataset(particles, "mass", get_particle_masses(composition));
}

void write_layout(hid_t file, const Composition& composition, const std::vector<Series>& series) {
  // Created first, so that their object headers share a page and one write extends all of them.
  std::vector<Handle> datasets;
  datasets.reserve(series.size());
  for (const Series& one : series) datasets.push_back(create_anonymous_dataset(file, one));

  write_metadata(file);
  h5::make_group(file, "particles");
  const Handle particles = h5::make_group(file, kParticles);
  write_composition(particles, composition);
  for (std::size_t i = 0; i < series.size(); ++i) {
    if (series[i].unit != nullptr) h5::write_texts(datasets[i], "unit", {series[i].unit});
    if (i < 2) continue;  // step and time, which every element shares
    const std::string element = series[i].path.substr(0, series[i].path.rfind('/'));
    const Handle group = h5::make_group(particles, element.c_str());
    check(H5Olink(datasets[0], group, "step", H5P_DEFAULT, H5P_DEFAULT));
    check(H5Olink(datasets[1], group, "time", H5P_DEFAULT, H5P_DEFAULT));
    check(H5Olink(datasets[i], group, "value", H5P_DEFAULT, H5P_DEFAULT));
  }
}

class H5mdWriter final : public TrajectoryWriter {
 public:
  /// Keeps the first `frame_count` frames of an existing file, or creates a file if that is 0.
  /// The caller holds hdf5_mutex.
  H5mdWriter(const TrajectorySpec& spec, hsize_t frame_count)
      : path_(spec.file),
        format_(spec.format),
        series_(list_series(format_)),
        file_(path_, frame_count == 0 ? OutputFile::Mode::New : OutputFile::Mode::Existing),
        frame_count_(frame_count) {
    if (frame_count == 0) {
      write_layout(file_.create(h5::make_untimed_properties(H5P_FILE_CREATE)), spec.composition,
                   series_);
      file_.commit();
    } else {
      open(WriteFilter::Shapes);
      resize(frame_count);
      commit();
    }
    // Reopening clears HDF5's free-space list, so each new block lies past the committed end.
    open(WriteFilter::Everything);
  }

  ~H5mdWriter() override {
    const std::lock_guard lock(hdf5_mutex);
    close();
  }

  void append(const Frame& frame) override {
    pack(frame, format_, packed_);
    std::vector<const void*> rows = {&frame.step, &frame.time, &packed_.box.length,
                                     packed_.position.data(), packed_.image.data()};
    if (format_.has_velocity) rows.push_back(packed_.velocity.data());
    if (format_.has_force) rows.push_back(packed_.force.data());
    with_file_context<MachineError>(path_, [&] {
      const std::lock_guard lock(hdf5_mutex);
      h5::disable_error_printing();
      if (frame_count_ == 0) overwrite_origin(packed_.box.lo);
      resize(frame_count_ + 1);
      for (std::size_t i = 0; i < series_.size(); ++i) {
        check(H5Dwrite(datasets_[i], series_[i].type, h5::make_space(get_shape(series_[i], 1)),
                       h5::select_row(datasets_[i], frame_count_), H5P_DEFAULT, rows[i]));
      }
      commit();
    });
    ++frame_count_;
    file_.get_disk_file().publish();
  }

  void sync() override { file_.get_disk_file().sync(); }

 private:
  void close() {
    datasets_.clear();
    root_ = Handle();
  }

  void open(WriteFilter keep) {
    close();
    root_ = file_.open(keep);
    const Handle particles = h5::open(root_, kParticles);
    for (const Series& series : series_) datasets_.push_back(h5::open(particles, series.path));
  }

  /// The first frame's box is scaled if the trajectory starts after a segment with a barostat.
  void overwrite_origin(const Vec3d& origin) {
    const Handle box = h5::open(h5::open(root_, kParticles), "box");
    check(H5Awrite(Handle(H5Aopen(box, "origin", H5P_DEFAULT)), H5T_NATIVE_DOUBLE, &origin));
  }

  void resize(hsize_t frames) {
    for (std::size_t i = 0; i < series_.size(); ++i) {
      check(H5Dset_extent(datasets_[i], get_shape(series_[i], frames).data()));
    }
  }

  void commit() {
    check(H5Fflush(root_, H5F_SCOPE_LOCAL));
    file_.commit();
  }

  std::filesystem::path path_;
  FrameFormat format_;
  PackedFrame packed_;
  std::vector<Series> series_;
  h5::OrderedFile file_;
  Handle root_;
  std::vector<Handle> datasets_;
  hsize_t frame_count_ = 0;
};

/// The step of each frame. Refuses a file that OrderedFile could not keep consistent.
std::vector<std::int64_t> read_continuable_steps(const TrajectorySpec& spec,
                                                 const Snapshot& first_frame) {
  const auto require = [](bool holds) {
    if (!holds) throw_cannot_continue("it is not as mdmini wrote it");
  };
  const Handle root = h5::open_file(spec.file);
  H5F_info2_t info{};
  check(H5Fget_info2(root, &info));
  require(h5::exists(root, kH5mdModule) && info.super.version == 0);
  const Handle particles = h5::open(root, kParticles);
  const Handle real(H5Dget_type(h5::open(particles, "position/value")));
  require_continuable(first_frame, H5Tget_size(real) == sizeof(double), spec);

  const h5::Slab all_steps(h5::open(particles, "position/step"));
  auto steps = all_steps.read<std::int64_t>(all_steps.get_shape());
  for (const Series& series : list_series(spec.format)) {
    const Handle dataset = h5::open(particles, series.path);
    const Handle properties(H5Dget_create_plist(dataset));
    require(H5Pget_layout(properties) == H5D_CHUNKED && H5Pget_nfilters(properties) == 0 &&
            h5::get_shape(dataset) == get_shape(series, steps.size()));
  }
  return steps;
}

}  // namespace

WriterPointer start_h5md(const TrajectorySpec& spec) {
  const std::lock_guard lock(hdf5_mutex);
  return std::make_unique<H5mdWriter>(spec, 0);
}

WriterPointer continue_h5md(const TrajectorySpec& spec, const CountKeptFrames& count_kept_frames) {
  const Snapshot first_frame = read_h5md(spec.file, 0, {});
  std::vector<std::int64_t> steps;
  const auto read_steps = [&] { steps = read_continuable_steps(spec, first_frame); };
  read_in_child_process(spec.file, read_steps, [&](Channel& channel) { channel.transfer(steps); });
  const hsize_t frame_count = count_kept_frames(steps);
  const std::lock_guard lock(hdf5_mutex);
  return frame_count == 0 ? nullptr : std::make_unique<H5mdWriter>(spec, frame_count);
}

}  // namespace mdmini::io
