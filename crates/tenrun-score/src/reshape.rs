//! Gives a feature the shape of an input's row.

use tenrun_tensor::Shape;

/// The shape under which `count` elements fit `sizes`, in which `None` is a free size.
///
/// Elements that have a shape of their `own` may be flattened, and may gain or lose axes of size 1.
/// Any other change would scramble them, as from channels first to channels last.
pub fn fit(sizes: &[Option<usize>], own: Option<&[usize]>, count: usize) -> Option<Shape> {
    let admits = |shape: &[usize]| {
        shape.len() == sizes.len()
            && shape.iter().zip(sizes).all(|(&size, wanted)| wanted.is_none_or(|it| it == size))
    };
    if let Some(own) = own.filter(|own| admits(own)) {
        return Some(own.into());
    }
    if sizes.iter().filter(|size| size.is_none()).count() > 1 {
        let own = own?;
        let trimmed = [own.strip_prefix(&[1]), own.strip_suffix(&[1])].into_iter().flatten();
        let mut near =
            trimmed.map(<[usize]>::to_vec).chain([[own, &[1]].concat(), [&[1], own].concat()]);
        return near.find(|shape| admits(shape)).map(Shape::from);
    }
    let fixed =
        sizes.iter().flatten().try_fold(1usize, |product, &size| product.checked_mul(size))?;
    let free = if sizes.contains(&None) { count.checked_div(fixed).unwrap_or(0) } else { 1 };
    let shape: Shape = sizes.iter().map(|size| size.unwrap_or(free)).collect();
    (fixed * free == count && own.is_none_or(|own| keeps_order(own, &shape))).then_some(shape)
}

fn keeps_order(from: &[usize], to: &[usize]) -> bool {
    let [from, to] = [from, to].map(|shape| shape.iter().filter(|&&size| size != 1));
    from.clone().count() <= 1 || to.clone().count() <= 1 || from.eq(to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_are_reshaped_but_never_scrambled() {
        const FREE: usize = 99;
        type Sizes = &'static [usize];
        let cases: [(Sizes, Option<Sizes>, usize, Option<Sizes>); 12] = [
            (&[], None, 1, Some(&[])),
            (&[2, 3], None, 6, Some(&[2, 3])),
            (&[2, 3], None, 7, None),
            (&[FREE, 3], None, 6, Some(&[2, 3])),
            (&[FREE, 3], None, 7, None),
            (&[FREE], None, 0, Some(&[0])),
            (&[6], Some(&[2, 3]), 6, Some(&[6])),
            (&[2, 3, 1], Some(&[1, 2, 3]), 6, Some(&[2, 3, 1])),
            (&[3, 2], Some(&[2, 3]), 6, None),
            (&[FREE, FREE], None, 6, None),
            (&[FREE, FREE, 1], Some(&[2, 3]), 6, Some(&[2, 3, 1])),
            (&[FREE, FREE], Some(&[1, 2, 3]), 6, Some(&[2, 3])),
        ];
        for (sizes, own, count, expected) in cases {
            let sizes = Vec::from_iter(sizes.iter().map(|&size| (size != FREE).then_some(size)));
            assert_eq!(fit(&sizes, own, count).as_deref(), expected, "{sizes:?} {own:?}");
        }
    }
}
