const THREADS = DOWN * ACROSS * SLICES;
const TILE_ROWS = DOWN * ROWS;
const TILE_QUADS = ACROSS * QUADS;
// The steps that are staged at a time.
const STEPS = 4u;

// Where a group's tile lies.
struct Corner {
    product: u32,
    // The product's first element in each operand, and its first channel.
    firsts: vec3<u32>,
    row: u32,
    quad: u32,
}

// Groups that run together have the same rows, so the left operand is read from memory once.
fn corner_of(group: u32) -> Corner {
    let product = group / p.column_tiles / p.row_tiles;
    let row = group / p.column_tiles % p.row_tiles * TILE_ROWS;
    return Corner(product, positions_of(product), row, group % p.column_tiles * TILE_QUADS);
}

// A row or a quad past the last repeats it, and its results are dropped.
fn tile_row(corner: Corner, row: u32) -> Row { return row_at(corner.firsts.x, min(corner.row + row, p.rows - 1u)); }
fn tile_quad(corner: Corner, quad: u32) -> u32 { return min(corner.quad + quad, (p.columns - 1u) / 4u); }

// Zeros past the depth.
fn staged_right(corner: Corner, step: u32, quad: u32) -> array<vec4<Element>, 4> {
    if step < p.steps {
        return right(corner.firsts.y, step, tile_quad(corner, quad));
    }
    return array<vec4<Element>, 4>();
}

// Finishes four sums, whose row and quad count from the corner.
fn put(corner: Corner, row: u32, quad: u32, sums: vec4<Sum>) {
    let column = 4u * (corner.quad + quad);
    if corner.row + row < p.rows && column < p.columns {
        let channel = p.first_channel + corner.firsts.z + column;
        let at = corner.product * p.output_step + (corner.row + row) * p.channels + channel;
        put_results(less_left_zeros(sums, corner.firsts.y, corner.quad + quad), column, channel, at);
    }
}
