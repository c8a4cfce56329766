//! Reading command lines.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use fatcc_options::{Dialect, Language, LinkItem, Offloading, Request, Scope, Stage, parse, response_file};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn read(dialect: Dialect, line: &str) -> Result<Request, String> {
    parse(dialect, line.split('|').map(Into::into).collect(), &|_| None).map_err(|error| error.to_string())
}

fn flags(request: &Request, scope: Scope) -> String {
    let words = request
        .flags
        .iter()
        .filter(|flag| flag.scope == scope && !flag.text().starts_with("-Wno-"))
        .flat_map(|flag| &flag.args);
    words.map(|word| word.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_value_is_never_an_input() {
    let request = read(
        Dialect::Clang,
        "-include|a.cu|-Xclang|b.cu|-MT|c.cu|-Xlinker|d.o|-x|hip|e.cpp|-x|none|f.c|-o|g.cu|--|-h.cu",
    )
    .unwrap();
    let inputs: Vec<_> =
        request.inputs.iter().map(|input| (input.path.to_str().unwrap(), input.language.name())).collect();
    assert_eq!(inputs, [("e.cpp", "hip"), ("f.c", "c"), ("./-h.cu", "cuda")]);
    let others =
        read(Dialect::Clang, "-Xarch_arm64|a.c|--dyld-prefix|b.c|-current_version|1|-lazy_library|c.a")
            .unwrap();
    assert_eq!(others.inputs, []);
    assert_eq!(read(Dialect::Clang, "x.cu|-o").unwrap_err(), "'-o' needs a value");
    assert_eq!(read(Dialect::Clang, "-E|-c|x.cu").unwrap().stage, Stage::Preprocess);
}

#[test]
fn clangs_dialect_borrows_what_clang_would_misread() {
    let request = read(Dialect::Clang, "-lineinfo|-lm|-use_fast_math|-extended-lambda|-compress-mode=size|-Xcompiler|-Wall -fPIC|-Werror|all-warnings|x.cu").unwrap();
    assert!(request.nvcc_source && request.inputs.len() == 1);
    assert_eq!(request.link[0], LinkItem::Library("m".into()));
    assert_eq!(flags(&request, Scope::Host), "-Wall -fPIC");
    assert!(
        flags(&request, Scope::Device).starts_with("-gline-directives-only -fgpu-approx-transcendentals")
    );
    assert!(
        !read(Dialect::Clang, "-Werror|x.cu|-std=c++17|-m64|-t|-O2|-MD|-isystem|x|-shared")
            .unwrap()
            .nvcc_source
    );
}

#[test]
fn nvccs_forms_are_alike() {
    let forms = [
        "-I|a,b|-O|2|-std|c++17|-o|x",
        "-Ia,b|-O2|-std=c++17|-o=x",
        "--include-path=a|--include-path|b|--optimize=2|--std|c++17|--output-file|x",
    ];
    let requests = forms.map(|line| read(Dialect::Nvcc, line).unwrap());
    assert!(requests.iter().all(|request| *request == requests[0]));
    assert_eq!(flags(&requests[0], Scope::All), "-Ia -Ib -std=c++17");
    assert_eq!(
        flags(&read(Dialect::Nvcc, r#"-DA=1\,2,B="x,y""#).unwrap(), Scope::All),
        r#"-DA=1,2 -DB="x,y""#
    );
    assert!(read(Dialect::Nvcc, "--gencod=x").unwrap_err().contains("did you mean '-gencode'?"));
    assert!(read(Dialect::Nvcc, "-fPIC").unwrap_err().contains("-Xcompiler -fPIC"));
    assert_eq!(
        flags(
            &read(Dialect::Nvcc, "-fPIC|-march=native|-forward-unknown-to-host-compiler").unwrap(),
            Scope::Host
        ),
        "-fPIC -march=native"
    );
    assert!(read(Dialect::Nvcc, "-optix-ir").unwrap_err().contains("only NVIDIA's compiler"));
}

#[test]
fn hipcc_takes_cxx_for_hip_and_optimises() {
    let request = read(Dialect::Hipcc, "a.cpp|b.c").unwrap();
    assert_eq!(
        [&request.inputs[0].language, &request.inputs[1].language],
        [&Language::Gpu(Offloading::Hip), &Language::Other("c".into())]
    );
    assert_eq!(
        [flags(&request, Scope::All), flags(&read(Dialect::Hipcc, "-O1|a.cpp").unwrap(), Scope::All)],
        ["-O3", "-O1"]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_response_file_reads_back(words in prop::collection::vec(prop::collection::vec(1..128u8, 1..12), 0..6)) {
        let words: Vec<OsString> = words.into_iter().map(OsString::from_vec).collect();
        prop_assert_eq!(response_file::words(&fatcc_exec::response_file(&words)), Ok(words));
    }
}

#[test]
fn slips_that_would_pass_for_something_else_are_named() {
    let refusal = |line| read(Dialect::Clang, line).unwrap_err();
    assert!(refusal("-offload-arch=sm_80|x.cu").ends_with("did you mean '--offload-arch'?"));
    assert!(refusal("--cuda-gpu-arch=sm_No|CUDA|devices|found.").contains("CMake found no GPU"));
    assert_eq!(read(Dialect::Clang, "-offload.o|x.cu").unwrap().output, Some("ffload.o".into()));
}
