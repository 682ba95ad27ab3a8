//! The crate through its public API. `data/make.py` records what Pillow does.

#[path = "../../../tenrun-tensor/tests/tensor/support.rs"]
mod support;

use tenrun_image::{Fit, Image, Layout, PixelFormat, PixelRange, Preprocessing};
use tenrun_tensor::{Classified, DType, ErrorKind, Quantization, Result, Setting, Tensor};

use crate::support::*;

/// The file's own pixels, as height, width, RGB.
fn decoded(file: &[u8]) -> Result<Tensor> {
    Image::decode(file)?.to_tensor(&[None, None, Some(3)], DType::U8, None, &Default::default())
}

fn difference(left: &Tensor, right: &Tensor) -> u8 {
    assert_eq!(left.shape(), right.shape());
    let pairs = left.as_bytes().unwrap().iter().zip(right.as_bytes().unwrap());
    pairs.map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

/// Sizes with 0 for a free one.
fn declared(sizes: &[usize]) -> Vec<Option<usize>> {
    sizes.iter().map(|&size| (size > 0).then_some(size)).collect()
}

/// Two pixels side by side.
fn pair() -> Image<'static> {
    Image::from_pixels(&[10, 20, 30, 40, 50, 255], 2, 1, PixelFormat::Rgb, 6).unwrap()
}

fn fitted(sizes: &[usize], dtype: DType, steps: &Preprocessing) -> Result<Tensor> {
    pair().to_tensor(&declared(sizes), dtype, None, steps)
}

fn steps_with(change: impl FnOnce(&mut Preprocessing)) -> Preprocessing {
    let mut steps = Preprocessing::default();
    change(&mut steps);
    steps
}

#[test]
fn every_png_mode_and_orientation_decodes_as_in_pillow() {
    for (name, case) in Cases::load("pillow").starting_with("decode") {
        assert_eq!(decoded(&unhex(&case["file"])), Ok(tensor_of(case)), "{name}");
    }
    let deep = decoded(&Cases::load("pillow").file("16-bit")).unwrap();
    assert_eq!(deep.to_vec(), Ok(vec![0u8, 0, 0, 100, 100, 100, 255, 255, 255]));
}

#[test]
fn jpeg_decodes_as_in_pillow_up_to_rounding() {
    for (name, case) in Cases::load("pillow").starting_with("jpeg") {
        let pixels = decoded(&unhex(&case["file"])).unwrap();
        // Decoders may differ by 1 in luma and in chroma, which has a weight of up to 1.8.
        assert!(difference(&pixels, &tensor_of(case)) <= 3, "{name}");
    }
}

#[test]
fn webp_bmp_tiff_and_gif_decode_as_in_pillow() {
    let cases = Cases::load("pillow");
    for (name, case) in cases.starting_with("format") {
        let pixels = decoded(&unhex(&case["file"])).unwrap_or_else(|it| panic!("{name}: {it}"));
        assert_eq!(pixels, tensor_of(case), "{name}");
    }
    assert!(decoded(&cases.file("float tiff")).is_err());
}

#[test]
fn a_cut_file_is_refused_unless_its_pixels_are_whole() {
    for (name, case) in Cases::load("pillow").starting_with("format") {
        let (file, whole) = (unhex(&case["file"]), tensor_of(case));
        for length in 0..file.len() {
            let cut = decoded(&file[..length]).ok();
            assert!(cut.is_none_or(|pixels| pixels == whole), "{name}, cut to {length}");
        }
        assert_survives_damage(&file, Image::decode);
    }
}

#[test]
fn the_short_side_is_resized_and_the_middle_cropped_as_in_pillow() {
    let cases = Cases::load("pillow");
    let image = Image::decode(&cases.file("source")).unwrap();
    for (name, case) in cases.starting_with("short side") {
        let (words, expected) = (Vec::from_iter(name.split(' ')), tensor_of(case));
        let mut steps = steps_with(|it| it.fit = Fit::ShortSide(words[2].parse().unwrap()));
        steps.interpolation = words[3].parse().ok();
        let fixed = image.to_tensor(&declared(expected.shape()), DType::U8, None, &steps);
        assert_eq!(fixed.as_ref(), Ok(&expected), "{name}");
        steps.size = Some([expected.shape()[0]; 2]);
        assert_eq!(image.to_tensor(&declared(&[0, 0, 3]), DType::U8, None, &steps), fixed);
    }
}

#[test]
fn a_resized_picture_fills_free_sizes_and_is_padded_to_larger_ones() {
    let short = |side| steps_with(|it| it.fit = Fit::ShortSide(side));
    assert_eq!(fitted(&[0, 0, 3], DType::U8, &short(4)).unwrap().shape(), &[4, 8, 3]);
    let framed = Tensor::new([1, 4, 3], [0u8, 0, 0, 10, 20, 30, 40, 50, 255, 0, 0, 0]);
    assert_eq!(fitted(&[1, 4, 3], DType::U8, &short(1)), framed);
    assert_refused(fitted(&[1, 4, 3], DType::U8, &short(0)), "no pixels");
    assert!(fitted(&[2, 2, 3], DType::U8, &short(usize::MAX)).is_ok());
    assert!(fitted(&[0, 0, 3], DType::U8, &short(usize::MAX)).is_err());
}

#[test]
fn each_range_gives_its_numbers() {
    let normalized = [(10.0 / 255.0 - 0.485) / 0.229, (1.0 - 0.406) / 0.225];
    for (name, [first_red, last_blue]) in [
        ("0..255", [10.0, 255.0]),
        ("0..1", [10.0 / 255.0, 1.0]),
        ("-1..1", [10.0 / 127.5 - 1.0, 1.0]),
        ("imagenet", normalized),
    ] {
        for (bgr, places) in [(false, [0, 5]), (true, [2, 3])] {
            let steps = steps_with(|it| (it.pixels, it.bgr) = (name.parse().ok(), bgr));
            let found = fitted(&[1, 2, 3], DType::F32, &steps).unwrap().to_vec::<f32>().unwrap();
            let errors = [found[places[0]] - first_red, found[places[1]] - last_blue];
            assert!(errors.iter().all(|it| it.abs() < 1e-6), "{name}: {found:?}");
        }
    }
    let mut steps = steps_with(|it| it.pixels = Some(PixelRange::ImageNet));
    assert_refused(fitted(&[1, 2, 1], DType::F32, &steps), "3 colours");
    steps.std = vec![255.0];
    assert_refused(fitted(&[1, 2, 3], DType::F32, &steps), "its own mean");
}

#[test]
fn choices_keep_their_names() {
    let fits = [Fit::Stretch, Fit::Letterbox, Fit::ShortSide(256), Fit::Resize([4, 6])];
    assert_eq!(fits.map(|it| it.to_string()), ["stretch", "letterbox", "resize 256", "resize 4x6"]);
    assert_eq!("ImageNet".parse::<PixelRange>().unwrap().to_string(), "imagenet");
    assert_refused("0-1".parse::<PixelRange>(), "none of 0..255, 0..1, -1..1, imagenet");
}

#[test]
fn statistics_for_0_to_1_need_their_range() {
    let fit = |mean: &[f32], std: &[f32], pixels| {
        let steps =
            steps_with(|it| (it.mean, it.std, it.pixels) = (mean.into(), std.into(), pixels));
        fitted(&[1, 2, 3], DType::F32, &steps).map(|it| it.as_slice::<f32>().unwrap()[5])
    };
    for (mean, std) in [(&[0.5][..], &[0.25][..]), (&[0.5], &[]), (&[], &[0.2]), (&[0.5], &[255.0])]
    {
        let refusal = fit(mean, std, None).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Unstated(Setting::PixelRange), "{mean:?} {std:?}");
    }
    assert_eq!(fit(&[0.5], &[0.25], Some(PixelRange::ZeroToOne)), Ok(2.0));
    assert_eq!(fit(&[0.5], &[0.25], Some(PixelRange::ZeroTo255)), Ok(1018.0));
    assert_eq!(fit(&[0.0], &[1.0], None), Ok(255.0));
}

#[test]
fn each_fit_gives_pillows_pixels() {
    let cases = Cases::load("pillow");
    let image = Image::decode(&cases.file("source")).unwrap();
    for (prefix, fit) in
        [("stretch", Fit::Stretch), ("crop", Fit::Crop), ("letterbox", Fit::Letterbox)]
    {
        for (name, case) in cases.starting_with(prefix) {
            let (expected, steps) = (tensor_of(case), steps_with(|it| it.fit = fit));
            let actual = image.to_tensor(&declared(expected.shape()), DType::U8, None, &steps);
            // For this size Pillow resizes down before across, and so rounds other values.
            let allowed = u8::from(name.ends_with("(9, 2)"));
            assert!(difference(&actual.unwrap(), &expected) <= allowed, "{name}");
        }
    }
}

#[test]
fn a_buffer_may_have_any_order_and_padded_rows() {
    let bytes = [3, 2, 1, 0, 99, 99, 6, 5, 4, 0];
    let image = Image::from_pixels(&bytes, 1, 2, PixelFormat::Bgra, 6).unwrap();
    let rgb = image.to_tensor(&declared(&[2, 1, 3]), DType::U8, None, &Default::default());
    assert_eq!(rgb, Tensor::new([2, 1, 3], [1u8, 2, 3, 4, 5, 6]));

    let view = |height, stride| Image::from_pixels(&bytes, 1, height, PixelFormat::Bgra, stride);
    assert_refused(view(2, 7).map(drop), "10 bytes were provided, but 11");
    assert_refused(view(2, 3).map(drop), "a stride of 3");
    assert_refused(view(0, 6).map(drop), "no pixels");
    assert_refused(view(usize::MAX, usize::MAX).map(drop), "bytes were provided");
}

#[test]
fn the_layout_follows_from_the_shape() {
    let cases: [(&[usize], &[usize]); 7] = [
        (&[0, 3, 0, 0], &[1, 3, 1, 2]),
        (&[1, 0, 0, 3], &[1, 1, 2, 3]),
        (&[0, 0, 8, 8], &[1, 3, 8, 8]),
        (&[0, 8, 8, 0], &[1, 8, 8, 3]),
        (&[1, 1, 4, 0], &[1, 1, 4, 2]),
        (&[0, 28, 28], &[1, 28, 28]),
        (&[4, 5], &[4, 5]),
    ];
    let shape = |sizes, steps| fitted(sizes, DType::F32, &steps).map(|it| it.shape().to_vec());
    for (sizes, expected) in cases {
        assert_eq!(shape(sizes, Preprocessing::default()).as_deref(), Ok(expected));
    }
    assert_refused(shape(&[0, 0, 0, 0], Default::default()), "[?, ?, ?, ?]: either end");
    assert_refused(shape(&[1, 4, 8, 8], Default::default()), "no axis of 1 or 3 channels");
    assert_refused(shape(&[2, 3, 8, 8], Default::default()), "batch size is not 1");
    assert_refused(shape(&[1, 784], Default::default()), "no height and width");
    let named = steps_with(|it| it.layout = Some(Layout::ChannelsFirst));
    assert_eq!(shape(&[0, 0, 0, 0], named), Ok(vec![1, 3, 1, 2]));
}

#[test]
fn each_channel_is_normalized_in_the_models_order() {
    let steps = steps_with(|it| {
        it.mean = vec![30.0, 20.0, 0.0];
        it.std = vec![10.0];
        it.bgr = true
    });
    let expected = Tensor::new([3, 1, 2], [0.0f32, 22.5, 0.0, 3.0, 1.0, 4.0]);
    assert_eq!(fitted(&[3, 1, 2], DType::F32, &steps), expected);
    assert_refused(fitted(&[1, 1, 2], DType::F32, &steps), "the mean has 3 values");
    assert_refused(fitted(&[3, 1, 2], DType::U8, &steps), "uint8 cannot hold the pixels");
    let flat = steps_with(|it| it.std = vec![0.0]);
    assert_refused(fitted(&[3, 1, 2], DType::F32, &flat), "must not be 0");
}

#[test]
fn a_quantized_input_takes_raw_or_normalized_pixels() {
    let parameters = Quantization::per_tensor(0.5, -3);
    let run = |steps| pair().to_tensor(&declared(&[1, 2, 3]), DType::I8, Some(&parameters), &steps);
    assert_eq!(run(Default::default()), Tensor::new([1, 2, 3], [-118i8, -108, -98, -88, -78, 127]));
    let steps = steps_with(|it| it.std = vec![10.0]);
    assert_eq!(run(steps), Tensor::new([1, 2, 3], [-1i8, 1, 3, 5, 7, 48]));
}

#[test]
fn damaged_and_oversized_files_are_refused() {
    let cases = Cases::load("pillow");
    let (png, jpeg) =
        (cases.file("source"), unhex(&cases.starting_with("jpeg turned")[0].1["file"]));
    assert_refused(decoded(b"P6 1 1 255 abc"), "none of PNG, JPEG, WebP");
    assert_refused(decoded(&png[..png.len() / 2]), "cannot decode the image");
    assert_refuses_cuts(&jpeg, decoded);
    for file in [png, jpeg] {
        assert_refused(budget_of(200).scope(|| decoded(&file)), "memory limit");
        assert_survives_damage(&file, Image::decode);
    }
}
