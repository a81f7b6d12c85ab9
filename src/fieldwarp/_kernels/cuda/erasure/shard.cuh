// Where the shards of a launch lie. All have one shape, and each has an address of its own.
#pragma once
#include "shared/base.h"

namespace erasure {

// The first stripe of a shard, and the distance between its stripes.
struct alignas(16) Shard {
  u8* data;
  i64 stride;

  FW_INLINE u8* stripe(i64 index) const { return data + index * stride; }
};

// A place in every shard.
struct Place {
  i64 stripe, at;
};

struct Shape {
  i64 stripes, length;

  // Returns where a piece starts, if each stripe is cut into pieces of so many bytes. Past the last
  // piece, that is the end of the first stripe, where nothing is loaded or stored.
  FW_INLINE Place place_of(i64 piece, int bytes) const {
    const i64 across = divide_up(length, bytes), stripe = stripes > 1 ? piece / across : 0;
    const i64 at = (piece - stripe * across) * bytes;
    return stripe < stripes && at < length ? Place{stripe, at} : Place{0, length};
  }
};

}  // namespace erasure
