//! The name under which an object in nvcc's format is registered.
//!
//! clang hashes it from the source's name as the command line spells it. Two files of one name, or one
//! file built twice, then define the same symbols and cannot be linked together.

use bstr::ByteSlice;
use fatcc_cache::Key;
use fatcc_container::elf;

use crate::report::Result;

const PREFIX: &[u8] = b"__nv_";

/// The object under a name that comes from its unit's id and its contents.
pub(super) fn make_unique(mut object: Vec<u8>, unit_id: &str) -> Result<Vec<u8>> {
    let section = if elf::is_object(&object) { elf::section(&object, "__nv_module_id")? } else { None };
    let Some(digits) = section.and_then(|name| name.split_str("\0").next()?.strip_prefix(PREFIX)) else {
        return Ok(object);
    };
    let old = [PREFIX, digits].concat();
    let hash = Key::new("module id").field("unit", unit_id).field("object", &object).finish().to_string();
    // The name is in that section and at the end of some symbols. With its length kept, nothing moves.
    let places: Vec<usize> = object.find_iter(&old).collect();
    for place in places {
        for (byte, digit) in object[place + PREFIX.len()..place + old.len()].iter_mut().zip(hash.bytes()) {
            *byte = digit;
        }
    }
    Ok(object)
}
