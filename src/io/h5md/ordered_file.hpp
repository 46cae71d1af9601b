// A crash-consistent HDF5 file: a virtual file driver orders the writes.
//
// HDF5 updates its metadata in place and in arbitrary order, so a kill during a flush can corrupt
// the file. This driver writes raw data through, and buffers metadata until `commit` writes:
//
//   1. Newly allocated blocks. Nothing references them yet, so a full disk fails harmlessly here.
//   2. The superblock, which holds the end-of-file address.
//   3. Nodes of the chunk indexes (B-trees), parents first. When a node splits, its parent
//      references the new sibling before the node drops the entries that moved there.
//   4. Object headers, which hold the datasets' shapes and so make the new rows visible.
//
// No block of metadata straddles a page, so a kill cannot tear one, and the headers that share a
// page go out in one write. This holds for growing chunked, unfiltered datasets in HDF5's earliest
// format, whose superblock has no "open for writing" flag to leave behind.
#pragma once

#include <exception>
#include <map>
#include <string>

#include "io/h5md/hdf5.hpp"
#include "util/file.hpp"

namespace mdmini::io::h5 {

/// Must outlive the handles into it. What is not committed when they close is lost.
class OrderedFile {
 public:
  /// Shrinking a dataset frees its chunks, which no write order makes safe. `Shapes` discards all
  /// writes but object headers, so the chunks stay in the index and later rows overwrite them.
  enum class WriteFilter { Everything, Shapes };

  OrderedFile(const std::filesystem::path& file, OutputFile::Mode mode) : disk_(file, mode) {}

  Handle create(hid_t properties);
  Handle open(WriteFilter filter);
  /// Call after flushing or closing. Throws MachineError if this or any earlier write failed.
  /// Write errors are deferred to here, because HDF5 cannot close a file after one.
  void commit();

  OutputFile& get_disk_file() { return disk_; }

 private:
  struct Driver;
  struct Block {
    H5FD_mem_t kind;
    std::string bytes;
  };

  Handle make_access_properties(WriteFilter filter);
  void read(haddr_t address, std::size_t size, char* data) const;
  void write_structure();
  void write_headers();

  OutputFile disk_;
  WriteFilter filter_ = WriteFilter::Everything;
  std::map<haddr_t, Block> pending_blocks_;
  haddr_t end_ = 0;            ///< of the space that HDF5 has allocated
  haddr_t committed_end_ = 0;  ///< according to the superblock on disk
  std::exception_ptr failure_;
};

}  // namespace mdmini::io::h5
