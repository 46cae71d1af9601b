#pragma once

#include "model/config.hpp"
#include "model/snapshot.hpp"

namespace mdmini {

/// The grid of `config.field.pore`. Throws InputError if the pore does not fit in the box.
FieldGrid make_pore_grid(const Config& config, const Box& box);

}  // namespace mdmini
