//! clang's options: those that fatcc acts on, and those whose value must not be taken for an input.
//! Any other flag reaches every pass as it is.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_target::{Target, Vendor};

use super::actions::{add_targets, device_debug, ptx_rule, remove_targets};
use crate::parser::{OptionEffect, Parser, does};
use crate::table::ValueSyntax::{self, Either, Joined, JoinedAndSeparate, Separate, Switch, Valued};
use crate::table::{WrittenOption, joined, lossy};
use crate::{
    FlagRole, Language, LinkItem, LinkedRuntime, OptionError, Query, SaveTemps, Scope, Sides, Stage, UnitIds,
};

pub(super) struct Row {
    pub names: &'static [&'static str],
    pub form: ValueSyntax,
    pub action: OptionEffect,
    /// What `--help` calls the value.
    pub value: &'static str,
    /// Empty for an option that `--help` leaves out.
    pub help: &'static str,
    /// Whether it is one of [`Request::offload_options`](crate::Request::offload_options).
    is_offloading: bool,
}

const fn row(names: &'static [&'static str], form: ValueSyntax, action: OptionEffect) -> Row {
    Row { names, form, action, value: "", help: "", is_offloading: false }
}

const fn offloading(names: &'static [&'static str], form: ValueSyntax, action: OptionEffect) -> Row {
    Row { is_offloading: true, ..row(names, form, action) }
}

impl Row {
    const fn help(self, value: &'static str, help: &'static str) -> Self {
        Self { value, help, ..self }
    }

    /// The option as clang takes it, which is in fewer forms than fatcc does.
    fn spelled(&self, arg: &WrittenOption) -> Vec<OsString> {
        match self.form {
            ValueSyntax::Valued if arg.name.starts_with("-X") => vec![arg.name.into(), arg.value.clone()],
            ValueSyntax::Valued => vec![joined(&format!("{}=", arg.name), &arg.value)],
            ValueSyntax::Switch if !arg.name.contains('=') => vec![self.names[0].into()],
            _ => arg.words.clone(),
        }
    }
}

const CODE: OptionEffect = does!(|p, a| p.flag(FlagRole::Code, &a.words));
const MESSAGES: OptionEffect = does!(|p, a| p.flag(FlagRole::Messages, &a.words));
const DEBUG: OptionEffect = does!(|p, a| p.flag(FlagRole::Debug, &a.words));
const SIDE_OUTPUT: OptionEffect = does!(|p, a| p.flag(FlagRole::SideOutput, &a.words));
const LINKER: OptionEffect = does!(|p, a| p.link_words(&a.words));
const ASK_CLANG: OptionEffect = does!(|p, _| p.request.query = Some(Query::Clang));

#[rustfmt::skip]
pub(super) static TABLE: &[Row] = &[
    // Stages and outputs.
    row(&["-o"], Either, output).help("FILE", "Write the output here; '-' is standard output"),
    row(&["--output"], Valued, does!(|p, a| p.request.output = a.path())),
    row(&["-c", "--compile"], Switch, does!(|p, _| p.stop_at(Stage::Object))).help("", "Compile, but do not link"),
    row(&["-S", "--assemble"], Switch, does!(|p, _| p.stop_at(Stage::Assembly))).help("", "Stop at assembly or PTX"),
    row(&["-E", "--preprocess"], Switch, does!(|p, _| p.stop_at(Stage::Preprocess))).help("", "Preprocess every pass"),
    row(&["-fsyntax-only"], Switch, does!(|p, _| p.stop_at(Stage::Syntax))).help("", "Check every pass and write nothing"),
    row(&["-emit-llvm"], Switch, does!(|p, _| p.request.emit_llvm = true)).help("", "With -S or -c, stop at LLVM IR"),
    row(&["--emit-static-lib"], Switch, does!(|p, _| p.stop_at(Stage::Archive))),
    offloading(&["--offload-device-only", "--cuda-device-only"], Switch, does!(|p, _| p.request.sides = Sides::Device)).help("", "Run only the device passes"),
    offloading(&["--offload-host-only", "--cuda-host-only"], Switch, does!(|p, _| p.request.sides = Sides::Host)).help("", "Run only the host pass"),
    offloading(&["--offload-host-device", "--cuda-compile-host-device"], Switch, does!(|p, _| p.request.sides = Sides::Both)),
    offloading(&["--gpu-bundle-output", "-fhip-bundle-device-output"], Switch, does!(|p, _| p.request.bundle = Some(true))).help("", "One output, however many targets"),
    offloading(&["--no-gpu-bundle-output", "-fno-hip-bundle-device-output"], Switch, does!(|p, _| p.request.bundle = Some(false))).help("", "One output for each target"),
    row(&["-save-temps", "--save-temps"], Switch, does!(|p, _| p.request.save_temps = Some(SaveTemps::In(PathBuf::new())))).help("", "Keep every stage of every pass"),
    row(&["-save-temps=", "--save-temps="], Joined, does!(|p, a| {
        p.request.save_temps = Some(a.choice(&[("cwd", SaveTemps::In(PathBuf::new())), ("obj", SaveTemps::BesideOutput)])?)
    })),
    row(&["-x"], Either, does!(|p, a| p.language = (a.value != "none").then(|| Language::named(&a.text())))).help("LANGUAGE", "The language of the inputs that follow: cuda, hip, c++, none"),
    row(&["--language"], Valued, does!(|p, a| p.language = (a.value != "none").then(|| Language::named(&a.text())))),

    // Targets.
    row(&["--offload-arch", "--cuda-gpu-arch", "--amdgpu-target", "--offloading-target-id", "-offloading-target-id"], Valued,
        add_targets).help("LIST", "Build for these GPUs: sm_90, compute_90, gfx90a:xnack+, native"),
    row(&["--no-offload-arch", "--no-cuda-gpu-arch"], Valued, remove_targets).help("LIST", "Drop these targets, or 'all'"),
    row(&["--offload-arch-tool", "--nvptx-arch-tool", "--amdgpu-arch-tool"], Valued, does!(|p, a| p.request.paths.gpu_probe = a.path())).help("PROGRAM", "Ask this program which GPUs are native"),
    offloading(&["--cuda-include-ptx"], Valued, ptx_rule).help("LIST", "Embed PTX for these targets, or 'all'"),
    offloading(&["--no-cuda-include-ptx"], Valued, ptx_rule).help("LIST", "Embed no PTX for them"),
    row(&["-Xarch_"], JoinedAndSeparate, confine).help("WHERE FLAG", "A flag for 'host', 'device' or one target alone"),
    row(&["--target", "-target"], Valued, does!(|p, a| { p.request.triple = Some(a.text()); p.flag(FlagRole::Code, [format!("--target={}", a.text())]) })),

    // Device code.
    row(&["-G"], Switch, does!(|p, _| device_debug(p, Scope::All))).help("", "-g with --cuda-noopt-device-debug"),
    offloading(&["--cuda-noopt-device-debug"], Switch, does!(|p, a| p.request.noopt_device_debug = Some(a.name))).help("", "With -g, full device debugging; ptxas does not optimise"),
    offloading(&["--no-cuda-noopt-device-debug"], Switch, does!(|p, _| p.request.noopt_device_debug = None)),
    row(&["-Xcuda-ptxas"], Valued, does!(|p, a| p.request.tool_args.ptxas.push((p.scope, a.value.clone())))).help("WORD", "Pass a word to ptxas"),
    offloading(&["-Xcuda-fatbinary"], Valued, does!(|p, a| p.request.tool_args.fatbinary.push(a.value.clone()))).help("WORD", "Pass a word to fatbinary"),
    offloading(&["-Xoffload-linker"], JoinedAndSeparate, does!(|p, a| p.request.tool_args.device_linker.push(a.value.clone()))).help(" WORD", "Pass a word to nvlink or lld"),
    row(&["--jit-matches-ptxas"], Switch, does!(|p, _| p.request.jit_matches_ptxas = true)).help("", "Record ptxas's options with the embedded PTX"),
    row(&["--no-jit-matches-ptxas"], Switch, does!(|p, _| p.request.jit_matches_ptxas = false)),
    offloading(&["-fgpu-rdc", "-fcuda-rdc"], Switch, does!(|p, _| p.request.relocatable = true)).help("", "Let device code call across files"),
    offloading(&["-fno-gpu-rdc", "-fno-cuda-rdc"], Switch, does!(|p, _| p.request.relocatable = false)),
    offloading(&["-foffload-lto", "-foffload-lto=full", "-foffload-lto=thin"], Switch, does!(|p, _| p.request.device_lto = true)).help("", "With -fgpu-rdc, optimise device code across files"),
    offloading(&["-fno-offload-lto"], Switch, does!(|p, _| p.request.device_lto = false)),
    offloading(&["-fhip-emit-relocatable"], Switch, does!(|p, _| p.request.emit_relocatable = true)),
    offloading(&["-fno-hip-emit-relocatable"], Switch, does!(|p, _| p.request.emit_relocatable = false)),
    offloading(&["--offload-new-driver"], Switch, does!(|p, _| p.request.new_driver = Some(true))),
    offloading(&["--no-offload-new-driver"], Switch, does!(|p, _| p.request.new_driver = Some(false))),
    row(&["--cuda-emit-nvcc-abi"], Switch, does!(|p, _| p.request.nvcc_abi = true)).help("", "With -fgpu-rdc, make objects in nvcc's format"),
    offloading(&["--offload-compress"], Switch, does!(|p, _| p.request.compress = true)).help("", "Compress the fat binary"),
    offloading(&["--no-offload-compress"], Switch, does!(|p, _| p.request.compress = false)),
    offloading(&["--offload-compression-level"], Valued, does!(|p, a| p.request.compression_level = Some(a.number("a zstd level")?))),
    offloading(&["-cuid="], Joined, does!(|p, a| p.request.unit_id = a.path().map(Into::into))).help("ID", "The id that the passes of a source share"),
    offloading(&["-fuse-cuid="], Joined, does!(|p, a| {
        p.request.unit_ids = a.choice(&[("hash", UnitIds::Hash), ("random", UnitIds::Random), ("none", UnitIds::None)])?
    })),

    // Toolchains.
    row(&["--cuda-path"], Valued, does!(|p, a| p.request.paths.cuda = a.path())).help("FOLDER", "The CUDA toolkit"),
    row(&["--ptxas-path"], Valued, does!(|p, a| p.request.paths.ptxas = a.path())),
    row(&["--rocm-path"], Valued, does!(|p, a| p.request.paths.rocm = a.path())).help("FOLDER", "ROCm"),
    row(&["--hip-path"], Valued, does!(|p, a| p.request.paths.hip = a.path())),
    row(&["--rocm-device-lib-path", "--hip-device-lib-path"], Valued, does!(|p, a| p.request.paths.device_libraries = a.path())).help("FOLDER", "ROCm's device libraries"),

    // Dependency lists.
    row(&["-M", "--dependencies", "-MM", "--user-dependencies"], Switch, does!(|p, a| {
        p.stop_at(Stage::Dependencies);
        p.request.dependencies.wanted = true;
        p.request.dependencies.system = matches!(a.name, "-M" | "--dependencies")
    })),
    row(&["-MD", "--write-dependencies", "-MMD", "--write-user-dependencies"], Switch, does!(|p, a| {
        p.request.dependencies.wanted = true;
        p.request.dependencies.system = matches!(a.name, "-MD" | "--write-dependencies")
    })).help("", "Write one depfile for all passes; also -MMD -M -MM -MF -MT -MQ -MP"),
    row(&["-MF"], Either, does!(|p, a| p.request.dependencies.file = a.path())),
    row(&["-MT", "-MQ"], Either, does!(|p, a| p.request.dependencies.targets.push((a.value.clone(), a.name == "-MQ")))),
    row(&["-MP"], Switch, does!(|p, _| p.request.dependencies.phony = true)),
    row(&["-Wp,"], Joined, preprocessor_options),

    // Linking.
    row(&["--cudart"], Valued, does!(|p, a| {
        p.request.runtime = Some(a.choice(&[("static", LinkedRuntime::Static), ("shared", LinkedRuntime::Shared), ("none", LinkedRuntime::None)])?)
    })).help("KIND", "The CUDA runtime to link: static (the default), shared or none"),
    row(&["-no-hip-rt"], Switch, does!(|p, _| p.request.runtime = Some(LinkedRuntime::None))),
    row(&["--hip-link"], Switch, does!(|p, _| p.request.hip_link = true)),
    row(&["--offload-link"], Switch, does!(|p, _| p.request.offload_link = true)),
    row(&["-l"], Either, does!(|p, a| p.request.link.push(LinkItem::Library(a.value.clone())))),
    row(&["-L"], Either, does!(|p, a| p.request.link.extend(a.path().map(LinkItem::Folder)))),
    row(&["--library-directory"], Valued, does!(|p, a| p.request.link.extend(a.path().map(LinkItem::Folder)))),
    row(&["-r"], Switch, does!(|p, _| p.request.partial_link = true)),
    row(&["-Wl,", "-fuse-ld=", "--ld-path="], Joined, LINKER),
    row(&["-Xlinker", "-z", "-e", "-rpath", "-filelist", "-framework", "-weak_framework", "-install_name"], Separate, LINKER),
    row(&["-T", "-u"], Either, LINKER),
    row(&["--for-linker", "--force-link"], Valued, LINKER),
    row(&["-shared", "--shared", "-rdynamic", "-pie", "-no-pie", "-s", "-nostdlib", "-nostdlib++", "-nostartfiles",
          "-nodefaultlibs", "-static-libgcc", "-static-libstdc++", "-shared-libgcc", "-static-pie"], Switch, LINKER),

    // Running.
    row(&["--offload-jobs"], Valued, does!(|p, a| {
        p.request.jobs = if a.value == "jobserver" { None } else { Some(a.number::<NonZeroUsize>("a number above 0, or 'jobserver'")?) }
    })).help("N", "Run at most this many tools at once"),
    row(&["--trace"], Valued, does!(|p, a| p.request.trace = a.path())).help("FILE", "Write a timeline that Perfetto opens"),
    row(&["--explain"], Switch, does!(|p, _| p.request.explain = true)).help("", "Print each decision and its reason; compile nothing"),
    row(&["-###"], Switch, does!(|p, _| p.request.dry_run = true)).help("", "Print the commands; run none"),
    row(&["-v", "--verbose"], Switch, does!(|p, _| p.request.verbose = true)).help("", "Print the commands and run them all, cached or not"),
    row(&["-fcolor-diagnostics", "-fdiagnostics-color"], Switch, does!(|p, _| p.request.color = Some(true))),
    row(&["-fno-color-diagnostics", "-fno-diagnostics-color"], Switch, does!(|p, _| p.request.color = Some(false))),
    row(&["-fdiagnostics-color="], Joined, does!(|p, a| p.request.color = a.choice(&[("always", Some(true)), ("never", Some(false)), ("auto", None)])?)),
    row(&["--version"], Switch, does!(|p, _| p.request.query = Some(Query::Version))).help("", "Print the versions of fatcc and clang"),
    row(&["--help", "-help", "-h"], Switch, does!(|p, _| p.request.query = Some(Query::Help))).help("", "Print this"),
    row(&["--print-runtime"], Switch, does!(|p, _| p.request.query = Some(Query::Runtime))).help("", "Print the flags that another linker needs for these sources"),
    row(&["-print-", "--print-", "--autocomplete="], Joined, ASK_CLANG),
    row(&["-dumpversion", "-dumpfullversion", "-dumpmachine", "--help-hidden"], Switch, ASK_CLANG),

    // Flags for clang whose kind matters.
    row(&["-O"], Joined, does!(|p, a| p.flag(FlagRole::Optimization, &a.words))),
    row(&["--optimize"], Switch, does!(|p, _| p.flag(FlagRole::Optimization, ["-O1"]))),
    row(&["--optimize="], Joined, does!(|p, a| p.flag(FlagRole::Optimization, [format!("-O{}", a.text())]))),
    row(&["-g", "--debug", "-g0", "-g1", "-g2", "-g3", "-gmlt", "-gline-tables-only", "-gline-directives-only", "-gfull", "-gused",
          "-ggdb", "-ggdb0", "-ggdb1", "-ggdb2", "-ggdb3", "-glldb", "-gsce", "-gdbx",
          "-gdwarf", "-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5"], Switch, DEBUG),
    row(&["-W", "-R", "-fdiagnostics-", "-ferror-limit=", "-fmessage-length=", "-pedantic", "-ftemplate-backtrace-limit="], Joined, MESSAGES),
    row(&["-w", "-pipe", "-H"], Switch, MESSAGES),
    row(&["-Wa,"], Joined, CODE),
    row(&["-ffile-prefix-map=", "-fdebug-prefix-map=", "-fmacro-prefix-map=", "-fcoverage-prefix-map=", "-ffile-compilation-dir=",
          "-fdebug-compilation-dir="], Joined, does!(|p, a| p.flag(FlagRole::PrefixMap, &a.words))),
    row(&["-gsplit-dwarf", "-ftime-trace", "-fsave-optimization-record", "-foptimization-record-", "-save-stats", "--save-stats"], Joined, SIDE_OUTPUT),
    row(&["--coverage", "-coverage", "-ftest-coverage", "-fprofile-arcs", "-fstack-usage"], Switch, SIDE_OUTPUT),
    row(&["-MJ"], Either, SIDE_OUTPUT),
    row(&["--serialize-diagnostics", "-serialize-diagnostics", "-dumpdir", "-gen-cdb-fragment-path"], Separate, SIDE_OUTPUT),
    row(&["-flto", "-fsanitize=", "-fembed-bitcode", "-ffat-lto-objects", "-mcmodel=", "-mlarge-data-threshold="], Joined,
        does!(|p, a| p.flag(FlagRole::Instrumentation, &a.words))),

    // Flags for clang that only need their value kept with them.
    row(&["-D", "-U", "-I", "-F", "-B", "-A", "-include", "-imacros", "-isystem", "-isystem-after", "-iquote", "-idirafter", "-isysroot",
          "-iprefix", "-iwithprefix", "-iwithprefixbefore", "-iwithsysroot", "-iframework", "-iframeworkwithsysroot", "-iapinotes-modules",
          "-ivfsoverlay", "-cxx-isystem", "-stdlib++-isystem", "-working-directory", "-dsym-dir", "-vfsoverlay", "--vfsoverlay"], Either, CODE),
    row(&["--sysroot", "--include", "--imacros", "--define-macro", "--undefine-macro", "--include-directory", "--include-directory-after",
          "--include-prefix", "--include-with-prefix", "--include-with-prefix-after", "--include-with-prefix-before", "--param", "--prefix",
          "--config", "--std", "--stdlib", "--rtlib", "--assert", "--encoding", "--system-header-prefix", "--no-system-header-prefix",
          "-resource-dir", "-specs", "--specs", "-object-file-name", "-hlsl-entry", "-Xclang", "-mllvm", "-Xclangas"], Valued, CODE),
    row(&["-include-pch", "-Xpreprocessor", "-Xassembler", "-Xanalyzer", "-Xopenmp-target", "-mmlir", "-mthread-model", "-meabi",
          "-gcc-toolchain", "-imultilib", "-iapinotes-path", "-dependency-dot", "-dependency-file", "-module-dependency-dir",
          "-fdebug-compilation-dir", "-fmodules-user-build-path", "-fmodule-implementation-of", "-ftrapv-handler", "-fnew-alignment",
          "-fxray-instruction-threshold", "-ccc-install-dir", "-ccc-gcc-name", "-darwin-target-variant", "-darwin-target-variant-triple",
          "-arcmt-migrate-report-output", "-ccc-arcmt-migrate", "-ccc-objcmt-migrate", "--analyzer-output", "-undefined", "-b",
          "-fexperimental-openacc-macro-override"], Separate, CODE),
    row(&["-Xopenmp-target=", "-Xoffload-compiler"], JoinedAndSeparate, CODE),
    // Flags for other systems and languages, which clang takes and ignores.
    row(&["--CLASSPATH", "--bootclasspath", "--classpath", "--dyld-prefix", "--extdirs", "--output-class-directory", "--resource"], Valued, CODE),
    row(&["-Xmicrosoft-visualc-tools-root", "-Xmicrosoft-visualc-tools-version", "-Xmicrosoft-windows-sdk-root",
          "-Xmicrosoft-windows-sdk-version", "-Xmicrosoft-windows-sys-root", "-validator-version", "-arch_only"], Separate, CODE),
    row(&["-alias_list", "-allowable_client", "-bundle_loader", "-client_name", "-compatibility_version", "-current_version", "-dylib_file",
          "-dylinker_install_name", "-exported_symbols_list", "-force_load", "-image_base", "-init", "-lazy_framework", "-lazy_library",
          "-multiply_defined", "-multiply_defined_unused", "-pagezero_size", "-read_only_relocs", "-reexport_framework", "-reexport_library",
          "-seg1addr", "-seg_addr_table", "-seg_addr_table_filename", "-segs_read_only_addr", "-segs_read_write_addr", "-sub_library",
          "-sub_umbrella", "-umbrella", "-unexported_symbols_list", "-weak_library", "-weak_reference_mismatches"], Separate, LINKER),
    // These begin like -o and -u.
    row(&["-objc", "-undef", "-unwindlib="], Joined, CODE),
];

/// Reads the option that `word` begins. As in clang, the longest name that fits wins.
pub(crate) fn option(parser: &mut Parser, word: OsString) -> Result<(), OptionError> {
    let names = TABLE.iter().flat_map(|row| row.names.iter().map(move |&name| (name, row)));
    let found = names.filter(|(name, row)| row.form.matches(name, &word)).max_by_key(|(name, _)| name.len());
    let Some((name, row)) = found else {
        parser.flag(FlagRole::Code, [word]);
        return Ok(());
    };
    let arg = row.form.take(name, word, &mut parser.words)?;
    if row.is_offloading && parser.scope == Scope::All {
        parser.request.offload_options.extend(row.spelled(&arg));
    }
    (row.action)(parser, &arg)
}

// These options need the table themselves.

/// `-o`, unless the word is a long option such as `--offload-arch` that has lost a dash.
fn output(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    let doubled = joined("-", &arg.words[0]);
    let mut long_names = TABLE.iter().flat_map(|row| row.names).filter(|name| name.starts_with("--off"));
    if let Some(name) = long_names.find(|name| ValueSyntax::Valued.matches(name, &doubled)) {
        return Err(OptionError::Unknown {
            flag: lossy(&arg.words[0]),
            hint: format!("did you mean '{name}'?"),
        });
    }
    parser.request.output = arg.path();
    Ok(())
}

/// `-Xarch_<where> OPTION`.
fn confine(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    let scope = match lossy(&arg.words[0]).trim_start_matches(arg.name) {
        "host" => Scope::Host,
        "device" => Scope::Device,
        std::env::consts::ARCH => Scope::Host,
        name => match (Target::parse_or_unlisted(name), Vendor::of_triple(name)) {
            (Ok(target), _) => Scope::Target(target),
            (_, Some(vendor)) => Scope::Vendor(vendor),
            // Another CPU, most likely. clang takes any name, and knows whether it applies.
            _ => return CODE(parser, arg),
        },
    };
    let mut words = vec![arg.value.clone()];
    // An option with a separate value is written with the prefix twice.
    if ["-Xcuda-ptxas", "-Xclang", "-mllvm"].iter().any(|name| arg.value == *name)
        && parser.words.front() == arg.words.first()
    {
        words.extend(parser.words.drain(..parser.words.len().min(2)).skip(1));
    }
    if !arg.value.as_bytes().starts_with(b"-") {
        return Err(arg.invalid("an option, with its value joined to it"));
    }
    let confined = |parser: &Parser| parser.request.flags.len() + parser.request.tool_args.ptxas.len();
    let before = confined(parser);
    parser.scoped(scope, |parser| parser.read(words, option))?;
    // Only those keep their scope in the request.
    if confined(parser) == before {
        parser.request.offload_options.extend(arg.words.iter().cloned());
    }
    Ok(())
}

/// `-Wp,-MD,FILE` asks for a depfile; anything else is the preprocessor's business.
fn preprocessor_options(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    match arg.value.as_bytes().split_once_str(",") {
        Some((mode @ (b"-MD" | b"-MMD"), file)) => {
            parser.read([mode, b"-MF", file].map(|word| OsStr::from_bytes(word).to_owned()), option)
        }
        _ => {
            parser.flag(FlagRole::Code, &arg.words);
            Ok(())
        }
    }
}
