//! Choosing images by the name of a target.

use fatcc_container::Image;
use fatcc_target::Target;

pub fn has_target(image: &Image, wanted: &str) -> bool {
    match (wanted.parse(), image.target) {
        (Ok(Target::Amd(wanted)), Some(Target::Amd(id))) => wanted.covers(id),
        (Ok(wanted), Some(_)) => wanted.to_string() == image.name,
        _ => wanted == image.name,
    }
}
