// A row of the left operand is contiguous, and is known by its first element.
alias Row = u32;

fn row_at(first: u32, row: u32) -> Row { return first + row * p.row_len; }

// Where a row has its element `k`, or -1 if that is past the depth.
fn locate(row: Row, k: u32) -> i32 { return select(-1, i32(row + k), k < p.depth); }
