//! ptxas, fatbinary and nvlink.

use fatcc_exec::{Command, File};
use fatcc_options::joined;
use fatcc_target::{Side, Sm, Target};

use super::clang;
use super::folder::folder_given;
use crate::PlanError;
use crate::decide::ptxas::{self, Debug, Ptxas};
use crate::draft::Report;
use crate::error::refuse;
use crate::flags::PassFlags;
use crate::setup::Setup;
use crate::unit::PlannedImage;

/// Assembles PTX into machine code for `code`.
pub(crate) fn ptxas(
    setup: Setup<'_>,
    options: &Ptxas,
    code: Sm,
    ptx: &File,
    output: &File,
) -> Result<Command, PlanError> {
    Ok(Command::new(&setup.cuda()?.ptxas)
        .words(["-m64"])
        .words(&options.ours)
        .word_if(setup.request.verbose, "-v")
        .words(["--gpu-name", &code.to_string(), "--output-file"])
        .output("", output)
        .input("", ptx)
        .words(&options.users)
        .word_if(setup.request.relocatable, "-c")
        .in_folder(folder_given(&options.users)))
}

pub(crate) enum Packed<'a> {
    Fatbin(&'a File),
    /// The result of a device link, as C for the toolkit's stub to include.
    LinkedSource(&'a File),
}

pub(crate) fn fatbinary(
    setup: Setup<'_>,
    images: &[PlannedImage],
    output: Packed<'_>,
    report: &mut Report,
) -> Result<Command, PlanError> {
    let (request, cuda) = (setup.request, setup.cuda()?);
    let Some(program) = &cuda.fatbinary else {
        refuse!("'{}' has no fatbinary; install a full toolkit", cuda.root.display())
    };
    let (mut full_debug, mut for_jit, mut inputs) = (false, None, Vec::new());
    for (image, file) in images {
        let (kind, sm) = match *image {
            Target::Sm(sm) => ("elf", sm),
            Target::Compute(sm) => ("ptx", sm),
            Target::Amd(_) => continue,
        };
        let options = ptxas::choose(request, Target::Sm(sm), report)?;
        full_debug |= options.debug == Debug::Full;
        if request.jit_matches_ptxas && matches!(image, Target::Compute(_)) {
            for_jit = Some(format!("--cmdline={}", options.recorded()));
        }
        inputs.push((format!("--image3=kind={kind},sm={},file=", sm.digits()), file));
    }

    let mut command = Command::new(program).words(["-64"]);
    command = match output {
        Packed::Fatbin(file) => command.words(["--create"]).output("", file),
        Packed::LinkedSource(file) => command.words(["-link"]).output("--embedded-fatbin=", file),
    };
    command = command.word_if(full_debug, "-g").words(for_jit).word_if(request.compress, "--compress-all");
    for (prefix, file) in inputs {
        command = command.input(prefix, file);
    }
    Ok(command.words(&request.tool_args.fatbinary).in_folder(folder_given(&request.tool_args.fatbinary)))
}

pub(crate) fn nvlink(
    setup: Setup<'_>,
    sm: Sm,
    inputs: &[File],
    output: &File,
    report: &mut Report,
) -> Result<Command, PlanError> {
    let (cuda, users) = (setup.cuda()?, &setup.request.tool_args.device_linker);
    let Some(nvlink) = &cuda.nvlink else {
        refuse!("'{}' has no nvlink, which -fgpu-rdc needs; install a full toolkit", cuda.root.display())
    };
    let options = ptxas::choose(setup.request, Target::Sm(sm), report)?;
    Ok(Command::new(nvlink)
        .words(["-m64", "--arch", &sm.to_string()])
        .word_if(options.debug == Debug::Full, "-g")
        .words(users)
        .writing(output)
        .each_input(inputs)
        .in_folder(folder_given(users)))
}

/// clang optimises the bitcode as one module, then runs ptxas and nvlink itself.
pub(crate) fn link_bitcode(
    setup: Setup<'_>,
    sm: Sm,
    inputs: &[File],
    output: &File,
    report: &mut Report,
) -> Result<Command, PlanError> {
    let (cuda, flags) = (setup.cuda()?, PassFlags::of(setup.request, Side::Device(Target::Sm(sm))));
    let mut command = clang::command(setup)
        .searching(Some(&cuda.bin))
        .words(["--target=nvptx64-nvidia-cuda", &format!("-march={sm}"), "-flto", "-nostdlib"])
        .words([joined("--cuda-path=", &cuda.for_clang)])
        .words(flags.optimization())
        .words(flags.debug());
    for word in ptxas::choose(setup.request, Target::Sm(sm), report)?.users {
        command = command.words(["-Xcuda-ptxas".into(), word]);
    }
    for input in inputs {
        command = command.words(["-Xlinker"]).input("", input);
    }
    Ok(command.writing(output))
}
