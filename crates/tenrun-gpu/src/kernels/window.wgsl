// Which input pixel each tap of a window meets. Coordinates are innermost first. They are unsigned,
// so one that lies before the image has wrapped, and lies after it too.

struct Pixel {
    // The first pixel of the input image.
    image: u32,
    // Where the first tap lies.
    corner: vec3<u32>,
}

// The coordinates of a position among `sizes`, and how often those fit before it.
fn coordinates(position: u32, sizes: vec3<u32>) -> vec4<u32> {
    let line = position / sizes.x;
    let plane = line / sizes.y;
    let whole = select(plane, plane / sizes.z, IS_3D);
    return vec4(position - line * sizes.x, line - plane * sizes.y, select(0u, plane - whole * sizes.z, IS_3D), whole);
}

// Output pixels count through all the images of a batch.
fn pixel_at(position: u32) -> Pixel {
    let place = coordinates(position, p.outputs.xyz);
    let corner = select(place.xyz * p.strides.xyz - p.before.xyz, place.xyz + p.before.xyz, IS_REVERSED);
    return Pixel(place.w * p.inputs.x * p.inputs.y * p.inputs.z, corner);
}

// The position of the input pixel, or -1 if the tap meets none.
fn tapped(pixel: Pixel, tap: vec3<u32>) -> i32 {
    var place = pixel.corner + tap * p.dilations.xyz;
    var is_met = true;
    if IS_REVERSED {
        let stretched = pixel.corner - tap * p.dilations.xyz;
        place = stretched / p.strides.xyz;
        is_met = all(place * p.strides.xyz == stretched) & all(stretched <= pixel.corner);
    }
    if !IS_3D {
        place.z = 0u;
    }
    let position = pixel.image + (place.z * p.inputs.y + place.y) * p.inputs.x + place.x;
    return select(-1, i32(position), is_met & all(p.inputs.xyz > place));
}
