//! `fatcc trim`: a file with only the code that some GPUs would load.

mod arguments;
mod keep;

use std::fs;
use std::path::Path;

use arguments::Method;
pub use arguments::TrimArgs;
use fatcc_container::archive::{self, NewMember};
use fatcc_container::{Compression, Rope, Unit, scan, trim};

use crate::error::{About, InspectError, InspectResult};
use crate::input::{self, Binary};
use crate::output::{PendingFile, replaceable};
use crate::text::{TextReport, count, percent, size};
use crate::{CommandStatus, Context};

pub fn run(arguments: &TrimArgs, context: &mut Context) -> InspectResult<CommandStatus> {
    let path = &arguments.file;
    let bytes = input::map(path)?;
    let members = input::thin_members(path, &bytes)?;
    if !input::embedded(path, &bytes, &members)?.is_empty() {
        return Err(InspectError::about(
            path,
            "its GPU code lies within the IR of -flto, and cannot be trimmed there; trim the linked file",
        ));
    }
    let binary = Binary::scan(path, &bytes, &members, &[])?;
    // A thin archive's members are not ours to change, so it becomes an ordinary archive first.
    let whole;
    let (bytes, units) = if archive::is_thin(&bytes) {
        let copies =
            NewMember::copies(&bytes, members.iter().map(|(member, _, bytes)| (*member, &bytes[..])));
        whole = archive::write(copies).about(path)?.to_vec();
        (&whole[..], scan(&whole).about(path)?)
    } else {
        (&bytes[..], binary.units)
    };

    let kept = keep::keep(&units, arguments)?;
    let compress = arguments.compress.map(|method| match method {
        Method::Zstd => Compression::Zstd,
        Method::Lz4 => Compression::Lz4,
    });
    let trimmed = trim::rewrite(bytes, &kept, compress)
        .map_err(|cause| InspectError::about(path, format!("cannot be trimmed: {cause}")))?;
    let output = arguments.output.as_ref().filter(|_| !arguments.dry_run);
    if let Some(output) = output {
        write_verified(path, output, &trimmed, |written| trim::verify(bytes, &kept, written))?;
    }

    let images = |units: &[Unit]| units.iter().map(|unit| unit.images.len()).sum::<usize>();
    let (before, after) = (bytes.len() as u64, trimmed.len());
    let (name, verb) = output.map_or((path.display(), "would keep"), |output| (output.display(), "kept"));
    let sizes = format!("{} -> {} ({} of its size)", size(before), size(after), percent(after, before));
    let mut report = TextReport::default();
    report.line(
        0,
        match images(&units) {
            0 => format!("{name}: no GPU code to trim"),
            all => format!("{name}: {verb} {} of {}, {sizes}", images(&kept), count(all, "image")),
        },
    );
    context.print(report)?;
    Ok(CommandStatus::Yes)
}

fn write_verified(
    input: &Path,
    output: &Path,
    contents: &Rope,
    verify: impl Fn(&[u8]) -> fatcc_container::FormatResult<()>,
) -> InspectResult<()> {
    let destination = replaceable(output).ok_or_else(|| InspectError::about(output, "not a regular file"))?;
    let staged = PendingFile::write(&destination, contents.pieces())?;
    let faulty = |cause| {
        InspectError::about(
            input,
            format!("the trimmed file failed its check, so nothing was written: {cause}"),
        )
    };
    verify(&input::map(&staged.file)?).map_err(faulty)?;
    fs::set_permissions(&staged.file, fs::metadata(input).about(input)?.permissions()).about(output)?;
    staged.commit()
}
