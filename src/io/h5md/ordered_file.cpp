#include "io/h5md/ordered_file.hpp"

#include <algorithm>
#include <functional>
#include <limits>

namespace mdmini::io::h5 {

/// HDF5's virtual file driver: callbacks that forward to an OrderedFile.
struct OrderedFile::Driver : H5FD_t {
  OrderedFile* owner;

  static OrderedFile& get_owner(const H5FD_t* file) {
    return *static_cast<const Driver*>(file)->owner;
  }

  static H5FD_t* open(const char* /*name*/, unsigned /*flags*/, hid_t access, haddr_t /*limit*/) {
    return new (std::nothrow)
        Driver{{}, *static_cast<OrderedFile* const*>(H5Pget_driver_info(access))};
  }

  static herr_t close(H5FD_t* file) {
    delete static_cast<Driver*>(file);
    return 0;
  }

  static haddr_t allocate(H5FD_t* file, H5FD_mem_t kind, hid_t /*transfer*/, hsize_t size) {
    haddr_t& end = get_owner(file).end_;
    const haddr_t left_in_page = kPageBytes - end % kPageBytes;
    if (kind != H5FD_MEM_DRAW && size > left_in_page && size <= kPageBytes) end += left_in_page;
    return std::exchange(end, end + size);
  }

  static herr_t set_end(H5FD_t* file, H5FD_mem_t /*kind*/, haddr_t end) {
    get_owner(file).end_ = end;
    return 0;
  }

  static herr_t read(H5FD_t* file, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t address,
                     std::size_t size, void* data) {
    try {
      get_owner(file).read(address, size, static_cast<char*>(data));
      return 0;
    } catch (...) {
      get_owner(file).failure_ = std::current_exception();
      return -1;
    }
  }

  static herr_t write(H5FD_t* file, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t address,
                      std::size_t size, const void* data) {
    OrderedFile& self = get_owner(file);
    const std::string_view bytes(static_cast<const char*>(data), size);
    try {
      if (kind != H5FD_MEM_DRAW) {
        self.pending_blocks_[address] = {kind, std::string(bytes)};
      } else if (self.filter_ == WriteFilter::Everything && !self.failure_) {
        self.disk_.write(address, bytes);
      }
    } catch (...) {
      self.failure_ = std::current_exception();
    }
    return 0;
  }

  static hid_t register_driver() {
    H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION  // from HDF5 1.14
    driver.version = H5FD_CLASS_VERSION;
    driver.value = 511;  // 256 to 511 are for drivers that are not distributed as plugins
#endif
    driver.name = "mdmini_ordered";
    driver.maxaddr = std::numeric_limits<std::int64_t>::max();
    driver.fc_degree = H5F_CLOSE_WEAK;
    driver.fapl_size = sizeof(OrderedFile*);
    driver.open = open;
    driver.close = close;
    driver.alloc = allocate;
    driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return get_owner(file).end_; };
    driver.set_eoa = set_end;
    driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t {
      return get_owner(file).disk_.size();
    };
    driver.read = read;
    driver.write = write;
    return check(H5FDregister(&driver));
  }
};

Handle OrderedFile::make_access_properties(WriteFilter filter) {
  disable_error_printing();
  filter_ = filter;
  pending_blocks_.clear();
  end_ = 0;
  static const hid_t kDriver = Driver::register_driver();
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  const OrderedFile* self = this;
  check(H5Pset_driver(access, kDriver, static_cast<const void*>(&self)));
  check(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST));
  check(H5Pset_cache(access, 0, 0, 0, 1));  // no chunk cache, which would copy each row
  return access;
}

Handle OrderedFile::create(hid_t properties) {
  return Handle(H5Fcreate(disk_.path().c_str(), H5F_ACC_TRUNC, properties,
                          make_access_properties(WriteFilter::Everything)));
}

Handle OrderedFile::open(WriteFilter filter) {
  Handle file(H5Fopen(disk_.path().c_str(), H5F_ACC_RDWR, make_access_properties(filter)));
  committed_end_ = end_;
  return file;
}

void OrderedFile::read(haddr_t address, std::size_t size, char* data) const {
  disk_.read(address, data, size);
  auto block = pending_blocks_.upper_bound(address);
  if (block != pending_blocks_.begin()) --block;
  for (; block != pending_blocks_.end() && block->first < address + size; ++block) {
    const std::string& bytes = block->second.bytes;
    const haddr_t from = std::max(address, block->first);
    const haddr_t to = std::min<haddr_t>(address + size, block->first + bytes.size());
    if (from < to) bytes.copy(data + (from - address), to - from, from - block->first);
  }
}

void OrderedFile::commit() {
  if (failure_) std::rethrow_exception(failure_);
  try {
    if (filter_ == WriteFilter::Everything) write_structure();
    write_headers();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  pending_blocks_.clear();
  committed_end_ = end_;
}

void OrderedFile::write_structure() {
  constexpr std::size_t kLevelByte = 5;  // of a B-tree node; leaves are at level 0
  constexpr int kFirst = std::numeric_limits<int>::max();
  std::multimap<int, haddr_t, std::greater<>> in_place;
  for (const auto& [address, block] : pending_blocks_) {
    if (address >= committed_end_) {
      disk_.write(address, block.bytes);
    } else if (block.kind != H5FD_MEM_OHDR) {
      in_place.emplace(block.kind == H5FD_MEM_BTREE ? block.bytes[kLevelByte] : kFirst, address);
    }
  }
  disk_.resize(end_);
  for (const auto& [level, address] : in_place)
    disk_.write(address, pending_blocks_.at(address).bytes);
}

void OrderedFile::write_headers() {
  std::map<haddr_t, std::pair<haddr_t, haddr_t>> spans;  // by page
  for (const auto& [address, block] : pending_blocks_) {
    if (block.kind != H5FD_MEM_OHDR || address >= committed_end_) continue;
    spans.try_emplace(address / kPageBytes, address, 0).first->second.second =
        address + block.bytes.size();
  }
  for (const auto& [page, span] : spans) {
    std::string bytes(span.second - span.first, '\0');
    disk_.read(span.first, bytes.data(), bytes.size());
    for (auto at = pending_blocks_.find(span.first); at != pending_blocks_.lower_bound(span.second);
         ++at) {
      const Block& block = at->second;
      if (block.kind == H5FD_MEM_OHDR)
        bytes.replace(at->first - span.first, block.bytes.size(), block.bytes);
    }
    disk_.write(span.first, bytes);
  }
}

}  // namespace mdmini::io::h5
