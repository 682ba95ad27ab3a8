fn four(quad: u32) -> array<Bits, 4> {
    let at = 4u * quad;
    return array(element(at), element(at + 1u), element(at + 2u), element(at + 3u));
}
