//! Operators that sample images and sort out boxes. Images are channels-last.

mod arg_max_pool;
mod columns_to_image;
mod crop_and_resize;
mod grid_sample;
mod non_max_suppression;
mod regions;
pub(crate) mod resize;
mod roi_align;
mod select_detections;
mod taps;
mod warp;

pub use arg_max_pool::{ArgMaxPool, PoolIndex};
pub use columns_to_image::ColumnsToImage;
pub use crop_and_resize::CropAndResize;
pub use grid_sample::{GridSample, Outside};
pub use non_max_suppression::NonMaxSuppression;
pub use resize::{Coordinates, Interpolation, Resize, ResizeTarget, Rounding};
pub use roi_align::RoiAlign;
pub use select_detections::SelectDetections;
pub use warp::{Beyond, Warp};
