//! Every flag of `nvcc --help`: those of CUDA 12.9 in its order, then the later ones.

use super::actions::{as_clang, each_as, options_files, tool_words};
use super::architectures::gencode;
use super::flag::{NvccFlag, Treatment};
use super::{host, warnings};
use crate::clang::{self, device_debug};
use crate::parser::{OptionEffect, Parser, does};
use crate::table::{WrittenOption, joined};
use crate::{FlagRole, Language, OptionError, Query, Scope, Sides, Stage};

const SWITCH: bool = false;
const VALUE: bool = true;

const fn translate(
    long: &'static str,
    short: &'static str,
    takes_value: bool,
    note: &'static str,
    action: OptionEffect,
) -> NvccFlag {
    NvccFlag { long, short, treatment: Treatment::Translated, note, takes_value, action }
}

const fn ignore(long: &'static str, short: &'static str, takes_value: bool, note: &'static str) -> NvccFlag {
    NvccFlag { treatment: Treatment::Ignored, ..translate(long, short, takes_value, note, |_, _| Ok(())) }
}

const fn refuse(long: &'static str, short: &'static str, takes_value: bool, note: &'static str) -> NvccFlag {
    NvccFlag { treatment: Treatment::Refused, ..ignore(long, short, takes_value, note) }
}

/// Reads the flag as the option of clang that is spelled like its short name.
fn same(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    let flag = TABLE.iter().find(|flag| [flag.long, flag.short].contains(&arg.name));
    let words = flag.into_iter().flat_map(|flag| [flag.short.into(), arg.value.clone()]);
    parser.read(words, clang::option)
}

fn device_output(parser: &mut Parser, stage: Stage, extension: &'static str) {
    parser.stop_at(stage);
    parser.request.sides = Sides::Device;
    parser.request.bundle = Some(extension == "fatbin");
    parser.request.output_extension = Some(extension);
}

fn truth(arg: &WrittenOption) -> Result<bool, OptionError> {
    arg.choice(&[("true", true), ("false", false)])
}

fn ptxas(parser: &mut Parser, words: impl IntoIterator<Item = std::ffi::OsString>) {
    parser.request.tool_args.ptxas.extend(words.into_iter().map(|word| (Scope::All, word)));
}

const ALWAYS: &str = "clang always allows this";
const WINDOWS: &str = "it is for Windows";
const NUMBERED: &str = "clang's messages have names, not numbers";
const NO_SUCH_WARNING: &str = "clang has no such warning";
const TUNES_NVCC: &str = "it tunes NVIDIA's optimiser, which does not run";
const NVVM: &str = "only NVIDIA's compiler writes NVVM IR";
const TILES: &str = "only NVIDIA's compiler has tile code";
const SANITIZES: &str = "only NVIDIA's compiler instruments code for compute-sanitizer";

#[rustfmt::skip]
pub(super) static TABLE: &[NvccFlag] = &[
    refuse("--cuda", "-cuda", SWITCH, "clang does not translate CUDA to C++; use -E or -c"),
    translate("--cubin", "-cubin", SWITCH, "device only, to a cubin", does!(|p, _| device_output(p, Stage::Object, "cubin"))),
    translate("--fatbin", "-fatbin", SWITCH, "device only, to a fatbin", does!(|p, _| device_output(p, Stage::Object, "fatbin"))),
    translate("--ptx", "-ptx", SWITCH, "device only, to PTX", does!(|p, _| device_output(p, Stage::Assembly, "ptx"))),
    refuse("--optix-ir", "-optix-ir", SWITCH, NVVM),
    refuse("--ltoir", "-ltoir", SWITCH, NVVM),
    translate("--preprocess", "-E", SWITCH, "the same, for every pass", same),
    translate("--generate-dependencies", "-M", SWITCH, "the same", same),
    translate("--generate-nonsystem-dependencies", "-MM", SWITCH, "the same", same),
    translate("--generate-dependencies-with-compile", "-MD", SWITCH, "the same", same),
    translate("--generate-nonsystem-dependencies-with-compile", "-MMD", SWITCH, "the same", same),
    translate("--dependency-output", "-MF", VALUE, "the same", same),
    translate("--generate-dependency-targets", "-MP", SWITCH, "the same", same),
    translate("--compile", "-c", SWITCH, "the same", same),
    translate("--device-c", "-dc", SWITCH, "`-c -fgpu-rdc`", |p, _| as_clang(p, Scope::All, &["-c", "-fgpu-rdc"])),
    translate("--device-w", "-dw", SWITCH, "`-c -fno-gpu-rdc`", |p, _| as_clang(p, Scope::All, &["-c", "-fno-gpu-rdc"])),
    translate("--device-link", "-dlink", SWITCH, "a device link, to an object for any linker", does!(|p, _| p.stop_at(Stage::DeviceLink))),
    ignore("--link", "-link", SWITCH, "linking is the default"),
    translate("--lib", "-lib", SWITCH, "a static library", does!(|p, _| p.stop_at(Stage::Archive))),
    translate("--run", "-run", SWITCH, "links, then runs the program", does!(|p, _| p.request.run = Some(Vec::new()))),
    translate("--output-file", "-o", VALUE, "the same", same),
    translate("--pre-include", "-include", VALUE, "the same, for each item", |p, a| each_as(p, a, "-include")),
    ignore("--objdir-as-tempdir", "-objtemp", SWITCH, "no temporary file's name reaches the output"),
    translate("--library", "-l", VALUE, "the same, for each item", |p, a| each_as(p, a, "-l")),
    translate("--define-macro", "-D", VALUE, "the same, for each item", |p, a| each_as(p, a, "-D")),
    translate("--undefine-macro", "-U", VALUE, "the same, for each item", |p, a| each_as(p, a, "-U")),
    translate("--include-path", "-I", VALUE, "the same, for each item", |p, a| each_as(p, a, "-I")),
    translate("--system-include", "-isystem", VALUE, "the same, for each item", |p, a| each_as(p, a, "-isystem")),
    translate("--library-path", "-L", VALUE, "the same, for each item", |p, a| each_as(p, a, "-L")),
    translate("--output-directory", "-odir", VALUE, "the folder for outputs that `-o` does not name", does!(|p, a| p.request.output_folder = a.path())),
    translate("--compiler-bindir", "-ccbin", VALUE, "clang uses that GCC's standard library", does!(|p, a| p.request.paths.host_compiler = a.path())),
    ignore("--allow-unsupported-compiler", "-allow-unsupported-compiler", SWITCH, "no host compiler's version is checked"),
    translate("--archiver-binary", "-arbin", VALUE, "the archiver for `-lib`", does!(|p, a| p.request.paths.archiver = a.path())),
    translate("--cudart", "-cudart", VALUE, "`--cudart=`", |p, a| as_clang(p, Scope::All, &["--cudart", &a.text()])),
    ignore("--cudadevrt", "-cudadevrt", VALUE, "a device link takes from that library only what is used"),
    refuse("--libdevice-directory", "-ldir", VALUE, "libdevice comes from the toolkit; choose one with --cuda-path"),
    refuse("--target-directory", "-target-dir", VALUE, "the toolkit's folder for this machine is always used"),
    ignore("--use-local-env", "-use-local-env", SWITCH, WINDOWS),
    ignore("--force-cl-env-setup", "-force-cl-env-setup", SWITCH, WINDOWS),
    translate("--profile", "-pg", SWITCH, "`-pg` for the host", |p, _| as_clang(p, Scope::Host, &["-pg"])),
    translate("--debug", "-g", SWITCH, "`-g` for the host", |p, _| as_clang(p, Scope::Host, &["-g"])),
    translate("--device-debug", "-G", SWITCH, "full debugging for the device, unoptimised", does!(|p, _| device_debug(p, Scope::Device))),
    translate("--generate-line-info", "-lineinfo", SWITCH, "`-gline-directives-only` for the device", does!(|p, _| p.nvcc.line_info = true)),
    translate("--optimization-info", "-opt-info", VALUE, "`-Rpass=inline` for the device", |p, _| as_clang(p, Scope::Device, &["-Rpass=inline"])),
    translate("--optimize", "-O", VALUE, "`-O` for the host", |p, a| as_clang(p, Scope::Host, &[&format!("-O{}", a.text())])),
    ignore("--Ofast-compile", "-Ofc", VALUE, TUNES_NVCC),
    translate("--dopt", "-dopt", VALUE, "with `-G`, optimised code with line information", does!(|p, a| p.nvcc.optimized_debug = a.choice(&[("on", true)])?)),
    ignore("--dlink-time-opt", "-dlto", SWITCH, "the code is linked without NVIDIA's link-time optimiser"),
    ignore("--lto", "-lto", SWITCH, "as `-dlto`"),
    ignore("--gen-opt-lto", "-gen-opt-lto", SWITCH, "as `-dlto`"),
    translate("--ftemplate-backtrace-limit", "-ftemplate-backtrace-limit", VALUE, "the same", does!(|p, a| p.flag(FlagRole::Messages, [joined("-ftemplate-backtrace-limit=", &a.value)]))),
    translate("--ftemplate-depth", "-ftemplate-depth", VALUE, "the same", does!(|p, a| p.flag(FlagRole::Code, [joined("-ftemplate-depth=", &a.value)]))),
    translate("--no-exceptions", "-noeh", SWITCH, "`-fno-exceptions`", does!(|p, _| p.flag(FlagRole::Code, ["-fno-exceptions"]))),
    translate("--shared", "-shared", SWITCH, "the same", same),
    translate("--x", "-x", VALUE, "the language of every source", does!(|p, a| {
        p.nvcc.language = Some(Language::named(a.choice(&[("c", "c"), ("c++", "c++"), ("cu", "cuda")])?))
    })),
    translate("--std", "-std", VALUE, "the same", does!(|p, a| p.flag(FlagRole::Code, [joined("-std=", &a.value)]))),
    ignore("--no-host-device-initializer-list", "-nohdinitlist", SWITCH, ALWAYS),
    ignore("--no-host-device-move-forward", "-nohdmoveforward", SWITCH, ALWAYS),
    translate("--expt-relaxed-constexpr", "-expt-relaxed-constexpr", SWITCH, "defines its macro; clang always allows this", does!(|p, _| p.flag(FlagRole::Code, ["-D__CUDACC_RELAXED_CONSTEXPR__"]))),
    translate("--extended-lambda", "-extended-lambda", SWITCH, "defines its macro; clang always allows this", does!(|p, _| p.flag(FlagRole::Code, ["-D__CUDACC_EXTENDED_LAMBDA__"]))),
    translate("--expt-extended-lambda", "-expt-extended-lambda", SWITCH, "as `-extended-lambda`", does!(|p, _| p.flag(FlagRole::Code, ["-D__CUDACC_EXTENDED_LAMBDA__"]))),
    translate("--machine", "-m", VALUE, "only 64 is accepted", |_, a| a.choice(&[("64", ())])),
    ignore("--m64", "-m64", SWITCH, "it is the default"),
    translate("--compiler-options", "-Xcompiler", VALUE, "flags for the host pass; those that define macros reach all", host::options),
    translate("--linker-options", "-Xlinker", VALUE, "the same, for each item", does!(|p, a| tool_words(a).into_iter().for_each(|word| p.link_words(["-Xlinker".into(), word])))),
    translate("--archive-options", "-Xarchive", VALUE, "words for the archiver", does!(|p, a| p.request.tool_args.archiver.extend(tool_words(a)))),
    translate("--ptxas-options", "-Xptxas", VALUE, "`-Xcuda-ptxas` for each item", does!(|p, a| ptxas(p, tool_words(a)))),
    translate("--nvlink-options", "-Xnvlink", VALUE, "words for nvlink", does!(|p, a| p.request.tool_args.device_linker.extend(tool_words(a)))),
    translate("--fatbin-options", "-Xfatbin", VALUE, "`-Xcuda-fatbinary` for each item", does!(|p, a| p.request.tool_args.fatbinary.extend(tool_words(a)))),
    ignore("--cudafe-options", "-Xcudafe", VALUE, "NVIDIA's front end does not run"),
    ignore("--cicc-options", "-Xcicc", VALUE, TUNES_NVCC),
    translate("--static-global-template-stub", "-static-global-template-stub", VALUE, "each object launches its own instance of a kernel template", does!(|p, a| p.request.static_template_stubs = Some(truth(a)?))),
    translate("--device-entity-has-hidden-visibility", "-device-entity-has-hidden-visibility", VALUE, "`true` is left to nvcc; CUDA 13's default gives protected visibility", does!(|p, a| p.request.hidden_entities = Some(truth(a)?))),
    translate("--forward-unknown-to-host-compiler", "-forward-unknown-to-host-compiler", SWITCH, "unknown flags go to the host pass and the link", |_, _| Ok(())),
    translate("--forward-unknown-to-host-linker", "-forward-unknown-to-host-linker", SWITCH, "the same as the last", |_, _| Ok(())),
    translate("--forward-unknown-opts", "-forward-unknown-opts", SWITCH, "the same as the last", |_, _| Ok(())),
    ignore("--dont-use-profile", "-noprof", SWITCH, "`nvcc.profile` is never read"),
    translate("--dryrun", "-dryrun", SWITCH, "`-###`", does!(|p, _| p.request.dry_run = true)),
    translate("--verbose", "-v", SWITCH, "the same", same),
    ignore("--threads", "-t", VALUE, "passes always run in parallel, within the build's job limit"),
    ignore("--split-compile", "-split-compile", VALUE, TUNES_NVCC),
    ignore("--split-compile-extended", "-split-compile-extended", VALUE, TUNES_NVCC),
    refuse("--fdevice-syntax-only", "-fdevice-syntax-only", SWITCH, "its output would not run; use 'fatcc -fsyntax-only'"),
    refuse("--fdevice-time-trace", "-fdevice-time-trace", VALUE, "use --trace=FILE for a timeline of the jobs"),
    translate("--keep", "-keep", SWITCH, "`-save-temps`", does!(|p, _| p.nvcc.keep = true)),
    translate("--keep-dir", "-keep-dir", VALUE, "the folder for `-keep`", does!(|p, a| p.nvcc.keep_folder = a.path())),
    translate("--save-temps", "-save-temps", SWITCH, "the same", does!(|p, _| p.nvcc.keep = true)),
    refuse("--clean-targets", "-clean", SWITCH, "fatcc deletes none of your files; remove the outputs yourself"),
    refuse("--time", "-time", VALUE, "use --trace=FILE for a timeline of the jobs"),
    translate("--run-args", "-run-args", VALUE, "arguments for `-run`", does!(|p, a| p.nvcc.run_args.extend(tool_words(a)))),
    ignore("--input-drive-prefix", "-idp", VALUE, WINDOWS),
    ignore("--dependency-drive-prefix", "-ddp", VALUE, WINDOWS),
    ignore("--drive-prefix", "-dp", VALUE, WINDOWS),
    translate("--dependency-target-name", "-MT", VALUE, "the same", same),
    ignore("--no-align-double", "-no-align-double", SWITCH, "it is for 32-bit hosts"),
    translate("--no-device-link", "-nodlink", SWITCH, "links the host code alone", does!(|p, _| p.request.no_device_link = true)),
    translate("--gpu-architecture", "-arch", VALUE, "`--offload-arch`; `sm_80` also embeds its PTX", does!(|p, a| p.nvcc.arch = Some(a.clone()))),
    translate("--gpu-code", "-code", VALUE, "the images to make from `-arch`", does!(|p, a| p.nvcc.codes.push(a.clone()))),
    translate("--generate-code", "-gencode", VALUE, "exactly the images named", does!(|p, a| p.request.targets.extend(gencode(a)?))),
    translate("--relocatable-device-code", "-rdc", VALUE, "`-fgpu-rdc`", does!(|p, a| p.request.relocatable = truth(a)?)),
    translate("--entries", "-e", VALUE, "ptxas's `--entry`", does!(|p, a| ptxas(p, [joined("--entry=", &a.value)]))),
    translate("--maxrregcount", "-maxrregcount", VALUE, "the same, for ptxas", does!(|p, a| ptxas(p, [format!("--maxrregcount={}", a.number::<u32>("a number")?).into()]))),
    translate("--use_fast_math", "-use_fast_math", SWITCH, "approximate functions, `-ftz=true -prec-div=false -prec-sqrt=false`", does!(|p, _| p.nvcc.fast_math = true)),
    translate("--ftz", "-ftz", VALUE, "`-fgpu-flush-denormals-to-zero`", does!(|p, a| p.nvcc.flush_denormals = Some(truth(a)?))),
    translate("--prec-div", "-prec-div", VALUE, "the back end's division mode", does!(|p, a| p.nvcc.precise_division = Some(truth(a)?))),
    translate("--prec-sqrt", "-prec-sqrt", VALUE, "the back end's square root mode", does!(|p, a| p.nvcc.precise_sqrt = Some(truth(a)?))),
    translate("--fmad", "-fmad", VALUE, "`-ffp-contract`, and the same for ptxas", does!(|p, a| p.nvcc.fused_multiply_add = Some(truth(a)?))),
    ignore("--extra-device-vectorization", "-extra-device-vectorization", SWITCH, TUNES_NVCC),
    translate("--default-stream", "-default-stream", VALUE, "`-fgpu-default-stream=` and its macro", |p, a| {
        let per_thread: &[&str] = &["-fgpu-default-stream=per-thread", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"];
        as_clang(p, Scope::All, a.choice(&[("legacy", &[][..]), ("null", &[]), ("per-thread", per_thread)])?)
    }),
    translate("--disable-warnings", "-w", SWITCH, "the same, for ptxas too", does!(|p, _| { p.flag(FlagRole::Messages, ["-w"]); ptxas(p, ["--disable-warnings".into()]) })),
    ignore("--keep-device-functions", "-keep-device-functions", SWITCH, "clang keeps external device functions in PTX"),
    ignore("--source-in-ptx", "-src-in-ptx", SWITCH, "it only adds comments"),
    ignore("--restrict", "-restrict", SWITCH, "it only permits an optimisation; write `__restrict__`"),
    translate("--Wreorder", "-Wreorder", SWITCH, "the same", same),
    ignore("--Wdefault-stream-launch", "-Wdefault-stream-launch", SWITCH, NO_SUCH_WARNING),
    ignore("--Wmissing-launch-bounds", "-Wmissing-launch-bounds", SWITCH, NO_SUCH_WARNING),
    ignore("--Wext-lambda-captures-this", "-Wext-lambda-captures-this", SWITCH, NO_SUCH_WARNING),
    translate("--Wno-deprecated-declarations", "-Wno-deprecated-declarations", SWITCH, "the same", same),
    ignore("--Wno-deprecated-gpu-targets", "-Wno-deprecated-gpu-targets", SWITCH, NO_SUCH_WARNING),
    translate("--Werror", "-Werror", VALUE, "`-Werror=` for the warnings that nvcc and clang share", warnings::as_errors),
    translate("--resource-usage", "-res-usage", SWITCH, "`-Xcuda-ptxas -v`", does!(|p, _| ptxas(p, ["-v".into()]))),
    refuse("--extensible-whole-program", "-ewp", SWITCH, "clang has no such mode; use -rdc=true"),
    translate("--no-compress", "-no-compress", SWITCH, "fatbinary's `--compress=false`", does!(|p, _| p.request.tool_args.fatbinary.push("--compress=false".into()))),
    refuse("--qpp-config", "-qpp-config", VALUE, "it is for QNX"),
    translate("--compile-as-tools-patch", "-astoolspatch", SWITCH, "the same, for ptxas", does!(|p, _| ptxas(p, ["--compile-as-tools-patch".into()]))),
    translate("--list-gpu-code", "-code-ls", SWITCH, "lists what this toolchain builds", does!(|p, _| p.request.query = Some(Query::RealArchitectures))),
    translate("--list-gpu-arch", "-arch-ls", SWITCH, "lists what this toolchain builds", does!(|p, _| p.request.query = Some(Query::VirtualArchitectures))),
    ignore("--display-error-number", "-err-no", SWITCH, NUMBERED),
    ignore("--no-display-error-number", "-no-err-no", SWITCH, NUMBERED),
    ignore("--diag-error", "-diag-error", VALUE, NUMBERED),
    ignore("--diag-suppress", "-diag-suppress", VALUE, NUMBERED),
    ignore("--diag-warn", "-diag-warn", VALUE, NUMBERED),
    refuse("--host-linker-script", "-hls", VALUE, "fatcc writes no linker script for the host; link with -r alone"),
    refuse("--augment-host-linker-script", "-aug-hls", SWITCH, "fatcc writes no linker script for the host; link with -r alone"),
    translate("--host-relocatable-link", "-r", SWITCH, "the same", same),
    translate("--brief-diagnostics", "-brief-diag", VALUE, "`-fno-caret-diagnostics`", does!(|p, a| {
        p.flag(FlagRole::Messages, [if truth(a)? { "-fno-caret-diagnostics" } else { "-fcaret-diagnostics" }])
    })),
    ignore("--jump-table-density", "-jtd", VALUE, TUNES_NVCC),
    refuse("--relocatable-ptx", "-reloc-ptx", SWITCH, "a device link keeps no PTX here; name each GPU with -gencode"),
    translate("--device-stack-protector", "-device-stack-protector", VALUE, "only false is accepted", |_, a| a.choice(&[("false", ())])),
    translate("--compress-mode", "-compress-mode", VALUE, "the same, for fatbinary", does!(|p, a| p.request.tool_args.fatbinary.push(joined("--compress-mode=", &a.value)))),
    ignore("--frandom-seed", "-frandom-seed", VALUE, "the output holds nothing random"),
    translate("--help", "-h", SWITCH, "this list", same),
    translate("--version", "-V", SWITCH, "the toolkit's release, in nvcc's words", does!(|p, _| p.request.query = Some(Query::Version))),
    translate("--options-file", "-optf", VALUE, "reads more flags from each file", options_files),

    refuse("--enable-tile", "-enable-tile", SWITCH, TILES),
    refuse("--tile-preview", "-tile-preview", VALUE, TILES),
    refuse("--tile-only", "-tile-only", SWITCH, TILES),
    refuse("--tilebc", "-tilebc", SWITCH, TILES),
    refuse("--tilecubin", "-tilecubin", SWITCH, TILES),
    refuse("--tilefatbin", "-tilefatbin", SWITCH, TILES),
    ignore("--tileiras-options", "-Xtileiras", VALUE, "there is no tile code"),
    ignore("--simt-only", "-simt-only", SWITCH, "it is the default"),
    translate("--stdlib", "-stdlib", VALUE, "the same", does!(|p, a| p.flag(FlagRole::Code, [joined("-stdlib=", &a.value)]))),
    refuse("--apply-controls", "-apply-controls", VALUE, "only NVIDIA's compiler reads such a file"),
    ignore("--prune", "-prune", SWITCH, "it only saves space, as 'fatcc trim' does"),
    ignore("--nvprune-options", "-Xnvprune", VALUE, "as `-prune`"),
    translate("--verbose2", "-v2", SWITCH, "`-v`", does!(|p, _| p.request.verbose = true)),
    translate("--fmax-errors", "-fmax-errors", VALUE, "`-ferror-limit=`", does!(|p, a| p.flag(FlagRole::Messages, [format!("-ferror-limit={}", a.number::<u32>("a number")?)]))),
    ignore("--fdevice-time-trace-granularity", "-fdevice-time-trace-granularity", VALUE, "there is no such trace"),
    translate("--Wconversion", "-Wconversion", SWITCH, "the same", same),
    translate("--relocatable-link", "-r", SWITCH, "the same", same),
    ignore("--concat", "-concat", SWITCH, "it only saves space"),
    refuse("--sanitize", "-sanitize", VALUE, SANITIZES),
    refuse("--fdevice-sanitize", "-fdevice-sanitize", VALUE, SANITIZES),
    ignore("--jobserver", "-jobserver", SWITCH, "make's jobserver is always used"),
    ignore("--skip-ptx-semantics-check", "-skip-ptx-semantics-check", SWITCH, "PTX that is only embedded is not checked"),
    ignore("--utf-8", "-utf-8", SWITCH, "it is the default"),
    refuse("--safety-compatibility", "-safety-compat", SWITCH, "only NVIDIA's compiler has this mode"),
];
