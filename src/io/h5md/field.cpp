// An external field on a grid, as numpy users write it: energy[i, j, k], with z varying fastest.
#include <cmath>

#include "io/files.hpp"
#include "io/h5md/hdf5.hpp"
#include "io/h5md/isolation.hpp"
#include "util/file.hpp"
#include "util/format_error.hpp"

namespace mdmini::io {
namespace {

constexpr std::int64_t kMaxNodes = std::int64_t{1} << 30;

h5::Handle open_energy(hid_t root) {
  if (h5::exists(root, "energy")) return h5::open(root, "energy");
  std::vector<h5::Handle> grids;
  for (const std::string& name : h5::list_children(root)) {
    h5::Handle object = h5::open(root, name);
    if (h5::is_dataset(object) && h5::get_shape(object).size() == 3)
      grids.push_back(std::move(object));
  }
  if (grids.size() != 1) {
    throw_format_error("no dataset is named 'energy', and the top level has {} 3D datasets",
                       grids.size());
  }
  return std::move(grids[0]);
}

FieldGrid read_grid(const h5::Slab& slab) {
  const h5::Shape& shape = slab.get_shape();
  const std::string name = h5::get_path(slab.get_dataset());
  if (shape.size() != 3)
    throw_format_error("{} has {} axes, not 3 (nx, ny, nz)", name, shape.size());
  const Vec3<std::size_t> size{shape[0], shape[1], shape[2]};
  if (size.as<double>().product() > kMaxNodes) {
    throw_format_error("{} has {} x {} x {} nodes, over the limit of {}", name, size.x, size.y,
                       size.z, kMaxNodes);
  }
  const std::vector<double> stored = slab.read<double>(shape);
  FieldGrid grid{size.as<int>(), std::vector<double>(stored.size())};
  for (std::size_t j = 0; j < size.y; ++j) {  // one plane at a time stays in the cache
    for (std::size_t k = 0; k < size.z; ++k) {
      for (std::size_t i = 0; i < size.x; ++i) {
        const double energy = stored[(i * size.y + j) * size.z + k];
        if (!std::isfinite(energy)) {
          throw_format_error("{}[{}, {}, {}] is {}; give walls a large finite energy", name, i, j,
                             k, energy);
        }
        grid.energy[(k * size.y + j) * size.x + i] = energy;
      }
    }
  }
  return grid;
}

}  // namespace

FieldGrid read_field(const std::filesystem::path& file) {
  return with_file_context<InputError>(file, [&] {
    if (!h5::has_signature(MappedFile(file).bytes())) throw_format_error("not an HDF5 file");
    FieldGrid grid;
    const auto read = [&] {
      const h5::Handle root = h5::open_file(file);
      h5::Handle energy = open_energy(root);
      if (!h5::is_dataset(energy)) throw_format_error("'energy' is not a dataset");
      grid = read_grid(h5::Slab(std::move(energy)));
    };
    read_in_child_process(file, read,
                          [&](Channel& channel) { channel.transfer(grid.size, grid.energy); });
    return grid;
  });
}

}  // namespace mdmini::io
