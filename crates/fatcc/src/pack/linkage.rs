//! The linkage that nvcc 13 gives kernels and device variables on the host.
//!
//! The runtime finds a kernel by the address of its stub. Where the linker or the loader merges two stubs of
//! one name, a launch runs the other unit's code.

use std::mem::offset_of;

use bstr::ByteSlice;
use fatcc_cache::Key;
use fatcc_container::elf::is_object;
use object::elf::Sym64;
use object::read::elf::ElfFile64;
use object::{LittleEndian, ObjectSymbol};

use crate::report::Result;

/// clang puts this before a kernel's name to name its stub.
const STUB: &str = "__device_stub__";

/// The visibilities of ELF, which are the low bits of `st_other`.
const VISIBILITY: u8 = 3;
const HIDDEN: u8 = 2;
const PROTECTED: u8 = 3;

/// A kernel or variable that other objects can see, by its places in the file.
struct Entity {
    visibility_at: usize,
    /// Where `STUB` is in its name, if it is a stub that several units may define.
    shared_stub_at: Option<usize>,
}

/// Gives the stub of each template's instance a name that no other object has. Its length stays, so nothing moves.
pub(super) fn with_static_stubs(mut object: Vec<u8>) -> Result<Vec<u8>> {
    let hash = Key::new("static stubs").field("object", &object).finish();
    let own = format!("__s{:.12}", hash.to_string());
    for entity in entities(&object)? {
        if let Some(at) = entity.shared_stub_at {
            object[at..at + STUB.len()].copy_from_slice(own.as_bytes());
            object[entity.visibility_at] = object[entity.visibility_at] & !VISIBILITY | HIDDEN;
        }
    }
    Ok(object)
}

/// nvcc hides an entity unless the source exports it, which an object does not tell. Protected ones are bound
/// within their library as hidden ones are, and stay exported.
pub(super) fn with_protected_entities(mut object: Vec<u8>) -> Result<Vec<u8>> {
    for Entity { visibility_at, .. } in entities(&object)? {
        if object[visibility_at] & VISIBILITY == 0 {
            object[visibility_at] |= PROTECTED;
        }
    }
    Ok(object)
}

fn entities(bytes: &[u8]) -> Result<Vec<Entity>> {
    if !is_object(bytes) {
        let cure = "pass -static-global-template-stub=false -device-entity-has-hidden-visibility=false";
        return Err(
            format!("the linkage of kernels can be set only in 64-bit little-endian ELF; {cure}").into()
        );
    }
    Ok(registered(bytes).map_err(|error| format!("cannot read the host's object: {error}"))?)
}

fn registered(bytes: &[u8]) -> object::Result<Vec<Entity>> {
    let file = ElfFile64::<LittleEndian>::parse(bytes)?;
    let offset = |part: *const u8| part.addr() - bytes.as_ptr().addr();
    let mut entities = Vec::new();
    for (symbol, _) in fatcc_container::registration::referents(&file)? {
        let name = symbol.name_bytes()?;
        if symbol.is_global() && !symbol.is_undefined() && !name.starts_with(b"__fatbinwrap") {
            let entry = offset(std::ptr::from_ref(symbol.elf_symbol()).cast());
            entities.push(Entity {
                visibility_at: entry + offset_of!(Sym64<LittleEndian>, st_other),
                shared_stub_at: name
                    .find(STUB)
                    .filter(|_| symbol.is_weak())
                    .map(|at| offset(name.as_ptr()) + at),
            });
        }
    }
    Ok(entities)
}
